package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// ToxiproxyVersion is the release whose API these routes follow.
const ToxiproxyVersion = "2.11.0"

var (
	errNoProxy     = refuse(http.StatusNotFound, "proxy not found")
	errProxyExists = refuse(http.StatusConflict, "proxy already exists")
	errNoToxic     = refuse(http.StatusNotFound, "toxic not found")
	errToxicExists = refuse(http.StatusConflict, "toxic already exists")
	errBadStream   = refuse(http.StatusBadRequest, "stream was invalid, can be either upstream or downstream")
	errBadType     = refuse(http.StatusBadRequest, "invalid toxic type")
)

// Populate creates the proxies of a Toxiproxy config file, or those that GET /proxies listed.
func (s *Server) Populate(config *conf.Node) error {
	specs, err := specsOf(config)
	if err == nil {
		s.proxies.Lock()
		defer s.proxies.Unlock()
		_, err = s.proxies.populate(specs)
	}
	return err
}

func specsOf(config *conf.Node) (specs []proxySpec, err error) {
	if config.Kind != conf.Map {
		err = decodeLoosely([]byte(config.JSON()), &specs)
		return specs, err
	}
	specs = make([]proxySpec, len(config.Pairs))
	for i, p := range config.Pairs {
		if err := decodeLoosely([]byte(p.Value.JSON()), &specs[i]); err != nil {
			return nil, err
		}
		for j := range specs[i].Toxics {
			if err := specs[i].Toxics[j].restore(); err != nil {
				return nil, fmt.Errorf("proxy %s: %w", p.Key.Text, err)
			}
		}
	}
	return specs, nil
}

// decodeLoosely reads JSON as Toxiproxy does: keys in any case, null as absent, unknown keys ignored.
func decodeLoosely[T any](body []byte, target *T) error {
	err := json.NewDecoder(bytes.NewReader(body)).Decode(target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its own text names Go's types
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	}
	return badBody(err)
}

// toxiproxyCall is a request to one of Toxiproxy's routes.
type toxiproxyCall struct {
	proxy, toxic string
	body         []byte
}

// view adapts a method of proxies, which runs under their lock with the body already read.
func view[T any](s *Server, answer func(toxiproxyCall) (T, error)) endpoint {
	return reply(func(r *http.Request) (none T, err error) {
		if strings.HasPrefix(r.UserAgent(), "Mozilla/") {
			return none, refuse(http.StatusForbidden, "User agent not allowed")
		}
		call := toxiproxyCall{proxy: param(r, "proxy"), toxic: param(r, "toxic")}
		call.body, err = readBody(r)
		if err != nil {
			return none, err
		}
		s.proxies.Lock()
		defer s.proxies.Unlock()
		if call.proxy != "" {
			if _, err := s.Hub.Link(call.proxy); err != nil {
				return none, errNoProxy
			}
		}
		return answer(call)
	})
}

func (s *Server) routeToxiproxy() {
	const get, post, del, ok, created, empty = http.MethodGet, http.MethodPost, http.MethodDelete, http.StatusOK, http.StatusCreated, http.StatusNoContent
	type nothing struct{}
	p := s.proxies
	s.handle(get, "/version", ok, view(s, func(toxiproxyCall) (map[string]string, error) {
		return map[string]string{"version": ToxiproxyVersion}, nil
	}))
	s.handle(post, "/reset", empty, view(s, func(toxiproxyCall) (nothing, error) { return nothing{}, p.reset() }))
	s.handle(post, "/populate", created, view(s, func(c toxiproxyCall) (map[string][]proxy, error) {
		var specs []proxySpec
		if err := decodeLoosely(c.body, &specs); err != nil {
			return nil, err
		}
		all, err := p.populate(specs)
		return map[string][]proxy{"proxies": all}, err
	}))

	s.handle(get, "/proxies", ok, view(s, p.list))
	s.handle(post, "/proxies", created, view(s, p.create))
	s.handle(get, "/proxies/{proxy}", ok, view(s, func(c toxiproxyCall) (proxy, error) { return p.show(p.hub.Link(c.proxy)) }))
	s.handle(del, "/proxies/{proxy}", empty, view(s, func(c toxiproxyCall) (nothing, error) {
		defer s.stats.forget(c.proxy)
		return nothing{}, p.removeLocked(c.proxy)
	}))

	s.handle(get, "/proxies/{proxy}/toxics", ok, view(s, func(c toxiproxyCall) ([]toxic, error) { return p.toxicsOf(c.proxy), nil }))
	s.handle(post, "/proxies/{proxy}/toxics", ok, view(s, p.createToxic))
	s.handle(get, "/proxies/{proxy}/toxics/{toxic}", ok, view(s, p.showToxic))
	s.handle(del, "/proxies/{proxy}/toxics/{toxic}", empty, view(s, func(c toxiproxyCall) (nothing, error) { return nothing{}, p.removeToxic(c.proxy, c.toxic) }))
	for _, method := range []string{post, http.MethodPatch} {
		s.handle(method, "/proxies/{proxy}", ok, view(s, p.update))
		s.handle(method, "/proxies/{proxy}/toxics/{toxic}", ok, view(s, p.updateToxic))
	}
}
