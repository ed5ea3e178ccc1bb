// Package link is the relay: listeners, connections and the faults in place on
// them. A link changes nothing about its traffic unless it is told to.
package link

import (
	"container/list"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// link is one listening address. The hub's lock guards the fields above mu.
type link struct {
	hub      *Hub
	name     string
	config   route
	addr     string
	listener *listener // nil while the link is disabled
	stub     *stubServer
	size     int // of its stub
	outage   *outage
	placed   []*placed

	pastHits map[string]uint64 // by kind, of faults that are gone

	mu      sync.Mutex
	conns   list.List // oldest first
	streams []*toxics.Active
	serving sync.WaitGroup

	requestFaults, handshakeFaults atomic.Pointer[[]*toxics.Active]
	traffic                        traffic
}

// traffic counts bytes as they move.
type traffic struct {
	client, upstream byteCounts
	connections      atomic.Int64
	unparsed         atomic.Int64
	held             atomic.Int64 // from clients, and not yet past the connection faults
	upstreamFails    atomic.Bool  // the last dial did

}

type byteCounts struct{ read, written atomic.Int64 }

// sync makes the link act on the faults that are placed on it.
func (l *link) sync() error {
	var handshakes, streams []*toxics.Active
	requests := make([]*toxics.Active, 0, len(l.placed))
	var down, unreachable []*placed
	for _, p := range l.placed {
		switch _, silences := p.active.Effect.(toxics.StreamEffect); p.active.Kind.Level {
		case toxics.Listener:
			if silences {
				unreachable, streams = append(unreachable, p), append(streams, p.active)
			} else {
				down = append(down, p)
			}
		case toxics.Connection:
			streams = append(streams, p.active)
		case toxics.Handshake:
			handshakes = append(handshakes, p.active)
		default:
			requests = append(requests, p.active)
		}
	}
	l.requestFaults.Store(&requests)
	l.setHandshakeFaults(handshakes)
	l.setStreamFaults(streams)
	switch {
	case l.listener == nil:
		return nil
	case down != nil:
		return l.setOutage(down, true)
	case unreachable != nil:
		return l.setOutage(unreachable, false)
	}
	l.endOutage()
	to := l.config
	if l.stub != nil {
		to.dial = l.stub.addr
	}
	return l.listener.serve(func(client *net.TCPConn) { l.accept(client, &to) })
}

func (l *link) faultsOnRequests() []*toxics.Active { return *l.requestFaults.Load() }

// setHandshakeFaults closes the connections that a new fault would otherwise never reach.
func (l *link) setHandshakeFaults(faults []*toxics.Active) {
	before := l.handshakeFaults.Swap(&faults)
	if before != nil && len(faults) > 0 && !slices.Contains(*before, faults[len(faults)-1]) {
		l.closeConns()
	}
}

func (l *link) setStreamFaults(streams []*toxics.Active) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Equal(streams, l.streams) {
		return
	}
	l.streams = streams
	canWait := !slices.ContainsFunc(streams, (*toxics.Active).ActsOnIdle)
	for e := l.conns.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*conn); canWait && !c.up.staged.Load() && !c.down.staged.Load() {
			c.behind.Store(true)
		} else {
			c.setFaults(streams)
		}
	}
}

func (l *link) accept(client *net.TCPConn, to *route) {
	c := newConn(l, client, to)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serving.Add(1)
	if c.place = l.conns.PushBack(c); l.hub.connections.Add(1) > MaxConnections {
		c.notef("over the limit of %d open connections", MaxConnections)
		c.end(rst, journal.Reset)
		return
	}
	c.users.Add(1) // a fault may end it at once
	c.setFaults(l.streams)
	c.spawn(func() { c.users.Add(-1); c.start() })
}

func (l *link) forget(c *conn) {
	l.hub.connections.Add(-1)
	l.mu.Lock()
	l.conns.Remove(c.place)
	l.mu.Unlock()
	l.serving.Done()
}

func (l *link) closeConns() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.conns.Front(); e != nil; e = e.Next() {
		e.Value.(*conn).abandon()
	}
}

// Status is a link as it stands.
type Status struct {
	Name     string          `json:"name"`
	Listen   string          `json:"listen"`
	URL      string          `json:"url"`
	Upstream string          `json:"upstream"` // empty for a stub
	Protocol toxics.Protocol `json:"protocol"`
	Enabled  bool            `json:"enabled"`
	// Refusing says why a new connection would fail now: disabled, down, unreachable, or upstream if the last dial failed.
	Refusing string `json:"refusing,omitempty"`
	// Trust is the PEM certificates that a client must trust, if the link ends TLS.
	Trust string `json:"trust,omitempty"`

	Open         int   `json:"open_connections"`
	Connections  int64 `json:"connections"`
	FromClient   int64 `json:"bytes_from_client"`
	ToUpstream   int64 `json:"bytes_to_upstream"`
	FromUpstream int64 `json:"bytes_from_upstream"`
	ToClient     int64 `json:"bytes_to_client"`
	// Unparsed counts what clients sent that was not the link's protocol, and so was seen by no request fault.
	Unparsed int64 `json:"bytes_unparsed"`

	// Held counts what clients sent that a connection fault has kept from the upstream, on connections that are still open.
	Held int64 `json:"bytes_held"`
	// Hits counts, by kind, the hits of every fault that the link has had.
	Hits map[string]uint64 `json:"hits"`

	// Config holds credentials, and stays inside the process.
	Config Config `json:"-"`
}

func (l *link) status() Status {
	l.mu.Lock()
	open := l.conns.Len()
	l.mu.Unlock()
	if l.outage != nil {
		l.outage.count(false)
	}
	t, hits := &l.traffic, maps.Clone(l.pastHits)
	for _, p := range l.placed {
		hits[p.active.Kind.Name] += p.active.Hits()
	}
	return Status{
		Name: l.name, Listen: l.addr, URL: secret.HideForms(l.config.URL(Dialable(l.addr))), Upstream: l.config.Upstream.String(),
		Protocol: l.config.Protocol(), Enabled: l.listener != nil, Trust: l.config.trust(), Config: l.config.Config, Hits: hits,
		Refusing: l.refusing(), Held: t.held.Load(), Open: open, Connections: t.connections.Load(), Unparsed: t.unparsed.Load(),
		FromClient: t.client.read.Load(), ToClient: t.client.written.Load(),
		FromUpstream: t.upstream.read.Load(), ToUpstream: t.upstream.written.Load(),
	}
}

func (l *link) refusing() string {
	switch {
	case l.listener == nil:
		return "disabled"
	case l.outage != nil && l.outage.down:
		return "down"
	case l.outage != nil:
		return "unreachable"
	case l.traffic.upstreamFails.Load():
		return "upstream"
	}
	return ""
}
