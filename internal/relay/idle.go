package relay

import (
	"time"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// idleLooks is how often a watch looks within the time that it allows. Looking costs the path of the data nothing.
const idleLooks = 10

// idleWatch learns when a connection has been idle for long enough to meet a fault. The link's lock guards it.
type idleWatch struct {
	conn    *Conn
	limit   time.Duration
	timer   *time.Timer
	seen    int64
	since   time.Time
	reached bool
}

// hasIdled reports whether a fault that picked the connection is due, and keeps watch if it is not.
func (c *Conn) hasIdled(r *roll, fault *toxics.Active) bool {
	limit := fault.Effect.(toxics.StreamEffect).Stage().AfterIdle
	if limit == 0 {
		return true
	}
	if r.idle == nil {
		w := &idleWatch{conn: c, seen: c.activity(), since: time.Now()}
		w.timer, r.idle = time.AfterFunc(limit/idleLooks, w.look), w
	}
	r.idle.limit = limit
	return r.idle.reached
}

// activity changes with each byte. Where the kernel counts packets it does with a keepalive probe too, which a NAT takes as use.
func (c *Conn) activity() int64 {
	return c.client.read.Load() + c.client.written.Load() + c.client.packetsIn()
}

func (w *idleWatch) look() {
	c := w.conn
	now := c.activity()
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if now != w.seen {
		w.seen, w.since = now, time.Now()
	}
	switch left := w.limit - time.Since(w.since); {
	case w.timer == nil:
	case left > 0:
		w.timer.Reset(min(left, w.limit/idleLooks))
	default:
		w.reached = true
		c.setFaults(c.link.streams)
	}
}

func (w *idleWatch) stop() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}
