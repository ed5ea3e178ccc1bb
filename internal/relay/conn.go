package relay

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Conn is one client connection and its upstream connection. Connection faults
// sit at the client's side, beneath whatever protocol the link understands.
type Conn struct {
	link     *Link
	route    *Route
	captured *captured // nil for a client that called the link's own address
	id       uint64
	opened   time.Time
	loop     *loop
	begun    Upstream // a dial that was begun ahead, until it is taken up
	client   Socket
	up, down chain
	Client   *Front      // nil where the link only copies bytes
	alpn     []string    // what is offered to the upstream, and then what was agreed
	rolls    []roll      // guarded by the link's lock
	behind   atomic.Bool // the link's faults have changed, and the connection has been idle since

	ctx    context.Context // ends with the connection
	cancel context.CancelFunc
	// users counts the connection's goroutines, and one more until it ends.
	users atomic.Int32
	place *list.Element // in the link's list

	mu        sync.Mutex
	upstream  *Socket
	halves    int // directions that have finished
	ended     Ending
	cause     journal.End
	record    *journal.Record
	closedBy  *Outage
	partition *partition
}

func newConn(l *Link, client Stream, to *Route) *Conn {
	c := &Conn{link: l, route: to, loop: nextLoop(), opened: time.Now(), id: uint64(l.traffic.connections.Add(1))}
	c.client.open(client, &l.traffic.client)
	c.users.Store(1)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.up.conn, c.up.direction = c, toxics.Upstream
	c.down.conn, c.down.direction, c.down.sink = c, toxics.Downstream, outlet{c, &c.client}
	return c
}

// begin starts the connection, and waits for nothing.
func (c *Conn) begin() {
	connected := false
	if c.captured == nil && c.route.copiesPlain() {
		c.begun, connected = dialAhead(c.route.Upstream)
	}
	if connected {
		c.start()
	} else {
		c.Spawn(c.start)
	}
}

// start takes over the goroutine that it is called on. It may return before the connection ends.
func (c *Conn) start() {
	if c.route.Serve == nil && c.captured == nil {
		c.entry()
	}
	upstream, goesOn := c.dial(c.route.ServesAlone)
	if !goesOn {
		return
	}
	if c.captured != nil {
		c.route = c.captured.Choose(c, upstream)
	}
	copies := c.route.Serve == nil
	if copies && upstream == nil {
		c.Unreachable(ErrNoUpstream)
		return
	}
	if copies {
		c.entry()
	}
	if c.route.copiesPlain() {
		c.copyPlain(upstream)
		return
	}
	c.Client = &Front{conn: c, inbox: newInbox(c)}
	switch {
	case !c.secure(upstream):
	case copies:
		c.CopyDecrypted(upstream)
	default:
		c.route.Serve(c, upstream)
	}
}

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// Route is where the connection leads.
func (c *Conn) Route() *Route { return c.route }

// ClientHost is the client's address, or "" on a Unix socket.
func (c *Conn) ClientHost() string {
	host, _, _ := net.SplitHostPort(c.client.RemoteAddr().String())
	return host
}

// LinkAddr is the address that the client called.
func (c *Conn) LinkAddr() string { return c.client.LocalAddr().String() }

// Queued counts the bytes that wait inside all of the hub's connections. A protocol adds those that it queues itself.
func (c *Conn) Queued() *atomic.Int64 { return &c.link.shared.Queued }

// Send writes to an upstream. If that fails, it ends that direction.
func (c *Conn) Send(upstream *Socket, data []byte) error { return outlet{c, upstream}.write(data) }

// CloseWrite passes the client's FIN on.
func (c *Conn) CloseWrite(upstream *Socket) { outlet{c, upstream}.closeWrite() }

func (c *Conn) copyPlain(upstream *Socket) {
	c.up.setSink(outlet{c, upstream})
	if c.captured == nil { // or else some of what its sockets give has been read ahead
		c.down.feedFrom(upstream)
		c.up.feedFrom(&c.client)
		return
	}
	// Dialling has grown this goroutine's stack, which an idle connection should not keep.
	c.Spawn(func() { c.down.copyFrom(upstream) })
	c.Spawn(func() { c.up.copyFrom(&c.client) })
}

// Spawn runs task on a goroutine that the link waits for.
func (c *Conn) Spawn(task func()) {
	c.users.Add(1)
	go func() {
		c.guard(task)
		c.leave()
	}()
}

// runHere is Spawn for a task that never waits. It does nothing once the connection has finished.
func (c *Conn) runHere(task func()) {
	for users := c.users.Load(); users > 0; users = c.users.Load() {
		if c.users.CompareAndSwap(users, users+1) {
			c.guard(task)
			c.leave()
			return
		}
	}
}

// leave ends one use of the connection. It never waits.
func (c *Conn) leave() {
	switch {
	case c.users.Add(-1) > 0:
	case c.ended == Cut || c.captured != nil:
		go c.finish()
	default:
		c.finish()
	}
}

// finish follows the connection's end and the last of its goroutines.
func (c *Conn) finish() {
	defer c.link.forget(c)
	if c.captured != nil {
		c.captured.Ended()
	}
	if c.ended == Cut && c.closedBy != nil {
		c.link.serving.Go(func() { c.closedBy.watchClosed(c.client.Stream, c.route.EndsTLS) })
		return
	}
	if c.ended == Cut {
		c.client.linger()
	}
	_ = c.client.Close()
}

// guard keeps a panic on one connection from ending the process.
func (c *Conn) guard(task func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.notef("internal error: %v", cause)
			c.End(RST, journal.Reset)
		}
	}()
	task()
}

// Dial connects to the upstream, in place of any earlier socket. If it cannot,
// it resets the client and returns nil.
func (c *Conn) Dial() *Socket {
	upstream, _ := c.dial(nil)
	return upstream
}

func (c *Conn) dial(servesAlone func(*Conn) bool) (upstream *Socket, goesOn bool) {
	upstream, err := c.Connect()
	switch {
	case err != nil && servesAlone != nil && servesAlone(c):
		return nil, true
	case err != nil:
		c.Unreachable(err)
		return nil, false
	case !c.Adopt(upstream):
		_ = upstream.Close()
		return nil, false
	}
	return upstream, true
}

// Adopt makes a socket the upstream, in place of any other. It reports false if the connection has ended.
func (c *Conn) Adopt(upstream *Socket) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended != unended {
		return false
	}
	if c.upstream != nil {
		_ = c.upstream.Close()
	}
	c.upstream = upstream
	if c.partition != nil {
		upstream.dropPackets(false)
	}
	return true
}

// Connect opens one more connection to the upstream, which is the caller's to close.
func (c *Conn) Connect() (*Socket, error) {
	to := c.route.Upstream
	if c.begun != nil {
		to, c.begun = c.begun, nil
	}
	stream, err := to.Dial(c.ctx)
	if c.ctx.Err() == nil {
		c.link.traffic.upstreamFails.Store(err != nil)
	}

	if err != nil {
		return nil, err
	}
	upstream := new(Socket).open(stream, &c.link.traffic.upstream)
	c.addTap(upstream)
	return upstream, nil
}

// ErrNoUpstream is for a connection that went on without one, and turns out to need it from the start.
var ErrNoUpstream = errors.New("the upstream could not be reached")

// Unreachable resets the client, and journals why.
func (c *Conn) Unreachable(err error) {
	if c.ctx.Err() == nil {
		c.Note(err.Error())
		c.BlameEnd(journal.Unreachable)
		c.down.end(RST)
	}
}
