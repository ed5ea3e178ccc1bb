package api

import (
	_ "embed"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

//go:embed openapi.yaml
var openAPI []byte

// The bounds of a scope's time to live.
const (
	defaultTTL = 30 * time.Second
	maxTTL     = 7 * 24 * time.Hour
)

func (s *Server) routeV1() {
	const get, post, del, ok, created = http.MethodGet, http.MethodPost, http.MethodDelete, http.StatusOK, http.StatusCreated
	hub := s.Hub
	s.handle(get, "/v1/links", ok, reply(s.listLinks))
	s.handle(post, "/v1/links", created, reply(s.createLink))
	s.handle(get, "/v1/links/{name}", ok, reply(func(r *http.Request) (linkView, error) { return s.viewLink(hub.Link(param(r, "name"))) }))
	s.handle(del, "/v1/links/{name}", http.StatusNoContent, func(r *http.Request) ([]byte, error) { return nil, s.removeLink(param(r, "name")) })

	s.handle(get, "/v1/faults", ok, reply(func(*http.Request) ([]control.FaultStatus, error) { return hub.Faults(), nil }))
	s.handle(post, "/v1/faults", created, reply(s.inject))
	s.handle(del, "/v1/faults", ok, reply(func(r *http.Request) ([]control.FaultStatus, error) { return hub.ClearAll(r.URL.Query().Get("link")) }))
	s.handle(get, "/v1/faults/{id}", ok, reply(func(r *http.Request) (control.FaultStatus, error) { return hub.Fault(param(r, "id")) }))
	s.handle(del, "/v1/faults/{id}", ok, reply(func(r *http.Request) (control.FaultStatus, error) { return hub.Clear(param(r, "id")) }))

	s.handle(get, "/v1/scopes", ok, reply(func(*http.Request) ([]control.ScopeStatus, error) { return hub.Scopes(), nil }))
	s.handle(post, "/v1/scopes", created, reply(s.openScope))
	s.handle(get, "/v1/scopes/{scope}", ok, reply(func(r *http.Request) (control.ScopeStatus, error) { return hub.Scope(param(r, "scope"), false) }))
	s.handle(del, "/v1/scopes/{scope}", ok, reply(func(r *http.Request) (control.ScopeStatus, error) { return hub.CloseScope(param(r, "scope")) }))
	s.handle(post, "/v1/scopes/{scope}/renew", ok, reply(func(r *http.Request) (control.ScopeStatus, error) { return hub.Scope(param(r, "scope"), true) }))
	s.handle(post, "/v1/scopes/{scope}/faults", created, reply(s.inject))

	s.handle(get, "/v1/kinds", ok, reply(func(*http.Request) ([]kindView, error) { return describeKinds(), nil }))
	s.handle(get, "/v1/profiles", ok, reply(s.listProfiles))
	s.handle(get, "/v1/topology", ok, reply(s.describeTopology))
	s.handle(get, "/v1/journal", ok, reply(s.readJournal))
	s.router.HandleFunc("/v1/journal/stream", s.streamJournal).Methods(get)
	s.serveFile("/v1/openapi.yaml", "application/yaml", func() []byte { return openAPI })
	s.serveFile("/v1/ca.pem", "application/x-pem-file", func() []byte { return []byte(certs.Trusted().PEM()) })
}

func (s *Server) serveFile(path, contentType string, content func() []byte) {
	s.router.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content())
	}).Methods(http.MethodGet)
}

func isRenewal(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/renew") }

// linkView is a link with its running totals, from which a viewer works out rates.
type linkView struct {
	hub.Status
	totals
}

func (s *Server) viewLink(status hub.Status, err error) (linkView, error) {
	return linkView{status, s.stats.totals(status.Name)}, err
}

func (s *Server) listLinks(*http.Request) ([]linkView, error) {
	links := s.Hub.Links()
	views := make([]linkView, len(links))
	for i, status := range links {
		views[i], _ = s.viewLink(status, nil)
	}
	return views, nil
}

func readNode(r *http.Request) (*conf.Node, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	node, err := conf.ParseJSON(body)
	return node, badBody(err)
}

func invalid(err error) error { return refuse(http.StatusBadRequest, "%s", err) }

var linkName = regexp.MustCompile(`^\P{Cc}{1,255}$`)

func checkLinkName(name string) error {
	if !linkName.MatchString(name) {
		return invalid(errors.New("a name is 1 to 255 characters, none of them a control character"))
	}
	return nil
}

func (s *Server) createLink(r *http.Request) (linkView, error) {
	node, err := readNode(r)
	if err != nil {
		return linkView{}, err
	}
	var spec struct {
		Name string `key:"name,required"`
		hub.Config
	}
	if err := (conf.Decoder{}).Decode(node, &spec); err != nil {
		return linkView{}, invalid(err)
	}
	if err := checkLinkName(spec.Name); err != nil {
		return linkView{}, err
	}
	if spec.NamesFiles() {
		return linkView{}, invalid(errors.New("the API reads no file; put a link that needs ca, cert, key or a HAR file in the server's topology"))
	}
	if spec.Listen == "" && spec.Capture == "" {
		spec.Listen = s.proxies.anyPort()
	}
	return s.viewLink(s.Hub.Open(spec.Name, spec.Config))
}

func (s *Server) removeLink(name string) error {
	err := s.proxies.remove(name)
	s.stats.forget(name)
	return err
}

// faults reads a fault, a profile's name, or a list of either.
func (s *Server) faults(n *conf.Node) (faults []toxics.Fault, err error) {
	for _, item := range n.Each() {
		if len(faults) > hub.MaxFaults {
			break // enough for the hub to refuse; a list of profiles could otherwise fill memory
		}
		if item.Kind == conf.Scalar {
			profile, known := s.Profiles[item.Text]
			if !known {
				return nil, refuse(http.StatusNotFound, "%s", conf.Unknown("profile", item.Text, slices.Collect(maps.Keys(s.Profiles))))
			}
			faults = append(faults, profile...)
			continue
		}
		var f toxics.Fault
		if err := (conf.Decoder{}).Decode(item, &f); err != nil {
			return nil, invalid(err)
		}
		faults = append(faults, f)
	}
	return faults, nil
}

func (s *Server) inject(r *http.Request) ([]control.FaultStatus, error) {
	node, err := readNode(r)
	if err != nil {
		return nil, err
	}
	faults, err := s.faults(node)
	if err != nil {
		return nil, err
	}
	return s.Hub.Inject(param(r, "scope"), faults)
}

func (s *Server) openScope(r *http.Request) (none control.ScopeStatus, err error) {
	node, err := readNode(r)
	if err != nil {
		return none, err
	}
	spec := control.ScopeSpec{TTL: defaultTTL}
	_, settings := node.Split("faults")
	if node.Kind != conf.Map {
		settings = node
	}
	if err := (conf.Decoder{}).Decode(settings, &spec); err != nil {
		return none, invalid(err)
	}
	if spec.TTL <= 0 || spec.TTL > maxTTL {
		return none, refuse(http.StatusBadRequest, "ttl must be above 0s, and at most the limit of 7 days (168h); inject's --for sets it")
	}
	spec.Faults, err = s.faults(node.Get("faults"))
	if err != nil {
		return none, err
	}
	return s.Hub.OpenScope(spec)
}

func (s *Server) listProfiles(*http.Request) (map[string][]toxics.Fault, error) {
	shown := map[string][]toxics.Fault{}
	for name, faults := range s.Profiles {
		for _, f := range faults {
			shown[name] = append(shown[name], f.Masked())
		}
	}
	return shown, nil
}

func (s *Server) describeTopology(*http.Request) (apiclient.Topology, error) {
	if s.Topology == nil {
		return apiclient.Topology{Services: []apiclient.Service{}, Uses: map[string][]string{}, Values: map[string]*conf.Node{}}, nil
	}
	return s.Topology(), nil
}
