package proto

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Request is a request that a protocol has read the head of, and what it can be told to do with it.
type Request interface {
	// Call is the request as faults match it.
	Call() *toxics.Call
	// Pause says that a fault has picked it, and it may now wait.
	Pause()
	// ClientLeft returns a channel that is closed when the client does. Nothing more is read after it.
	ClientLeft() <-chan struct{}
	// Hold readies it to be sent twice, in the exchange's Room, and reports whether it can be.
	Hold() bool

	// Just one of these is called, and its error is Run's.
	Forward() error
	Answer(toxics.Answer) error
	Abort(journal.End) error
}

// Exchange carries out what the faults decide for one request. It alone counts their hits and journals what they did.
type Exchange struct {
	Record *journal.Record
	// Room is for holding the request.
	Room Allowance
	// Tentative says that the reply does not tell whether it took effect, and the protocol will settle that later.
	Tentative bool

	conn *Conn
	plan *toxics.Plan // nil when no fault picked it
	held bool
	lost bool
}

// Outcome is what a reply says.
type Outcome struct {
	Status     int
	Code       string // journal.OK, or an error's
	Type       string
	RetryAfter int
}

// Begin journals a request. ctx ends when the client can no longer be answered.
func (c *Conn) Begin(ctx context.Context, entry *journal.Entry) Exchange {
	record := c.BeginRequest(entry)
	return Exchange{Record: record, Room: NewAllowance(ctx, c.Link.Room, record), conn: c}
}

// Run lets the faults decide, and takes the request as far as its forwarding.
func (x *Exchange) Run(r Request) error {
	if faults := x.conn.faults(); len(faults) > 0 {
		call := r.Call()
		x.plan = toxics.Decide(faults, call)
		if call.Digests != nil {
			x.Record.Update(func(e *journal.Entry) { e.Digests = call.Digests })
		}
	}
	if x.plan == nil {
		return r.Forward()
	}
	r.Pause()
	if !x.sitOutDelays() {
		return r.Abort(journal.ClientLeft)
	}
	if !inPlace(x.plan.Stop) {
		x.held = inPlace(x.plan.Repeat) && r.Hold()
		return r.Forward()
	}
	x.hit(x.plan.Stop)
	x.Record.Update(func(e *journal.Entry) { e.Stopped = true })
	switch x.plan.Fate {
	case toxics.Answered:
		return r.Answer(x.plan.Answer)
	case toxics.Hung:
		return r.Abort(x.hang(r))
	default:
		return r.Abort(journal.Reset)
	}
}

// inPlace reports whether a fault picked the request and has not been cleared since.
func inPlace(fault *toxics.Active) bool { return fault != nil && !fault.IsCleared() }

func (x *Exchange) hit(fault *toxics.Active) {
	fault.Hit()
	x.Record.Blame(fault.Kind.Name)
}

// sitOutDelays reports whether the client is still there.
func (x *Exchange) sitOutDelays() bool {
	for _, delay := range x.plan.Delays {
		if !inPlace(delay.Fault) {
			continue
		}
		x.hit(delay.Fault)
		if delay.Fault.Wait(x.Room.ctx, delay.For) != nil {
			return false
		}
	}
	return true
}

func (x *Exchange) hang(r Request) journal.End {
	var timeUp <-chan time.Time
	if x.plan.HangFor > 0 {
		timeUp = time.After(x.plan.HangFor)
	}
	select {
	case <-timeUp:
	case <-x.plan.Stop.Cleared():
	case <-r.ClientLeft():
		return journal.ClientLeft
	case <-x.Room.ctx.Done():
		return journal.ClientLeft
	}
	return journal.Cut
}

// BodyToMatch is for Call's Body. One that is not whole counts among what the faults could not see.
func (x *Exchange) BodyToMatch(body []byte, whole bool) []byte {
	if !whole {
		x.conn.Link.Unparsed.Add(int64(max(len(body), 1)))
		return nil
	}
	return body
}

// Sent journals that the upstream is being sent the request.
func (x *Exchange) Sent() {
	x.Record.Update(func(e *journal.Entry) {
		e.Forwarded++
		if x.Tentative {
			e.SetEffect(journal.Pending)
		}
	})
}

// Answered journals the link's own answer.
func (x *Exchange) Answered(o Outcome) {
	x.Record.Update(func(e *journal.Entry) { e.Status, e.Code, e.RetryAfter = o.Status, o.Code, o.RetryAfter })
}

// Replied journals the upstream's reply, and that the client got it unless it is lost.
func (x *Exchange) Replied(o Outcome) {
	x.Record.Update(func(e *journal.Entry) {
		if e.Forwarded > 0 {
			e.Upstream, e.UpstreamCode, e.ReplyType = o.Status, o.Code, o.Type
		}
		if !x.lost {
			e.Status, e.Code, e.RetryAfter = o.Status, o.Code, o.RetryAfter
		}
	})
}

// Untouched reports that no fault picked the request.
func (x *Exchange) Untouched() bool { return x.plan == nil }

// MayDropReply reports whether a reply has to be held until DropsReply has been asked.
func (x *Exchange) MayDropReply() bool { return x.plan != nil && inPlace(x.plan.Drop) }

// DropsReply is asked when the reply has arrived. If so, the protocol ends the exchange without passing it on.
func (x *Exchange) DropsReply() bool {
	if !x.lost && x.MayDropReply() {
		x.hit(x.plan.Drop)
		x.lost = true
	}
	return x.lost
}

// LoseReply is for a reply that is lost along with an earlier one.
func (x *Exchange) LoseReply() { x.lost = true }

// Repeats reports whether the request is to be sent a second time.
func (x *Exchange) Repeats() bool { return x.held && inPlace(x.plan.Repeat) }

// Repeated journals that it has been.
func (x *Exchange) Repeated() {
	x.hit(x.plan.Repeat)
	x.Record.Update(func(e *journal.Entry) { e.Forwarded++ })
}

// RepeatReplied journals the reply to the second sending, which the client never gets.
func (x *Exchange) RepeatReplied(o Outcome) {
	x.Record.Update(func(e *journal.Entry) { e.RepeatStatus, e.RepeatCode = o.Status, o.Code })
}

// ShapesReply reports whether a fault is to change the reply.
func (x *Exchange) ShapesReply() bool {
	return x.plan != nil && slices.ContainsFunc(x.plan.Shapers, inPlace)
}

// ReadsReply reports whether one of those has to understand its body.
func (x *Exchange) ReadsReply() bool { return x.plan != nil && x.plan.ReadsReply }

// CountsMessages reports whether one has to find the messages in it.
func (x *Exchange) CountsMessages() bool { return x.plan != nil && x.plan.CountsMessages }

// ReplyRoom returns an allowance for holding the reply, which the caller releases.
func (x *Exchange) ReplyRoom() Allowance { return NewAllowance(x.Room.ctx, x.conn.Link.Room, x.Record) }

// Shape runs the reply through the faults that change it.
func (x *Exchange) Shape(reply *toxics.Reply) error {
	for _, fault := range cmp.Or(x.plan, new(toxics.Plan)).Shapers {
		if !inPlace(fault) || reply.WebSocket && !fault.CountsMessages() {
			continue
		}
		if err := fault.Effect.(toxics.Shaper).Shape(x.Room.ctx, reply, fault, func() { x.hit(fault) }); err != nil {
			return err
		}
	}
	return nil
}
