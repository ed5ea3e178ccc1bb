package faulttest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Link is an address in front of an upstream, where faults can be injected.
type Link struct {
	view      view
	name      string
	url, addr string
	protocol  toxics.Protocol
}

// NewLink opens a link in this process until t ends. An upstream such as
// http://127.0.0.1:8080 makes it understand requests; host:port is plain TCP.
func NewLink(t testing.TB, upstream string, opts ...Option) *Link {
	t.Helper()
	o := gather(t, opts)
	config := hub.Config{TLS: o.tls, UpstreamTLS: o.upstreamTLS}
	must(t, config.Upstream.UnmarshalText([]byte(upstream)))
	config.LearnSecrets()

	hub := hub.New(o.seed, journal.New(journal.DefaultSize))
	t.Cleanup(hub.Close)
	t.Cleanup(func() {
		failed := hub.Journal().Read(journal.Query{Failed: true, Masked: true}).Entries
		if i := slices.IndexFunc(failed, func(e journal.Entry) bool { return e.End == journal.Unreachable }); i >= 0 && t.Failed() {
			t.Logf("the link could not reach its upstream: %s. For a private CA, there is WithUpstreamCA", failed[i].Note)
		}
	})
	status, err := hub.Open("link", config)
	must(t, err)
	return &Link{newView(t, hub.Control()), status.Name, config.URL(status.Listen), status.Listen, config.Protocol().Protocol}
}

// URL is the upstream's URL with the link's address in it.
func (l *Link) URL() string { return l.url }

// Addr is the link's host:port.
func (l *Link) Addr() string { return l.addr }

// TLSConfig is for a client of a link that ends TLS: it trusts the link's certificate and no other.
func (l *Link) TLSConfig() *tls.Config {
	l.view.t.Helper()
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(l.view.window.Link(l.name).Trust)) {
		l.view.t.Fatal("this link does not end TLS; open it with WithTLS(true), or give it tls: true")
	}
	return &tls.Config{RootCAs: roots}
}

// Inject puts faults on the link, in order, until t ends. t fails if one never fired.
func (l *Link) Inject(t testing.TB, faults ...Fault) *Injection {
	t.Helper()
	if len(faults) == 0 {
		t.Fatal("Inject was given no fault")
	}
	specs := make([]toxics.Fault, len(faults))
	for i, f := range faults {
		must(t, f.err)
		specs[i] = f.spec
		specs[i].Link = l.name
	}
	return l.view.inject(t, specs)
}

// Call is a request that crossed a link. Credentials in it are masked.
type Call struct {
	Method   string // or the Redis command, or "SQL"
	Target   string // the path and query; or the first key, or the statement without its values
	Header   http.Header
	Start    time.Time
	Duration time.Duration
	// Forwarded is how many times the upstream was sent the request.
	Forwarded int
	// Status is what the client was sent, or 0.
	Status int
	// Code is "OK", or the gRPC status, SQLSTATE or Redis error that the client was sent.
	Code string
	// Faults names the kinds that touched the request.
	Faults []string
	// End is "done", "client_left", "upstream_closed", "upstream_reset",
	// "unreachable", "cut" or "reset"; or "" while the request is open.
	End string
}

// Calls returns the requests that match, such as "GET /registry/*/peers",
// oldest first. An empty match selects all. It fails the test rather than
// return a list that may be incomplete.
func (l *Link) Calls(match string) []Call {
	l.view.t.Helper()
	return l.view.calls(l.name, match, l.protocol)
}

func (v view) calls(link, match string, protocol toxics.Protocol) []Call {
	t := v.t
	t.Helper()
	var m *toxics.Match
	if match != "" {
		var err error
		m, err = parseMatch(match)
		must(t, err)
		must(t, evidence.CheckJournalMatch(m))
	}
	wire, err := v.window.Wire(context.Background())
	must(t, err)
	if why := wire.Blind(link); why != "" {
		t.Fatal(why + map[bool]string{true: "; for TLS, call Watch before the command starts"}[protocol.Captured])
	}
	if !protocol.Takes(toxics.Request) {
		t.Fatal("a plain TCP link sees no requests; give its upstream as a URL")
	}
	must(t, m.Fits(link, protocol))
	calls := []Call{}
	for _, e := range evidence.Calls(wire.Entries, link, m) {
		e = e.Shown()
		calls = append(calls, Call{e.Method, e.Target, e.Header, e.Start, e.Duration(), e.Forwarded, e.Status, e.Code, e.Faults, string(e.End)})
	}
	return calls
}

// view is one test's view of a set of links.
type view struct {
	t       testing.TB
	network control.Network
	window  *evidence.Window
	scope   string // the baggage that limits it, if any
}

func newView(t testing.TB, network control.Network) view {
	t.Helper()
	v := view{t: t, network: network}
	v.window = v.watch(t)
	return v
}

func (v view) watch(t testing.TB) *evidence.Window {
	t.Helper()
	window, err := evidence.WatchLinks(context.Background(), v.network)
	must(t, err)
	window.Scope = v.scope
	return window
}

// Injection is faults that are in place.
type Injection struct{ clear func() }

// Clear ends the faults before the test does.
func (in *Injection) Clear() { in.clear() }

func (v view) inject(t testing.TB, faults []toxics.Fault) *Injection {
	t.Helper()
	window, injection := v.watch(t), experiment.NewInjection(v.network)
	injection.Borrowed = v.scope
	clear := sync.OnceFunc(func() {
		if err := injection.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		t.Helper()
		clear()
		if !t.Skipped() {
			v.judge(t, injection, window)
		}
	})
	must(t, injection.Add(context.Background(), faults))
	return &Injection{clear}
}

func (v view) judge(t testing.TB, injection *experiment.Injection, window *evidence.Window) {
	t.Helper()
	unparsed, err := window.Unparsed(context.Background())
	if err != nil {
		t.Error(err)
		return
	}
	// What the user felt is for the test's own assertions.
	for _, problem := range injection.Judge(unparsed, true) {
		wire, err := window.Wire(context.Background()) // only now, since it takes time for each entry
		if err != nil {
			t.Error(err)
			continue
		}
		lines := []string{problem.Got}
		for _, e := range wire.Entries[:min(len(wire.Entries), 20)] {
			lines = append(lines, e.String())
		}
		if len(lines) == 1 {
			lines = slices.Insert(lines, 1, "nothing crossed any link")
		}
		t.Error(report.Printable(strings.Join(lines, "\n  ")))
	}
}
