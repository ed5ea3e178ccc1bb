package hub

import (
	"cmp"
	"crypto/tls"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/http2"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func startsTLS(request []byte) bool { return len(request) > 1 && request[0] == 0x16 && request[1] == 3 }

// choose tells a captured connection's route from its first bytes.
func (e *Entrance) choose(c *relay.Conn, upstream *relay.Socket) *relay.Route {
	route := &relay.Route{Upstream: e.upstream}
	if e.link.config.callsOtherHTTP() {
		route.UpstreamTLS = e.link.route.UpstreamTLS
	}
	request, greeting := e.opening(c, upstream)
	switch {
	case !startsTLS(request):
		if protocol := e.recognized(c, protocols.Recognize(request, greeting), len(request)+len(greeting)); protocol.Serve != nil {
			route.Serve = func(c *relay.Conn, upstream *relay.Socket) { e.serve(c, upstream, protocol) }
		}
	default:
		e.meetTLS(c, route, len(request))
	}
	return route
}

// meetTLS readies the route to end a client's TLS if that is to be opened, and reports whether it is.
func (e *Entrance) meetTLS(c *relay.Conn, route *relay.Route, seen int) (opens bool) {
	if e.opensTLS() {
		e.endTLS(route)
		return true
	}
	c.MarkUnopened()
	c.Note("TLS, not opened")
	e.link.requests.Unparsed.Add(int64(seen))
	return false
}

func (e *Entrance) opening(c *relay.Conn, upstream *relay.Socket) (request, greeting []byte) {
	// A recording says nothing first, as the destination itself may have.
	if e.visit != nil && e.visit.To != "" && e.tape.First(e.call.To) == nil {
		defer time.AfterFunc(2*time.Second, func() { e.cannotPlay(c) }).Stop()
	}
	request, greeting = c.Opening(upstream)
	for e.visit == nil && upstream != nil && protocols.IsQuestion(request) {
		c.PassQuestion(upstream, request)
		request, greeting = c.Opening(upstream)
	}
	return request, greeting
}

func (e *Entrance) cannotPlay(c *relay.Conn) {
	why := "Only HTTP can be played back, and the call to " + e.call.To + " is not."
	e.missed(why)
	c.Note(why)
	c.End(relay.RST, journal.Reset)
}

// speaksOnlyHTTP reports an upstream that the link has to speak to itself, whatever the client starts with.
func (e *Entrance) speaksOnlyHTTP() bool {
	return e.visit != nil || e.link.config.Stub != nil || e.link.config.callsOtherHTTP()
}

func (e *Entrance) opensTLS() (opens bool) {
	e.update(func(state *capturedLink) {
		c, to := e.hub.capture, e.call.To
		needed := hosts.AnyCovers(c.Opened, to) || slices.Contains(c.Opened, e.link.name) || c.records(to, e.call.Local) || firstToReach(state.needOpenTLS, e.call.Origin) != nil
		opens = e.speaksOnlyHTTP() || needed && state.Unopened == "" && !hosts.AnyCovers(c.Unopened, to)
		state.triedTLS = state.triedTLS || opens
	})
	return opens
}

func (e *Entrance) endTLS(route *relay.Route) {
	route.EndsTLS, route.Serve = true, e.serveInsideTLS
	route.Mimic = &relay.Mimic{Host: e.call.host(), Cannot: func(why string, certain bool) {
		e.update(func(state *capturedLink) {
			if certain || !state.settled {
				state.Unopened, state.settled = why, certain
			}
		})
	}}
	switch {
	case !e.speaksOnlyHTTP():
		route.UpstreamTLS, route.Mimic.Roots = new(tls.Config), e.call.Roots
	case e.visit != nil:
		e.visit.Secure.Store(true)
		route.ALPN = http1.Protocol.Preamble.ALPN
		if first := e.tape.First(e.call.To); first == nil || first.HTTP2 {
			route.ALPN = http2.Protocol.Preamble.ALPN
		}
	case e.link.config.Stub != nil:
		route.ALPN = stubProtocol.Preamble.ALPN
	case route.UpstreamTLS == nil:
		route.ALPN = e.link.config.Upstream.protocol.Preamble.ALPN
	}
}

func (e *Entrance) serveInsideTLS(c *relay.Conn, upstream *relay.Socket) {
	request, greeting := c.OpeningInsideTLS(upstream)
	if len(request) > 0 {
		e.update(func(state *capturedLink) {
			if !state.settled {
				state.Unopened, state.settled = "", true
			}
		})
	} else if c.ClientLeftFirst() {
		c.RefusedCertificate()
	}
	protocol := e.recognized(c, protocols.Recognize(request, greeting).OverTLS(), len(request)+len(greeting))
	if protocol.Serve == nil && upstream != nil {
		c.CopyDecrypted(upstream)
	} else {
		e.serve(c, upstream, protocol)
	}
}

// recognized notes what a connection speaks, of which so many bytes have been seen.
func (e *Entrance) recognized(c *relay.Conn, protocol *proto.Protocol, seen int) *proto.Protocol {
	if seen == 0 {
		return protocol
	}
	e.update(func(state *capturedLink) {
		if protocol.Serve != nil || state.protocol.Serve == nil {
			state.protocol = protocol
		}
	})
	if protocol.Serve == nil {
		e.link.requests.Unparsed.Add(int64(seen))
	}
	if e.visit != nil && !protocol.Takes(toxics.HTTP) {
		e.cannotPlay(c)
	}
	return protocol
}

func (e *Entrance) serve(c *relay.Conn, upstream *relay.Socket, protocol *proto.Protocol) {
	if upstream == nil && !protocol.Takes(toxics.HTTP) {
		c.Unreachable(relay.ErrNoUpstream)
		return
	}
	conn := &proto.Conn{Conn: c, Link: &e.link.requests, Upstream: upstream, Recognized: protocol, Rewrite: &proto.Rewrite{KeepHost: true}}
	conn.OpensTLS = func() bool { return e.meetTLS(c, c.Route(), 1) }
	if config := e.link.config; config.callsOtherHTTP() {
		conn.UpstreamAddr, conn.Rewrite = config.Upstream.Addr, cmp.Or(config.Rewrite, new(proto.Rewrite))
	}
	if capture := e.hub.capture; e.live && protocol.Takes(toxics.HTTP) && capture.records(e.call.To, e.call.Local) {
		conn.Rewrite.OnlyGzip = true // a file's bodies have to be read, to be masked
		c.TapUpstreams(upstream, func() relay.Tap {
			return capture.Recorder.NewTap(har.Destination{To: e.call.To, Addr: e.call.Addr, Secure: protocol.TLS})
		})
	}
	protocol.Serve(conn)
}
