package relay

import (
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Captured is a connection that was meant for somewhere else.
type Captured struct {
	toxics.Origin
	Upstream Upstream
	// Unread is what has been read from the client already.
	Unread []byte
	// Choose tells the connection's route from how it opens.
	Choose      func(c *Conn, upstream *Socket) *Route
	ServesAlone func(c *Conn) bool
	// Ended is called last.
	Ended func()
}

type captured struct {
	Captured
	newTap   func() Tap
	unopened atomic.Bool

	serverName string // that the client asked for in its handshake
	spoilt     bool   // a fault chose the certificate
	distrusted bool   // the upstream's certificate does not verify
}

// AcceptCaptured is Accept for such a connection.
func (l *Link) AcceptCaptured(client Stream, call Captured) {
	c := newConn(l, client, &Route{Upstream: call.Upstream, ServesAlone: call.ServesAlone})
	c.captured, c.client.watched = &captured{Captured: call}, new(watched)
	if call.Unread != nil {
		c.client.countRead(len(call.Unread))
		c.client.watched.wire = alreadyRead(call.Unread)
	}
	l.accept(c)
}

func (c *Conn) origin() toxics.Origin {
	if c.captured == nil {
		return toxics.Origin{}
	}
	return c.captured.Origin
}

// MarkUnopened notes that a captured connection is TLS which the link only copies.
func (c *Conn) MarkUnopened() { c.captured.unopened.Store(true) }

// IsUnopened reports whether it was marked so.
func (c *Conn) IsUnopened() bool { return c.captured != nil && c.captured.unopened.Load() }

// Tap is shown what passes to and from an upstream, beneath any TLS. It must copy what it keeps.
type Tap interface {
	Sent(data []byte)
	Received(data []byte, err error)
	ClientLeft()
}

// TapUpstreams gives a tap to a captured connection's upstream, and one to each that takes its place.
func (c *Conn) TapUpstreams(first *Socket, newTap func() Tap) {
	c.captured.newTap = newTap
	if first != nil {
		first.watched.tap = newTap()
	}
}

func (c *Conn) addTap(upstream *Socket) {
	if c.captured == nil {
		return
	}
	upstream.watched = new(watched)
	if c.captured.newTap != nil {
		upstream.watched.tap = c.captured.newTap()
	}
}

// watched is what lies between a captured connection's socket and its reader.
type watched struct {
	wire, plain *readAhead // below and above any TLS
	tap         Tap
}

func (w *watched) read(p []byte, read func([]byte) (int, error)) (int, error) {
	if !w.plain.isSpent() {
		read = w.plain.Read
	}
	n, err := read(p)
	if w.tap != nil {
		w.tap.Received(p[:n], err)
	}
	return n, err
}
