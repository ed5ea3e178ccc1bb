package relay

import "github.com/faultproxy/faultproxy/internal/journal"

// endingOf tells whether the reading of src ended in a FIN or an RST, and blames the latter.
func (c *Conn) endingOf(src *Socket, err error) Ending {
	how := src.EndingOf(err)
	switch {
	case how == RST && src == &c.client:
		c.BlameEnd(journal.ClientLeft)
	case how == RST:
		c.BlameEnd(journal.UpstreamReset)
	}
	return how
}

// HalfDone notes that one direction will carry no more.
func (c *Conn) HalfDone() {
	c.mu.Lock()
	c.halves++
	both := c.halves == 2
	c.mu.Unlock()
	if both {
		c.End(FIN, journal.Done)
	}
}

// writeFailed ends the direction that leads to a dead peer. What that peer had
// already sent still goes to the other, as long as the other keeps reading.
func (c *Conn) writeFailed(to *Socket, err error) {
	other, cause := &c.client, journal.UpstreamClosed
	if to == &c.client {
		c.mu.Lock()
		other, cause = c.upstream, journal.ClientLeft
		c.mu.Unlock()
	}
	if timedOut(err) || other == nil {
		c.End(RST, cause)
		return
	}
	c.BlameEnd(cause)
	other.hurry()
	c.HalfDone()
}

// BlameEnd says why the connection is about to end. The first cause stands.
func (c *Conn) BlameEnd(cause journal.End) journal.End {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == "" {
		c.cause = cause
	}
	return c.cause
}

// End closes the connection. It never blocks on a peer, and only its first call counts.
func (c *Conn) End(how Ending, cause journal.End) {
	c.BlameEnd(cause)
	c.countDrops()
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
	for _, s := range []*Socket{&c.client, upstream} {
		switch {
		case s == nil:
		case how == RST:
			Abort(s.Stream)
		case how == Cut && s == &c.client:
			_ = s.CloseWrite()
			s.hurried.Store(false)
			_ = s.SetDeadline(past)
		default:
			_ = s.Close()
		}
	}
	c.cancel()
	if c.users.Add(-1) == 0 {
		go c.finish() // the caller may hold the link's lock
	}
}

// abandon closes the connection at once, even one that lingers.
func (c *Conn) abandon() {
	c.End(FIN, journal.Cut)
	_ = c.client.Close()
}

// closeFor closes the connection for an outage, and reports whether it was open.
func (c *Conn) closeFor(o *Outage) bool {
	c.mu.Lock()
	open := c.ended == unended
	if open {
		c.closedBy = o
	}
	c.mu.Unlock()
	if open {
		c.End(Cut, journal.Cut)
	} else {
		c.abandon()
	}
	return open
}
