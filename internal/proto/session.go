package proto

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Pending is one request and its reply, in a protocol that answers in order. T is what the protocol keeps of the request.
type Pending[T any] struct {
	Exchange
	Request T
	// Deferred marks a request whose reply may wait for a later one.
	Deferred bool
	// Refusal is the error that a pipeline's client is to get for it, if a fault has refused it.
	Refusal *toxics.Answer

	repliesOwed int // to a duplicate
}

// ErrHungUp is how a protocol says that the link closes the connection.
var ErrHungUp = errors.New("the link closed the connection")

// Session is the state that a protocol's two goroutines share: one reads
// requests and may answer them itself, and the other reads the upstream's replies.
type Session[T any] struct {
	*Conn
	Requests *Recorder
	// readReplies relays replies until the upstream ends or Next tells it to stop.
	readReplies func(replies *Recorder)
	drained     chan struct{}
	// RequestsEnded is closed once the client will send no more.
	RequestsEnded chan struct{}

	state     sync.Mutex
	upstream  *relay.Socket // nil if it could not be reached, or went away while a request was held
	pending   []*Pending[T] // forwarded, oldest first
	abandoned []*Pending[T] // forwarded, and ended with no reply
	held      bool          // a fault holds a request
	opaque    bool          // messages can no longer be told apart
	tunnel    bool          // and that is by the peers' agreement
	over      bool          // no more replies will come
}

// NewSession returns a session that reads so many bytes at a time.
func NewSession[T any](c *Conn, buffer int) *Session[T] {
	return &Session[T]{Conn: c, Requests: newRecorder(c.Client, buffer, nil), drained: make(chan struct{}, 1), RequestsEnded: make(chan struct{})}
}

// Start has readReplies run on a goroutine of its own, for the upstream and for any that takes its place.
func (s *Session[T]) Start(readReplies func(replies *Recorder)) {
	s.readReplies = readReplies
	s.Requests.write = s.ToUpstream
	if s.Upstream != nil {
		s.attach(s.Upstream)
	}
}

// Pause implements Request. An upstream that closes meanwhile is dialled again by Expect.
func (s *Session[T]) Pause() {
	s.state.Lock()
	s.held = true
	s.state.Unlock()
	s.Requests.Flush()
}

// ClientLeft implements Request.
func (s *Session[T]) ClientLeft() <-chan struct{} { return s.WatchClient() }

// AbortAfterReplies ends a request by closing the connection, once those before it have their replies.
func (s *Session[T]) AbortAfterReplies(x *Exchange, end journal.End) error {
	if s.Context().Err() != nil {
		end = s.BlameEnd(end)
	}
	x.Record.Finish(end)
	s.AwaitReplies()
	s.HangUp(end)
	return ErrHungUp
}

// Tunnel notes that the peers have agreed to leave the protocol.
func (s *Session[T]) Tunnel() {
	s.state.Lock()
	defer s.state.Unlock()
	s.tunnel = true
}

func (s *Session[T]) signalDrained() {
	select {
	case s.drained <- struct{}{}:
	default:
	}
}

// RelayRequests calls relayOne until the client's stream ends, or can no longer be parsed.
func (s *Session[T]) RelayRequests(relayOne func() error, explain func(error) string) {
	defer close(s.RequestsEnded)
	for {
		switch err := relayOne(); {
		case errors.Is(err, ErrHungUp):
			s.HalfDone() // the close that is queued is lost if the client has gone
			return
		case err != nil:
			s.endRequests(explain(err))
			return
		case s.Requests.WriteErr != nil:
			return // the reply may still be on its way
		}
	}
}

// attach makes upstream the socket that requests go to.
func (s *Session[T]) attach(upstream *relay.Socket) {
	s.state.Lock()
	s.upstream = upstream
	s.state.Unlock()
	s.Spawn(func() { s.readReplies(newRecorder(upstream, s.Requests.Size(), s.Client.Send)) })
}

// ToUpstream sends bytes past the recorder.
func (s *Session[T]) ToUpstream(data []byte) error {
	s.state.Lock()
	upstream := s.upstream
	s.state.Unlock()
	if upstream == nil {
		return relay.ErrStopped
	}
	return s.Send(upstream, data)
}

// Expect makes sure of an upstream to send to, and expects a reply to ex if
// that is not nil. It reports whether there is one.
func (s *Session[T]) Expect(ex *Pending[T]) bool {
	s.state.Lock()
	gone, over := s.upstream == nil, s.over
	s.held = false
	if ex != nil && !over {
		s.pending = append(s.pending, ex)
	}
	s.state.Unlock()
	if ex != nil && over {
		ex.Record.Finish(journal.UpstreamClosed)
	}
	if !gone {
		return true
	}
	upstream := s.Dial()
	if upstream == nil || !s.SecureUpstream(upstream) {
		s.failPending(s.BlameEnd(journal.Unreachable))
		return false
	}
	s.attach(upstream)
	return true
}

// AwaitReplies returns once every forwarded request that can be answered has been.
func (s *Session[T]) AwaitReplies() {
	for s.Requests.Flush(); s.AwaitsReply(); {
		select {
		case <-s.drained:
		case <-s.Context().Done():
			return
		}
	}
}

// AwaitsReply reports whether a reply is due with nothing more sent.
func (s *Session[T]) AwaitsReply() bool {
	s.state.Lock()
	defer s.state.Unlock()
	return slices.ContainsFunc(s.pending, func(ex *Pending[T]) bool { return !ex.Deferred })
}

// Next waits for the upstream to send, and returns the exchange that it
// answers. It returns nil when there is nothing more for the caller to do.
func (s *Session[T]) Next(replies *Recorder) *Pending[T] {
	idle := !replies.Failed() // or else the close has marked the last reply's end, and the client needs it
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
		s.Note("the upstream sent bytes that answer no request; passed on as they are")
	}
	s.EndReplies(replies)
	return nil
}

// Answered takes the oldest exchange off the queue.
func (s *Session[T]) Answered() {
	s.state.Lock()
	defer s.state.Unlock()
	switch len(s.pending) {
	case 0:
	case 1:
		s.pending[0], s.pending = nil, s.pending[:0]
	default:
		s.pending[0], s.pending = nil, s.pending[1:]
	}
	if s.mayOweNothing(0) {
		s.signalDrained()
	}
}

// mayOweNothing reports whether no reply may be due once so many more requests are answered.
// The goroutine that reads requests waits for that in AwaitReplies. The lock is held.
func (s *Session[T]) mayOweNothing(more int) bool {
	return len(s.pending) <= more || s.pending[len(s.pending)-1].Deferred
}

// LeaveProtocol ends the exchanges that are open, and lets the client's bytes pass unread.
func (s *Session[T]) LeaveProtocol() {
	s.state.Lock()
	s.opaque = true
	s.state.Unlock()
	s.failPending(journal.Done)
}

// EndReplies copies what is left of the upstream's stream, and then its ending.
func (s *Session[T]) EndReplies(replies *Recorder) {
	if !replies.Failed() {
		s.LeaveProtocol()
	}
	replies.copyRest()
	upstream := replies.Source()
	cause := journal.UpstreamClosed
	switch {
	case replies.WriteErr != nil:
		cause = journal.ClientLeft
	case upstream.EndingOf(replies.readErr) == relay.RST:
		cause = journal.UpstreamReset
	}
	s.stopReplies(cause)
	if replies.WriteErr == nil {
		s.Client.EndAs(upstream, replies.readErr)
	}
}

// stopReplies ends the exchanges that will now get no reply.
func (s *Session[T]) stopReplies(cause journal.End) {
	s.state.Lock()
	s.over = true
	waiting := len(s.pending) > 0
	s.state.Unlock()
	if waiting {
		s.failPending(s.BlameEnd(cause))
	}
}

func (s *Session[T]) failPending(end journal.End) {
	s.state.Lock()
	defer s.state.Unlock()
	for _, ex := range s.pending {
		ex.Record.Finish(end)
	}
	s.abandoned, s.pending = append(s.abandoned, s.pending...), nil
	s.signalDrained()
}

// endRequests copies what is left of the client's stream, and then its ending.
// why says what is wrong with it, if the stream has not simply ended.
func (s *Session[T]) endRequests(why string) {
	r := s.Requests
	if r.WriteErr != nil {
		return // the reply may still be on its way
	}
	if len(r.bytes) > 0 || !r.Failed() {
		if !s.Expect(nil) {
			return
		}
		if !r.Failed() {
			s.goOpaque(why)
		}
		r.copyRest()
	}
	if r.WriteErr != nil || !errors.Is(r.readErr, io.EOF) {
		return
	}
	s.state.Lock()
	upstream, waiting := s.upstream, len(s.pending) > 0
	s.held = false
	s.state.Unlock()
	if upstream == nil {
		s.Client.End(relay.Cut)
		return
	}
	if waiting {
		s.BlameEnd(journal.ClientLeft) // if the upstream now gives up, this was why
	}
	s.CloseWrite(upstream)
}

// goOpaque journals that the client's bytes now pass unseen by request faults.
func (s *Session[T]) goOpaque(why string) {
	s.state.Lock()
	tunnel := s.tunnel
	s.opaque = true
	s.state.Unlock()
	if tunnel {
		return
	}
	s.Note(why + "; passed on as it is, and request faults no longer apply to this connection")
	write := s.Requests.write
	s.Requests.write = func(data []byte) error {
		s.Link.Unparsed.Add(int64(len(data)))
		return write(data)
	}
}

// IsOpaque reports that messages can no longer be told apart.
func (s *Session[T]) IsOpaque() bool {
	s.state.Lock()
	defer s.state.Unlock()
	return s.opaque
}

// HangUp closes the connection behind the replies that were already sent.
func (s *Session[T]) HangUp(cause journal.End) {
	s.stopReplies(s.BlameEnd(cause))
	if cause == journal.Reset {
		s.Client.End(relay.RSTOnceSent)
	} else {
		s.Client.End(relay.Cut)
	}
}
