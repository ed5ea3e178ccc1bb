package proto

import (
	"bytes"
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Framer is what a Pipeline needs of its protocol. T is what that keeps of each request.
type Framer[T any] interface {
	// ReadRequest reads the head of one message from the pipeline's Requests, and then calls Relay or Pass.
	ReadRequest() error
	// FinishRequest reads the rest of that message.
	FinishRequest() error
	// Refuse returns a message that the server is sure to refuse, to be sent in place of a request that a fault refuses.
	Refuse(ex *Pending[T]) []byte
	// ReadReply reads the head of one message from the server, and then calls Deliver or PassReply.
	ReadReply(replies *Recorder) error
}

// Pipeline is a session with a server that keeps state, answers in order, and may speak unasked. It never dials
// again. Nor does it answer by itself: a refused request is swapped for one that really fails, and then the
// server's error for the fault's. So replies stay in order, and the session is in the state that the client is told of.
type Pipeline[T any] struct {
	*Session[T]
	framer Framer[T]

	// Of the request that is being read:
	current    *Pending[T]
	entry      journal.Entry
	repeatable bool
	finished   bool
	finishErr  error
}

// NewPipeline returns a pipeline whose Requests can be read once Serve is called.
func NewPipeline[T any](c *Conn, framer Framer[T]) *Pipeline[T] {
	const buffer = 16 << 10
	return &Pipeline[T]{Session: NewSession[T](c, buffer), framer: framer}
}

// Serve relays the connection. atEnd, unless it is nil, is given the requests that the server may have had and never answered.
func (p *Pipeline[T]) Serve(atEnd func(unanswered []*Pending[T])) {
	p.Start(func(replies *Recorder) {
		p.relayReplies(replies)
		p.state.Lock()
		unanswered := slices.Clone(p.abandoned)
		p.state.Unlock()
		if atEnd != nil {
			atEnd(unanswered)
		}
	})
	p.RelayRequests(p.framer.ReadRequest, error.Error)
}

// Relay journals a request, and does with it what the faults decide. repeatable is whether it may be sent twice.
func (p *Pipeline[T]) Relay(ex *Pending[T], entry journal.Entry, repeatable bool) error {
	p.current, p.entry, p.repeatable, p.finished = ex, entry, repeatable, false
	tentative := ex.Tentative
	ex.Exchange = p.Begin(p.Context(), &p.entry)
	ex.Tentative = tentative
	defer ex.Room.Release()
	return ex.Run((*pipelinedRequest[T])(p))
}

// Pass forwards a message that no fault picks and the journal does not keep. ex is nil unless it gets a reply.
func (p *Pipeline[T]) Pass(ex *Pending[T]) error {
	if ex != nil && !p.Await(ex) {
		return ErrHungUp
	}
	p.Requests.Mode = Passing
	err := p.framer.FinishRequest()
	if err == nil {
		p.Requests.QueueMessage()
	}
	return err
}

// Await queues a request for its reply. Once no more replies will be read it reports
// false, and the request must not go out: nobody would learn what came of it.
func (p *Pipeline[T]) Await(ex *Pending[T]) bool {
	p.state.Lock()
	defer p.state.Unlock()
	if !p.over {
		p.pending = append(p.pending, ex)
		return true
	}
	ex.Record.Update(func(e *journal.Entry) {
		e.Forwarded = 0
		e.SetEffect(journal.DidNot)
	})
	ex.Record.Finish(journal.UpstreamClosed)
	return false
}

// pipelinedRequest is a pipeline's current request, as its exchange sees it.
type pipelinedRequest[T any] Pipeline[T]

func (r *pipelinedRequest[T]) Call() *toxics.Call {
	call := toxics.CallOf(&r.entry)
	call.Unrepeatable = !r.repeatable
	return call
}

func (r *pipelinedRequest[T]) Abort(end journal.End) error {
	return r.AbortAfterReplies(&r.current.Exchange, end)
}

func (r *pipelinedRequest[T]) finish() error {
	if !r.finished {
		r.finished, r.finishErr = true, r.framer.FinishRequest()
	}
	return r.finishErr
}

// Hold starts to forward a request that turns out too large to hold.
func (r *pipelinedRequest[T]) Hold() bool {
	r.Requests.HoldBody(-1)
	r.Requests.Check = func(held []byte) error {
		if !r.current.Room.GrowUnknown(int64(len(held))) {
			r.startForwarding()
		}
		return nil
	}
	err := r.finish()
	r.Requests.Check = nil
	return err == nil && r.Requests.Mode == Holding
}

func (r *pipelinedRequest[T]) startForwarding() {
	r.current.Sent()
	if r.current.repliesOwed > 0 {
		r.current.Repeated()
	}
	r.Requests.Mode = Passing
	if !(*Pipeline[T])(r).Await(r.current) {
		r.Requests.Mode = Dropping
	}
}

func (r *pipelinedRequest[T]) Forward() error {
	var again []byte
	if r.current.Repeats() {
		again, r.current.repliesOwed = bytes.Clone(r.Requests.Parsed()), 2
	}
	if r.Requests.Mode == Holding {
		r.startForwarding()
	}
	if r.Requests.Mode == Dropping {
		return ErrHungUp
	}
	err := r.finish()
	if err == nil {
		r.Requests.QueueMessage()
		r.Requests.Queue(again)
	}
	return err
}

func (r *pipelinedRequest[T]) Answer(answer toxics.Answer) error {
	r.Requests.Mode, r.current.Refusal = Dropping, &answer
	if err := r.finish(); err != nil {
		r.current.Record.Finish(r.BlameEnd(journal.ClientLeft))
		return err
	}
	r.Requests.QueueMessage()
	instead := r.framer.Refuse(r.current)
	(*Pipeline[T])(r).Await(r.current)
	r.Requests.Queue(instead)
	return nil
}
