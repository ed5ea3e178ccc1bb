// Package proto is what every protocol is built from.
package proto

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is all that the rest of faultproxy knows of one. Only the first four fields are needed.
type Protocol struct {
	toxics.Protocol
	// Schemes is those of its URLs. The first is the usual one.
	Schemes []Scheme
	// Serve relays one connection. With none, bytes are copied.
	Serve func(c *Conn)
	// Calls is the sorts of request that a sweep may meet. A request is of the first sort that takes it.
	Calls []*Calls

	// Opens reports whether a captured client's first bytes are the protocol's.
	Opens func(request []byte) bool
	// Greets does so for an upstream that speaks first.
	Greets func(greeting []byte) bool
	// Asks tells first bytes that the upstream answers with one, after which the connection opens afresh, perhaps with TLS.
	Asks func(request []byte) bool

	// NameOverTLS is its name on a link that ends TLS; the default adds +tls.
	NameOverTLS string
	// WithTLSBothWays names another protocol, which takes its place where the two handshakes may agree on more.
	WithTLSBothWays string
	// Preamble is what it says before or in a TLS handshake.
	Preamble relay.Preamble
	// EndsTLSOnlyIfTold keeps an upstream over TLS from making the link end TLS too.
	EndsTLSOnlyIfTold bool

	// ReadURL is for a URL that says more about the upstream than its host and port.
	ReadURL func(*Upstream) error
	// WriteURL then makes that URL fit for a client of the link, in place of changing its scheme.
	WriteURL func(u *url.URL, endsTLS, callsTLS bool)
	// CAParameter returns the parameter by which a client must be given the link's CA in this URL, or "".
	CAParameter func(url string) string
}

// Scheme is the start of a URL.
type Scheme struct {
	Name string
	Port string // the default
	TLS  bool
}

// OverTLS returns the protocol as a link speaks it that ends TLS.
func (p Protocol) OverTLS() *Protocol {
	p.Name, p.TLS = cmp.Or(p.NameOverTLS, p.Name+"+tls"), true
	return &p
}

// Upstream is where a URL leads.
type Upstream struct {
	URL      url.URL
	Addr     string
	NeedsTLS bool
	TLS      *relay.UpstreamTLS // if the URL describes it
}

// Rewrite is what an HTTP link changes in its traffic.
type Rewrite struct {
	Host      string            `key:"host" doc:"The Host that the upstream sees"`
	KeepHost  bool              `key:"keep_host" doc:"Leave the client's Host as it is, where an upstream over TLS would be sent its own"`
	URLs      *bool             `key:"urls" doc:"Put the link's address where a reply has the upstream's own; the default is true for an upstream over TLS"`
	Forwarded bool              `key:"forwarded" doc:"Set X-Forwarded-Host, X-Forwarded-Proto and X-Real-IP, and append to X-Forwarded-For"`
	Headers   map[string]string `key:"headers" doc:"Other headers to set"`

	OnlyGzip bool // replies are to be in an encoding that can be read
}

// Validate implements conf.Validator.
func (r *Rewrite) Validate() error {
	if r.KeepHost && r.Host != "" {
		return errors.New("give host or keep_host, not both")
	}
	return cmp.Or(toxics.CheckHeaders(map[string]string{"Host": r.Host}), toxics.CheckHeaders(r.Headers))
}

// Link is what the protocol's connections on one link share.
type Link struct {
	// Room is the memory for holding bodies, which all of a hub's links share.
	Room *semaphore.Weighted
	// Unparsed counts what clients sent that no request fault could see.
	Unparsed atomic.Int64

	faults atomic.Pointer[[]*toxics.Active]
}

// SetFaults changes the faults on requests.
func (l *Link) SetFaults(faults []*toxics.Active) { l.faults.Store(&faults) }

// StandsInFor reports whether a fault may answer a connection's requests with no upstream.
func (l *Link) StandsInFor(c *relay.Conn) bool {
	return slices.ContainsFunc(*l.faults.Load(), func(a *toxics.Active) bool { return a.NeedsNoUpstream() && c.Meets(a) })
}

// Conn is a client's connection, with any TLS in place and an upstream to send to.
type Conn struct {
	*relay.Conn
	Link     *Link
	Upstream *relay.Socket // the first; a session may dial again. On HTTP it is nil if it could not be reached

	UpstreamAddr string   // empty for a stub
	Rewrite      *Rewrite // never nil
	// Recognized is the protocol of a captured connection, whose link may have faults for others too.
	Recognized *Protocol
	// OpensTLS decides whether to open the TLS that such a connection begins part-way. If so, the route has it on both sides.
	OpensTLS func() bool

	met atomic.Pointer[metFaults]
}

// metFaults is those among one list of a link's faults that are for a connection.
type metFaults struct {
	of  *[]*toxics.Active
	own []*toxics.Active
}

func (c *Conn) faults() []*toxics.Active {
	all := c.Link.faults.Load()
	if len(*all) == 0 {
		return nil
	}
	met := c.met.Load()
	if met == nil || met.of != all {
		met = &metFaults{all, *all}
		if slices.ContainsFunc(*all, c.escapes) {
			met.own = slices.DeleteFunc(slices.Clone(*all), c.escapes)
		}
		c.met.Store(met)
	}
	return met.own
}

func (c *Conn) escapes(fault *toxics.Active) bool {
	if c.Recognized == nil {
		return !c.Meets(fault)
	}
	protocol := c.Recognized.Protocol
	protocol.Captured = true
	return !c.Meets(fault) || fault.Fits(protocol) != nil
}
