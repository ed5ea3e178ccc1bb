package relay

import (
	"fmt"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// entry returns the connection's own journal entry. On a link that understands
// requests it is made only once there is something to say of the connection.
func (c *Conn) entry() *journal.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record == nil {
		c.record = c.link.shared.Journal.Begin(&journal.Entry{Link: c.link.name, Conn: c.id, From: c.origin().From, To: c.origin().To})
		if c.ended != unended {
			c.record.Finish(c.cause)
		}
	}
	return c.record
}

// Note says something of the connection in the journal.
func (c *Conn) Note(text string) { c.entry().Update(func(e *journal.Entry) { e.Note = text }) }

func (c *Conn) notef(format string, args ...any) { c.Note(fmt.Sprintf(format, args...)) }

func (c *Conn) finishEntry(upstream *Socket) {
	c.mu.Lock()
	record, cause := c.record, c.cause
	c.mu.Unlock()
	if record == nil {
		return
	}
	record.Update(func(e *journal.Entry) {
		e.BytesUp, e.BytesDown = c.client.read.Load(), c.client.written.Load()
		if upstream != nil {
			e.Forwarded = 1
		}
	})
	record.Finish(cause)
}

// BeginRequest journals a request, with the connection faults that it is under.
func (c *Conn) BeginRequest(e *journal.Entry) *journal.Record {
	e.Link, e.Conn, e.From, e.To = c.link.name, c.id, c.origin().From, c.origin().To
	e.Faults = c.down.appendKinds(c.up.appendKinds(nil))
	return c.link.shared.Journal.Begin(e)
}

// hit counts a fault that took effect on the connection.
func (c *Conn) hit(fault *toxics.Active) {
	fault.Hit()
	c.entry().Blame(fault.Kind.Name)
}
