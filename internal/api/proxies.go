package api

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// proxies is the hub as Toxiproxy's clients see it. The hub stays the one
// store; all that is kept here is the names and spellings of toxics.
type proxies struct {
	sync.Mutex
	hub    *hub.Hub
	host   string
	toxics map[string][]*toxic // by link
}

type proxy struct {
	Name     string  `json:"name"`
	Listen   string  `json:"listen"`
	Upstream string  `json:"upstream"`
	Enabled  bool    `json:"enabled"`
	Toxics   []toxic `json:"toxics"`
}

type proxySpec struct {
	Name     string      `json:"name"`
	Listen   string      `json:"listen"`
	Upstream string      `json:"upstream"`
	Enabled  *bool       `json:"enabled"`
	Toxics   []toxicSpec `json:"toxics"`
}

func (p *proxies) anyPort() relay.Address {
	return relay.Address(net.JoinHostPort(cmp.Or(p.host, "127.0.0.1"), "0"))
}

func (p *proxies) show(l hub.Status, err error) (proxy, error) {
	return proxy{l.Name, l.Listen, l.Upstream, l.Enabled, p.toxicsOf(l.Name)}, err
}

func (p *proxies) list(toxiproxyCall) (map[string]proxy, error) {
	all := map[string]proxy{}
	for _, l := range p.hub.Links() {
		all[l.Name], _ = p.show(l, nil)
	}
	return all, nil
}

// wanted is a proxySpec that has been checked.
type wanted struct {
	name    string
	config  hub.Config
	enabled bool
	toxics  []*toxic
}

func (p *proxies) check(spec proxySpec, where string) (w wanted, err error) {
	w = wanted{name: spec.Name, enabled: spec.Enabled == nil || *spec.Enabled}
	switch {
	case spec.Name == "":
		return w, refuse(http.StatusBadRequest, "missing required field: name%s", where)
	case spec.Upstream == "":
		return w, refuse(http.StatusBadRequest, "missing required field: upstream%s", where)
	}
	if err := cmp.Or(checkLinkName(spec.Name), p.address(&w.config, spec.Listen, spec.Upstream)); err != nil {
		return w, err
	}
	for _, toxicSpec := range spec.Toxics {
		t, err := newToxic(spec.Name, toxicSpec, w.toxics)
		if err != nil {
			return w, err
		}
		w.toxics = append(w.toxics, t)
	}
	return w, nil
}

func (p *proxies) address(config *hub.Config, listen, upstream string) error {
	if strings.HasSuffix(listen, ":") {
		listen += "0" // as net.Listen reads it
	}
	err := config.Listen.UnmarshalText([]byte(cmp.Or(listen, string(p.anyPort()))))
	// A client that posts back what it read sends the upstream with its password masked.
	if err == nil && upstream != config.Upstream.String() {
		config.Stub, err = nil, config.Upstream.UnmarshalText([]byte(upstream))
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}

func (p *proxies) create(c toxiproxyCall) (proxy, error) {
	var spec proxySpec
	if err := decodeLoosely(c.body, &spec); err != nil {
		return proxy{}, err
	}
	w, err := p.check(spec, "")
	if err == nil {
		err = p.add(w)
	}
	if errors.Is(err, hub.ErrExists) {
		return proxy{}, errProxyExists
	} else if err != nil {
		return proxy{}, err
	}
	return p.show(p.hub.Link(w.name))
}

// add puts the toxics in place before the first connection can come.
func (p *proxies) add(w wanted) error {
	if _, err := p.hub.Add(w.name, w.config, false); err != nil {
		return err
	}
	delete(p.toxics, w.name)
	err := p.rebuild(w)
	if err != nil {
		_ = p.removeLocked(w.name)
	}
	return err
}

// rebuild gives an existing link the wanted address, state and toxics, or changes nothing.
func (p *proxies) rebuild(w wanted) error {
	var gone []string
	for _, t := range p.toxics[w.name] {
		gone = append(gone, t.id)
	}
	return p.install(w.name, nil, w.toxics, func(faults []toxics.Fault) ([]control.FaultStatus, error) {
		return p.hub.Rebuild(w.name, w.config, w.enabled, gone, faults)
	})
}

func (p *proxies) update(c toxiproxyCall) (proxy, error) {
	l, err := p.hub.Link(c.proxy)
	if err != nil {
		return proxy{}, err
	}
	// Toxics are left out: Go's client posts back a list that may be stale.
	change := struct {
		Listen   string `json:"listen"`
		Upstream string `json:"upstream"`
		Enabled  bool   `json:"enabled"`
	}{l.Listen, l.Upstream, l.Enabled}
	if err := decodeLoosely(c.body, &change); err != nil {
		return proxy{}, err
	}
	config := l.Config
	if err := p.address(&config, change.Listen, change.Upstream); err != nil {
		return proxy{}, err
	}
	if change.Listen == l.Listen {
		config.Listen = l.Config.Listen
	}
	return p.show(p.hub.Configure(c.proxy, config, change.Enabled))
}

func (p *proxies) remove(name string) error {
	p.Lock()
	defer p.Unlock()
	return p.removeLocked(name)
}

func (p *proxies) removeLocked(name string) error {
	delete(p.toxics, name)
	return p.hub.Remove(name)
}

func (p *proxies) reset() error {
	_, err := p.hub.ClearAll("")
	clear(p.toxics)
	links := p.hub.Links()
	for _, l := range links {
		_, enableErr := p.hub.Configure(l.Name, l.Config, true)
		err = cmp.Or(err, enableErr)
	}
	return err
}

// populate creates or replaces each proxy. If one cannot be, it puts the others back.
func (p *proxies) populate(specs []proxySpec) (all []proxy, err error) {
	wants := make([]wanted, len(specs))
	for i, spec := range specs {
		wants[i], err = p.check(spec, fmt.Sprint(" at proxy ", i+1))
		if err != nil {
			return nil, err
		}
	}
	var undo []func()
	for _, w := range wants {
		back, err := p.ensure(w)
		undo = append(undo, back)
		if err != nil {
			for _, back := range slices.Backward(undo) {
				back()
			}
			return nil, err
		}
	}
	all = make([]proxy, len(wants))
	for i, w := range wants {
		all[i], _ = p.show(p.hub.Link(w.name))
	}
	return all, nil
}

// ensure makes one proxy as wanted, and returns what undoes that.
func (p *proxies) ensure(w wanted) (undo func(), err error) {
	old, missing := p.hub.Link(w.name)
	if missing != nil {
		return func() { _ = p.removeLocked(w.name) }, p.add(w)
	}
	oldToxics := slices.Clone(p.live(w.name))
	sameListen := w.config.Listen == old.Config.Listen || relay.SameAddress(string(w.config.Listen), old.Listen)
	if sameListen && w.config.Upstream.Equal(old.Config.Upstream) {
		added := slices.DeleteFunc(w.toxics, func(t *toxic) bool { return named(oldToxics, t.Name) != nil })
		return func() { p.drop(w.name, added) }, p.place(w.name, added...)
	}
	if err := p.rebuild(w); err != nil {
		return func() {}, err
	}
	old.Config.Listen = relay.Address(old.Listen)
	return func() { _ = p.rebuild(wanted{w.name, old.Config, old.Enabled, oldToxics}) }, nil
}
