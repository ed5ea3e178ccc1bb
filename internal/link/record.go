package link

import (
	"fmt"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// entry returns the connection's own journal entry. On a link that understands
// requests it is made only once there is something to say of the connection.
func (c *conn) entry() *journal.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record == nil {
		c.record = c.link.hub.journal.Begin(journal.Entry{Link: c.link.name, Conn: c.id})
		if c.ended != unended {
			c.record.Finish(c.cause)
		}
	}
	return c.record
}

func (c *conn) note(text string) { c.entry().Update(func(e *journal.Entry) { e.Note = text }) }

func (c *conn) notef(format string, args ...any) { c.note(fmt.Sprintf(format, args...)) }

func (c *conn) finishEntry(upstream *socket) {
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

// beginRequest journals a request, with the connection faults that it is under.
func (c *conn) beginRequest(e journal.Entry) *journal.Record {
	e.Link, e.Conn = c.link.name, c.id
	e.Faults = c.down.appendKinds(c.up.appendKinds(nil))
	return c.link.hub.journal.Begin(e)
}
