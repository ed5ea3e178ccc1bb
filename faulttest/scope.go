package faulttest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"testing"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/fleet"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// WithServer makes Run and Start use the links of a running `faultproxy serve`
// in place of the topology's own. Its token is the URL's password, or else FAULTPROXY_TOKEN.
func WithServer(url string) Option { return func(o *options) { o.server = url } }

func (o options) connect(t testing.TB) *topology.Server {
	t.Helper()
	if o.server == "" {
		return nil
	}
	server, err := topology.Connect(context.Background(), fleet.Options{URLs: []string{o.server}, Token: os.Getenv("FAULTPROXY_TOKEN")})
	must(t, err)
	t.Cleanup(server.Client.Close)
	return server
}

// Connect uses the links and profiles of a running `faultproxy serve`, with no
// file. Faults injected there expire by themselves if the test's process dies.
func Connect(t testing.TB, url string) *Topology {
	t.Helper()
	return Start(t, "", WithServer(url))
}

// Scope is one test's share of links that others use too. Its faults touch, and
// its Calls see, only requests that carry its baggage. It takes request faults only.
type Scope struct {
	view view
	top  *Topology
}

func (v view) scoped(t testing.TB) view {
	t.Helper()
	scope, err := v.network.OpenScope(context.Background(), control.ScopeSpec{Baggage: true})
	must(t, err)
	t.Cleanup(func() {
		if _, err := v.network.CloseScope(context.Background(), scope.Name); err != nil {
			t.Error(err)
		}
	})
	v.t, v.scope = t, scope.Name
	v.window = v.watch(t)
	return v
}

// Scope starts a scope that ends when t does, whether it passes, fails or panics.
func (top *Topology) Scope(t testing.TB) *Scope {
	t.Helper()
	return &Scope{top.view.scoped(t), top}
}

// Link returns one of the topology's links, limited to the scope.
func (s *Scope) Link(name string) *Link {
	s.view.t.Helper()
	return s.top.link(s.view, name)
}

// Apply injects a profile's faults into the scope until t ends. t fails if one never fired.
func (s *Scope) Apply(t testing.TB, profile string) *Injection {
	t.Helper()
	return s.top.apply(t, s.view, profile)
}

// Baggage is the value of the W3C baggage header that puts a request in the scope.
func (s *Scope) Baggage() string { return "faultproxy=" + s.view.scope }

// Client returns a client that adds the baggage to each request, and never resends one.
// It trusts the links that end TLS, and takes h2c:// URLs.
func (s *Scope) Client() *http.Client {
	s.view.t.Helper()
	links, err := s.view.network.Links(context.Background())
	must(s.view.t, err)
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, l := range links {
		roots.AppendCertsFromPEM([]byte(l.Trust))
	}
	return &http.Client{Transport: baggageTransport{s.Baggage(), roots}}
}

// LinkScope is a Scope on a single link.
type LinkScope struct {
	*Link
	scope Scope
}

// Scope starts a scope on the link that ends when t does.
func (l *Link) Scope(t testing.TB) *LinkScope {
	t.Helper()
	scoped := *l
	scoped.view = l.view.scoped(t)
	return &LinkScope{&scoped, Scope{view: scoped.view}}
}

// Baggage is the value of the W3C baggage header that puts a request in the scope.
func (s *LinkScope) Baggage() string { return s.scope.Baggage() }

// Client returns a client that adds the baggage to each request, and never resends one.
func (s *LinkScope) Client() *http.Client { return s.scope.Client() }

type baggageTransport struct {
	baggage string
	roots   *x509.CertPool
}

func (b baggageTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	baggage := b.baggage
	for _, other := range r.Header.Values("Baggage") {
		baggage += "," + other
	}
	r.Header.Set("Baggage", baggage)
	transport := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: b.roots}}
	if r.URL.Scheme == "h2c" {
		r.URL.Scheme, transport.Protocols = "http", new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return transport.RoundTrip(r)
}
