package link

import (
	"cmp"
	"container/list"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// conn is one client connection and its upstream connection. Connection faults
// sit at the client's side, beneath whatever protocol the link understands.
type conn struct {
	link     *link
	route    *route
	id       uint64
	client   socket
	up, down chain
	front    *front      // nil on a plain TCP link
	alpn     []string    // what is offered to the upstream, and then what was agreed
	rolls    []roll      // guarded by the link's lock
	behind   atomic.Bool // the link's faults have changed, and the connection has been idle since

	ctx    context.Context // ends with the connection
	cancel context.CancelFunc
	// users counts the connection's goroutines, and one more until it ends.
	users atomic.Int32
	place *list.Element // in the link's list

	mu       sync.Mutex
	upstream *socket
	halves   int // directions that have finished
	ended    ending
	cause    journal.End
	record   *journal.Record
	closedBy *outage
}

// roll is this connection's number among those that a fault has seen.
type roll struct {
	fault *toxics.Life
	n     uint64
}

func newConn(l *link, client *net.TCPConn, to *route) *conn {
	c := &conn{link: l, route: to, id: uint64(l.traffic.connections.Add(1))}
	c.client.open(client, &l.traffic.client)
	c.users.Store(1)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.up.conn, c.up.direction = c, toxics.Upstream
	c.down.conn, c.down.direction, c.down.sink = c, toxics.Downstream, outlet{c, &c.client}
	return c
}

// catchUp comes before any use of the chains.
func (c *conn) catchUp() {
	if c.behind.Load() {
		c.link.mu.Lock()
		defer c.link.mu.Unlock()
		c.setFaults(c.link.streams)
	}
}

// setFaults brings the connection in line with its link's connection faults.
func (c *conn) setFaults(faults []*toxics.Active) {
	var picked []*toxics.Active
	rolls := make([]roll, len(faults))
	for i, a := range faults {
		if known := slices.IndexFunc(c.rolls, func(r roll) bool { return r.fault == a.Life }); known >= 0 {
			rolls[i] = c.rolls[known]
		} else {
			rolls[i] = roll{a.Life, a.Next()}
		}
		if a.Fires(rolls[i].n) {
			picked = append(picked, a)
		}
	}
	c.rolls = rolls
	c.up.setFaults(picked)
	c.down.setFaults(picked)
	c.behind.Store(false)
}

// start takes over the goroutine that it is called on.
func (c *conn) start() {
	if !c.route.protocol.Takes(toxics.Request) {
		c.entry()
	}
	if upstream := c.dial(); upstream != nil {
		c.relay(upstream)
	}
}

// protocols holds the function that relays each protocol.
var protocols = map[toxics.Protocol]func(c *conn, upstream *socket){
	toxics.TCP:      relayDecrypted,
	toxics.HTTP1:    relayHTTP,
	toxics.HTTP2:    relayHTTP2,
	toxics.Postgres: relayPostgres,
	toxics.Redis:    relayRedis,
}

// relay may return before the connection ends.
func (c *conn) relay(upstream *socket) {
	if c.route.protocol == toxics.TCP && c.route.upstreamTLS == nil {
		relayTCP(c, upstream)
		return
	}
	c.front = &front{conn: c, inbox: newInbox(c)}
	protocol, withClient := cmp.Or(c.route.Upstream.Protocol, toxics.HTTP1), c.route.endsTLS()
	if protocol == toxics.Postgres {
		withClient = c.greetPostgres()
	}
	if !c.secure(upstream, withClient) {
		return
	}
	if protocol == toxics.HTTP1 && slices.Contains(c.alpn, alpnHTTP2) {
		protocol = toxics.HTTP2
	}
	protocols[protocol](c, upstream)
}

func relayTCP(c *conn, upstream *socket) {
	c.up.setSink(outlet{c, upstream})
	// Dialling has grown this goroutine's stack, which an idle connection should not keep.
	c.spawn(func() { c.down.copyFrom(upstream) })
	c.spawn(func() { c.up.copyFrom(&c.client) })
}

// spawn runs task on a goroutine that the link waits for.
func (c *conn) spawn(task func()) {
	c.users.Add(1)
	go func() {
		if c.guard(task); c.users.Add(-1) == 0 {
			c.finish()
		}
	}()
}

// finish follows the connection's end and the last of its goroutines.
func (c *conn) finish() {
	defer c.link.forget(c)
	if c.ended == cut && c.closedBy != nil {
		c.link.serving.Go(func() { c.closedBy.watchClosed(c.client.TCPConn, c.route.protocol) })
		return
	}
	if c.ended == cut {
		c.client.linger()
	}
	_ = c.client.Close()
}

// guard keeps a panic on one connection from ending the process.
func (c *conn) guard(task func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.notef("internal error: %v", cause)
			c.end(rst, journal.Reset)
		}
	}()
	task()
}

// dial connects to the upstream, in place of any earlier socket. If it cannot,
// it resets the client and returns nil.
func (c *conn) dial() *socket {
	upstream, err := c.connectSocket()
	if err != nil {
		c.unreachable(err)
		return nil
	}
	if !c.adopt(upstream) {
		_ = upstream.Close()
		return nil
	}
	return upstream
}

// adopt makes a socket the upstream, in place of any other. It reports false if the connection has ended.
func (c *conn) adopt(upstream *socket) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended != unended {
		return false
	}
	if c.upstream != nil {
		_ = c.upstream.Close()
	}
	c.upstream = upstream
	return true
}

func (c *conn) connectSocket() (*socket, error) {
	tcp, err := dialTCP(c.ctx, c.route.dial)
	if c.ctx.Err() == nil {
		c.link.traffic.upstreamFails.Store(err != nil)
	}

	if err != nil {
		return nil, err
	}
	return new(socket).open(tcp, &c.link.traffic.upstream), nil
}

func (c *conn) unreachable(err error) {
	if c.ctx.Err() == nil {
		c.note(err.Error())
		c.blameEnd(journal.Unreachable)
		c.down.end(rst)
	}
}

// endingOf tells whether the reading of src ended in a FIN or an RST, and blames the latter.
func (c *conn) endingOf(src *socket, err error) ending {
	how := src.endingOf(err)
	switch {
	case how == rst && src == &c.client:
		c.blameEnd(journal.ClientLeft)
	case how == rst:
		c.blameEnd(journal.UpstreamReset)
	}
	return how
}

// halfDone notes that one direction will carry no more.
func (c *conn) halfDone() {
	c.mu.Lock()
	c.halves++
	both := c.halves == 2
	c.mu.Unlock()
	if both {
		c.end(fin, journal.Done)
	}
}

// writeFailed ends the direction that leads to a dead peer. What that peer had
// already sent still goes to the other, as long as the other keeps reading.
func (c *conn) writeFailed(to *socket, err error) {
	other, cause := &c.client, journal.UpstreamClosed
	if to == &c.client {
		c.mu.Lock()
		other, cause = c.upstream, journal.ClientLeft
		c.mu.Unlock()
	}
	if timedOut(err) || other == nil {
		c.end(rst, cause)
		return
	}
	c.blameEnd(cause)
	other.hurry()
	c.halfDone()
}

// blameEnd says why the connection is about to end. The first cause stands.
func (c *conn) blameEnd(cause journal.End) journal.End {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == "" {
		c.cause = cause
	}
	return c.cause
}

// end closes the connection. It never blocks on a peer, and only its first call counts.
func (c *conn) end(how ending, cause journal.End) {
	c.blameEnd(cause)
	c.mu.Lock()
	first, upstream := c.ended == unended, c.upstream
	if first {
		c.ended = how
	}
	c.mu.Unlock()
	if !first {
		return
	}
	c.up.stop()
	c.down.stop()
	c.finishEntry(upstream)
	for _, s := range []*socket{&c.client, upstream} {
		switch {
		case s == nil:
		case how == rst:
			s.reset()
		case how == cut && s == &c.client:
			_ = s.CloseWrite()
			s.hurried.Store(false)
			_ = s.SetDeadline(past)
		default:
			_ = s.Close()
		}
	}
	if c.cancel(); c.users.Add(-1) == 0 {
		go c.finish() // the caller may hold the link's lock
	}
}

// abandon closes the connection at once, even one that lingers.
func (c *conn) abandon() {
	c.end(fin, journal.Cut)
	_ = c.client.Close()
}

// closeFor closes the connection for an outage, and reports whether it was open.
func (c *conn) closeFor(o *outage) bool {
	c.mu.Lock()
	open := c.ended == unended
	if open {
		c.closedBy = o
	}
	c.mu.Unlock()
	if open {
		c.end(cut, journal.Cut)
	} else {
		c.abandon()
	}
	return open
}

// outlet is the end of a chain that writes to a socket.
type outlet struct {
	conn   *conn
	socket *socket
}

func (o outlet) write(data []byte) error {
	_, err := o.socket.Write(data)
	if err != nil {
		o.conn.writeFailed(o.socket, err)
	}
	return err
}

func (o outlet) closeWrite() {
	if o.socket.tls != nil {
		_ = o.socket.tls.CloseWrite()
	}
	o.socket.wire.closeWrite()
	o.conn.halfDone()
}
