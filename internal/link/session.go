package link

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// exchange is one request and its reply, in any protocol that answers in order.
type exchange[T any] struct {
	record  *journal.Record
	plan    *toxics.Plan // nil when no fault picked the request
	request T
	// deferred marks a request whose reply may wait for a later one.
	deferred bool
}

func (ex *exchange[T]) losesReply() bool {
	return ex.plan != nil && ex.plan.Drop != nil && !ex.plan.Drop.IsCleared()
}

var errHungUp = errors.New("the link closed the connection")

// session is the state that a protocol's two goroutines share: one reads
// requests and may answer them itself, and the other reads the upstream's replies.
type session[T any] struct {
	*conn
	requests *recorder
	// readReplies relays replies until the upstream ends or next tells it to stop.
	readReplies func(replies *recorder)
	drained     chan struct{}

	state     sync.Mutex
	upstream  *socket        // nil if it went away while a request was held
	pending   []*exchange[T] // forwarded, oldest first
	abandoned []*exchange[T] // forwarded, and ended with no reply
	held      bool           // a fault holds a request
	opaque    bool           // messages can no longer be told apart
	tunnel    bool           // and that is by the peers' agreement
	over      bool           // no more replies will come
}

func newSession[T any](c *conn, buffer int) *session[T] {
	return &session[T]{conn: c, requests: newRecorder(c.front, buffer, nil), drained: make(chan struct{}, 1)}
}

// relayRequests calls relayOne until the client's stream ends, or can no longer be parsed.
func (s *session[T]) relayRequests(relayOne func() error, explain func(error) string) {
	for {
		switch err := relayOne(); {
		case errors.Is(err, errHungUp):
			s.halfDone() // the close that is queued is lost if the client has gone
			return
		case err != nil:
			s.endRequests(explain(err))
			return
		case s.requests.writeErr != nil:
			return // the reply may still be on its way
		}
	}
}

// attach makes upstream the socket that requests go to.
func (s *session[T]) attach(upstream *socket) {
	s.state.Lock()
	s.upstream = upstream
	s.state.Unlock()
	s.requests.write = s.toUpstream
	s.spawn(func() { s.readReplies(newRecorder(upstream, s.requests.Size(), s.front.write)) })
}

func (s *session[T]) toUpstream(data []byte) error {
	s.state.Lock()
	upstream := s.upstream
	s.state.Unlock()
	if upstream == nil {
		return errStopped
	}
	return outlet{s.conn, upstream}.write(data)
}

func (s *session[T]) setHeld() {
	s.state.Lock()
	defer s.state.Unlock()
	s.held = true
}

// connect makes sure of an upstream to send to, and expects a reply to ex if
// that is not nil. It reports whether there is one.
func (s *session[T]) connect(ex *exchange[T]) bool {
	s.state.Lock()
	gone, over := s.upstream == nil, s.over
	s.held = false
	if ex != nil && !over {
		s.pending = append(s.pending, ex)
	}
	s.state.Unlock()
	if ex != nil && over {
		ex.record.Finish(journal.UpstreamClosed)
	}
	if !gone {
		return true
	}
	upstream := s.dial()
	if upstream == nil || !s.secureUpstream(upstream) {
		s.failPending(s.blameEnd(journal.Unreachable))
		return false
	}
	s.attach(upstream)
	return true
}

// awaitReplies returns once every forwarded request that can be answered has been.
func (s *session[T]) awaitReplies() {
	for s.requests.flush(); s.awaitsReply(); {
		select {
		case <-s.drained:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *session[T]) awaitsReply() bool {
	s.state.Lock()
	defer s.state.Unlock()
	return slices.ContainsFunc(s.pending, func(ex *exchange[T]) bool { return !ex.deferred })
}

// next waits for the upstream to send, and returns the exchange that it
// answers. It returns nil when there is nothing more for the caller to do.
func (s *session[T]) next(replies *recorder) *exchange[T] {
	idle := !replies.failed() // or else the close has marked the last reply's end, and the client needs it
	_, err := replies.Peek(1)
	s.state.Lock()
	if len(s.pending) > 0 && err == nil {
		defer s.state.Unlock()
		return s.pending[0]
	}
	if len(s.pending) == 0 && s.held && idle {
		// An idle close must not cut a held request short: forwarding it will dial again.
		defer s.state.Unlock()
		_ = s.upstream.Close()
		s.upstream = nil
		return nil
	}
	explained := s.opaque
	s.state.Unlock()
	if err == nil && !explained {
		s.note("the upstream sent bytes that answer no request; passed on as they are")
	}
	s.endReplies(replies)
	return nil
}

// answered takes the oldest exchange off the queue.
func (s *session[T]) answered() {
	s.state.Lock()
	defer s.state.Unlock()
	switch len(s.pending) {
	case 0:
	case 1:
		s.pending[0], s.pending = nil, s.pending[:0]
	default:
		s.pending[0], s.pending = nil, s.pending[1:]
	}
	if s.quiet(0) {
		signal(s.drained)
	}
}

// quiet reports whether awaitReplies may be due to return once so many more are answered. The lock is held.
func (s *session[T]) quiet(more int) bool {
	return len(s.pending) <= more || s.pending[len(s.pending)-1].deferred
}

// endReplies copies what is left of the upstream's stream, and then its ending.
func (s *session[T]) endReplies(replies *recorder) {
	if !replies.failed() {
		s.state.Lock()
		s.opaque = true
		s.state.Unlock()
		s.failPending(journal.Done)
	}
	replies.copyRest()
	upstream := replies.src.(*socket)
	cause := journal.UpstreamClosed
	switch {
	case replies.writeErr != nil:
		cause = journal.ClientLeft
	case upstream.endingOf(replies.readErr) == rst:
		cause = journal.UpstreamReset
	}
	s.stopReplies(cause)
	if replies.writeErr == nil {
		s.front.endAs(upstream, replies.readErr)
	}
}

// stopReplies ends the exchanges that will now get no reply.
func (s *session[T]) stopReplies(cause journal.End) {
	s.state.Lock()
	s.over = true
	waiting := len(s.pending) > 0
	s.state.Unlock()
	if waiting {
		s.failPending(s.blameEnd(cause))
	}
}

func (s *session[T]) failPending(end journal.End) {
	s.state.Lock()
	defer s.state.Unlock()
	for _, ex := range s.pending {
		ex.record.Finish(end)
	}
	s.abandoned, s.pending = append(s.abandoned, s.pending...), nil
	signal(s.drained)
}

// endRequests copies what is left of the client's stream, and then its ending.
// why says what is wrong with it, if the stream has not simply ended.
func (s *session[T]) endRequests(why string) {
	r := s.requests
	if r.writeErr != nil {
		return // the reply may still be on its way
	}
	if len(r.bytes) > 0 || !r.failed() {
		if !s.connect(nil) {
			return
		}
		if !r.failed() {
			s.goOpaque(why)
		}
		r.copyRest()
	}
	if r.writeErr != nil || !errors.Is(r.readErr, io.EOF) {
		return
	}
	s.state.Lock()
	upstream, waiting := s.upstream, len(s.pending) > 0
	s.held = false
	s.state.Unlock()
	if upstream == nil {
		s.front.end(cut)
		return
	}
	if waiting {
		s.blameEnd(journal.ClientLeft) // if the upstream now gives up, this was why
	}
	outlet{s.conn, upstream}.closeWrite()
}

// goOpaque journals that the client's bytes now pass unseen by request faults.
func (s *session[T]) goOpaque(why string) {
	s.state.Lock()
	tunnel := s.tunnel
	s.opaque = true
	s.state.Unlock()
	if tunnel {
		return
	}
	s.note(why + "; passed on as it is, and request faults no longer apply to this connection")
	write := s.requests.write
	s.requests.write = func(data []byte) error {
		s.link.traffic.unparsed.Add(int64(len(data)))
		return write(data)
	}
}

func (s *session[T]) isOpaque() bool {
	s.state.Lock()
	defer s.state.Unlock()
	return s.opaque
}

// obstruct holds or stops the request as planned, and reports whether the connection goes on.
func (s *session[T]) obstruct(ex *exchange[T]) bool {
	s.requests.flush()
	end := obstruct(s.ctx, ex.plan, ex.record, s.watchClient)
	if end == "" {
		return true
	}
	if s.ctx.Err() != nil {
		end = s.blameEnd(end)
	}
	ex.record.Finish(end)
	s.awaitReplies()
	s.hangUp(end)
	return false
}

// hangUp closes the connection behind the replies that were already sent.
func (s *session[T]) hangUp(cause journal.End) {
	s.stopReplies(s.blameEnd(cause))
	if cause == journal.Reset {
		s.front.end(rst)
	} else {
		s.front.end(cut)
	}
}
