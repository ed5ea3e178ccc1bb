package relay

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// ErrStopped is the error of any use of a connection after its end.
var ErrStopped = errors.New("the connection has ended")

// sink is where a direction's bytes go once they have passed its faults.
type sink interface {
	write(data []byte) error
	closeWrite()
}

// chain is one direction of a connection: a list of stages and a sink. Nothing
// is ever rewired. Each chunk looks up its next stage as it leaves the last,
// and a stage leaves the list only when it is empty, so order always holds.
type chain struct {
	conn      *Conn
	direction toxics.Direction
	staged    atomic.Bool // whether there are stages

	mu      sync.Mutex
	sink    sink
	stages  []*stage
	stopped bool
	feed    feed
	inside  int // bytes that have entered its stages and not left them
}

// account keeps the link's count of what its clients sent, and a fault holds. The lock is held.
func (c *chain) account(bytes int) {
	c.inside += bytes
	if c.direction == toxics.Upstream {
		c.conn.link.traffic.held.Add(int64(bytes))
	}
}

func (c *chain) hasStages() bool {
	c.conn.catchUp()
	return c.staged.Load()
}

func (c *chain) setSink(s sink) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sink = s
}

// write sends data on. It blocks while the way is full, and keeps no reference to data.
func (c *chain) write(data []byte) error { return c.pass(nil, data, unended) }

// end closes the direction behind the data written so far.
func (c *chain) end(how Ending) { _ = c.pass(nil, nil, how) }

// copyFrom relays a socket until it ends.
func (c *chain) copyFrom(src *Socket) {
	if readErr, writeErr := CopyAll(c.write, src); writeErr == nil {
		c.endAs(src, readErr)
	}
}

// endAs passes on the FIN or RST that ended the reading of src.
func (c *chain) endAs(src *Socket, err error) { c.end(c.conn.endingOf(src, err)) }

// pass hands data or an ending to whatever follows from; nil is the start.
func (c *chain) pass(from *stage, data []byte, how Ending) error {
	to, full, err := c.advance(from, data, how)
	switch {
	case full != nil:
		full.awaitRoom()
	case to != nil:
		return c.deliver(to, data, how)
	}
	return err
}

// offer is the part of pass that never waits. The rest, if there is any, has to be called before more is passed, and needs data until then.
// A failure stops the chain. finFollows lets the data wait to share a packet with that.
func (c *chain) offer(from *stage, data []byte, how Ending, finFollows bool) (rest func()) {
	to, full, _ := c.advance(from, data, how)
	if full != nil {
		return full.awaitRoom
	} else if to == nil {
		return nil
	}
	left := data
	if out, isOutlet := to.(outlet); isOutlet && out.socket.isBare() && how != RSTOnceSent {
		if how != unended {
			_ = c.deliver(to, nil, how)
			return nil
		}
		left = data[out.socket.writeNow(data, finFollows):] // deliver meets any error again
		if len(left) == 0 {
			return nil
		}
	}
	return func() { _ = c.deliver(to, left, how) }
}

// advance queues data at the stage after from, and returns that stage if it is now full. After the last one it returns the sink.
func (c *chain) advance(from *stage, data []byte, how Ending) (to sink, full *stage, err error) {
	c.conn.catchUp()
	c.mu.Lock()
	if c.stopped {
		c.mu.Unlock()
		return nil, nil, ErrStopped
	}
	i := slices.Index(c.stages, from) + 1
	if i == len(c.stages) {
		defer c.mu.Unlock()
		if from != nil {
			c.account(-len(data))
		}
		return c.sink, nil, nil
	}
	next := c.stages[i]
	if from == nil {
		data = bytes.Clone(data)
		c.account(len(data))
	}
	next.enqueue(data, how)
	if next.full() {
		full = next
	}
	fault, delays := next.fault, next.spec.Delay != nil && next.spec.Acts == toxics.OnData && !next.retired
	c.mu.Unlock()
	if delays && len(data) > 0 {
		next.hit(fault)
	}
	return nil, full, nil
}

func (c *chain) deliver(to sink, data []byte, how Ending) error {
	switch how {
	case unended:
		if err := to.write(data); err != nil {
			c.stop()
			return err
		}
	case FIN:
		to.closeWrite()
	case Cut:
		c.conn.End(Cut, journal.Cut)
	case RSTOnceSent:
		c.conn.client.awaitSent()
		c.conn.End(RST, journal.Reset)
	case RST:
		c.conn.End(RST, journal.Reset)
	}
	return nil
}

// setFaults makes the stages match those of faults that cover this direction.
// It only sets fields and wakes goroutines.
func (c *chain) setFaults(faults []*toxics.Active) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	for _, s := range slices.Backward(c.stages) {
		if i := slices.IndexFunc(faults, s.runs); i >= 0 {
			s.setFault(faults[i])
		} else {
			s.retire()
		}
	}
	next := 0
	for _, a := range faults {
		if !a.Effect.(toxics.StreamEffect).Covers(c.direction) {
			continue
		}
		if i := slices.IndexFunc(c.stages, func(s *stage) bool { return s.runs(a) }); i >= 0 {
			next = i + 1
			continue
		}
		// Going behind the stages that still drain keeps their data under the new fault.
		for next < len(c.stages) && c.stages[next].retired {
			next++
		}
		s := &stage{chain: c}
		c.stages = slices.Insert(c.stages, next, s)
		s.setFault(a)
		next++
	}
	c.staged.Store(len(c.stages) > 0)
}

// unlink takes out a stage that holds nothing. The caller holds the lock.
func (c *chain) unlink(s *stage) {
	i := slices.Index(c.stages, s)
	c.stages = slices.Delete(c.stages, i, i+1)
	c.staged.Store(len(c.stages) > 0)
	s.discard()
}

// stop drops whatever is queued and ends the stages' goroutines.
func (c *chain) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.stopFeed()
	c.account(-c.inside)
	for _, s := range c.stages {
		s.discard()
	}
}

func (c *chain) appendKinds(kinds []string) []string {
	if !c.hasStages() {
		return kinds
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.stages {
		if name := s.fault.Kind.Name; !s.retired && !slices.Contains(kinds, name) {
			kinds = append(kinds, name)
		}
	}
	return kinds
}
