// Package relay carries the bytes of connections through their faults.
// It knows no protocol.
package relay

import (
	"container/list"
	"crypto/tls"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// The limits of all the links that share one Shared.
const (
	MaxConnections = 100_000
	MaxQueued      = 512 << 20 // bytes held by latency faults beyond their small, fixed queues
)

// Shared is what a set of links have in common.
type Shared struct {
	Journal     *journal.Journal
	Queued      atomic.Int64 // bytes
	connections atomic.Int64
}

// Route is where a connection leads, and what is spoken on the way. It does not change once it is in use.
type Route struct {
	Upstream Upstream
	// Serve speaks the protocol, once any TLS is in place. With none, bytes are copied and the journal has each connection.
	Serve func(c *Conn, upstream *Socket)

	// ServesAlone, if set, reports whether Serve is to be called with no upstream, where that cannot be reached.
	ServesAlone func(c *Conn) bool

	EndsTLS     bool
	Certificate *tls.Certificate // to end it with, in place of the throwaway CA's
	UpstreamTLS *tls.Config
	TLSOptional bool // the protocol calls StartTLS itself, if the upstream turns out to need it
	Preamble

	// Mimic is for a captured connection whose TLS the link ends.
	Mimic *Mimic
}

func (r *Route) copiesPlain() bool { return r.Serve == nil && !r.EndsTLS && r.UpstreamTLS == nil }

// Preamble is what a protocol has to say before or in a TLS handshake. Each part may be left out.
type Preamble struct {
	// Greet reads what a client sends before any handshake, and reports whether one follows.
	Greet func(c *Conn) (withTLS bool)
	// AskForTLS does what comes before the handshake with an upstream.
	AskForTLS func(upstream io.ReadWriter) error
	// SecuresItself says that the protocol calls EndTLS and StartTLS, since the upstream speaks before either.
	SecuresItself bool
	// ALPN is the application protocols that may be agreed on. With none, the upstream chooses among the client's.
	ALPN []string
}

// Link is a set of connections that meet the same faults, whichever listener they came from.
type Link struct {
	name            string
	shared          *Shared
	handshakeFaults atomic.Pointer[[]*toxics.Active]
	traffic         traffic
	serving         sync.WaitGroup

	mu      sync.Mutex
	conns   list.List // oldest first
	streams []*toxics.Active
}

// NewLink returns a link with no connections and no faults.
func NewLink(name string, shared *Shared) *Link {
	l := &Link{name: name, shared: shared}
	l.handshakeFaults.Store(new([]*toxics.Active))
	return l
}

// traffic counts bytes as they move.
type traffic struct {
	client, upstream byteCounts
	connections      atomic.Int64
	held             atomic.Int64
	upstreamFails    atomic.Bool
}

type byteCounts struct{ read, written atomic.Int64 }

// Traffic is a link's figures at one moment.
type Traffic struct {
	Open         int   `json:"open_connections"`
	Connections  int64 `json:"connections"`
	FromClient   int64 `json:"bytes_from_client"`
	ToUpstream   int64 `json:"bytes_to_upstream"`
	FromUpstream int64 `json:"bytes_from_upstream"`
	ToClient     int64 `json:"bytes_to_client"`
	// Held counts what clients sent that a connection fault has kept from the upstream, on connections that are still open.
	Held int64 `json:"bytes_held"`
}

// Traffic reads the link's figures.
func (l *Link) Traffic() Traffic {
	l.mu.Lock()
	open := l.conns.Len()
	l.mu.Unlock()
	t := &l.traffic
	return Traffic{
		Open: open, Connections: t.connections.Load(), Held: t.held.Load(),
		FromClient: t.client.read.Load(), ToClient: t.client.written.Load(),
		FromUpstream: t.upstream.read.Load(), ToUpstream: t.upstream.written.Load(),
	}
}

// UpstreamFails reports whether the last dial did.
func (l *Link) UpstreamFails() bool { return l.traffic.upstreamFails.Load() }

// SetHandshakeFaults also closes the connections that a new fault would otherwise never reach.
func (l *Link) SetHandshakeFaults(faults []*toxics.Active) {
	before := l.handshakeFaults.Swap(&faults)
	for _, fault := range faults {
		if !slices.Contains(*before, fault) {
			l.CloseWhere(func(c *Conn) bool { return c.Meets(fault) })
		}
	}
}

// SetStreamFaults changes the connection faults. That only marks an idle connection, which applies them when data next arrives.
func (l *Link) SetStreamFaults(streams []*toxics.Active) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Equal(streams, l.streams) {
		return
	}
	canWait := !slices.ContainsFunc(slices.Concat(l.streams, streams), (*toxics.Active).ActsOnIdle)
	l.streams = streams
	for e := l.conns.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*Conn); canWait && !c.up.staged.Load() && !c.down.staged.Load() {
			c.behind.Store(true)
		} else {
			c.setFaults(streams)
		}
	}
}

// Accept takes a client's connection over, and returns at once.
func (l *Link) Accept(client Stream, to *Route) { l.accept(newConn(l, client, to)) }

func (l *Link) accept(c *Conn) {
	c.runHere(func() { // a fault may end it at once
		if l.admit(c) {
			c.begin()
		}
	})
}

func (l *Link) admit(c *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serving.Add(1)
	c.place = l.conns.PushBack(c)
	if l.shared.connections.Add(1) > MaxConnections {
		c.notef("over the limit of %d open connections", MaxConnections)
		c.End(RST, journal.Reset)
		return false
	}
	c.setFaults(l.streams)
	return true
}

func (l *Link) forget(c *Conn) {
	l.shared.connections.Add(-1)
	l.mu.Lock()
	l.conns.Remove(c.place)
	c.setRolls(nil)
	l.mu.Unlock()
	l.serving.Done()
}

// CloseConns closes every connection. It waits for nothing.
func (l *Link) CloseConns() { l.CloseWhere(func(*Conn) bool { return true }) }

// CloseWhere closes some, and reports whether there were any.
func (l *Link) CloseWhere(picks func(*Conn) bool) (closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.conns.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*Conn); picks(c) {
			c.abandon()
			closed = true
		}
	}
	return closed
}

// Wait returns once the goroutines of every connection have ended.
func (l *Link) Wait() { l.serving.Wait() }
