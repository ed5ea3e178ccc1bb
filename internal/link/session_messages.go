package link

import (
	"errors"
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// This file is what the databases' sessions share. Their servers may speak
// unasked, and a session has state, so a lost upstream is never dialled again.

// admit journals a request, holds or stops it as the faults decide, and reports whether the connection goes on.
func (s *session[T]) admit(ex *exchange[T], entry journal.Entry, unrepeatable bool) bool {
	ex.record = s.beginRequest(entry)
	if faults := s.link.faultsOnRequests(); len(faults) > 0 {
		call := toxics.CallOf(&entry)
		call.Unrepeatable = unrepeatable
		ex.plan = toxics.Decide(faults, call)
	}
	return ex.plan == nil || s.obstruct(ex)
}

// expect queues a request for its reply. Once no more replies will be read it reports
// false, and the request must not go out: nobody would learn what came of it.
func (s *session[T]) expect(ex *exchange[T]) bool {
	s.state.Lock()
	defer s.state.Unlock()
	if !s.over {
		s.pending = append(s.pending, ex)
		return true
	}
	ex.record.Update(func(e *journal.Entry) {
		e.Forwarded, e.Effect = 0, ""
		for i := range e.Parts {
			e.Parts[i].Effect = journal.DidNot
		}
	})
	ex.record.Finish(journal.UpstreamClosed)
	return false
}

// unanswered returns the requests that the server may have had, and whose replies were never read.
func (s *session[T]) unanswered() []*exchange[T] {
	s.state.Lock()
	defer s.state.Unlock()
	return slices.Clone(s.abandoned)
}

// relayMessages calls relayOne until the upstream's stream ends, or can no longer be parsed.
func (s *session[T]) relayMessages(replies *recorder, relayOne func(*recorder) error) {
	for {
		if _, err := replies.Peek(1); err != nil || s.isOpaque() && s.oldest() == nil {
			break
		}
		err := relayOne(replies)
		if errors.Is(err, errHungUp) {
			replies.flush()
			s.hangUp(journal.Cut)
			return
		} else if err != nil {
			if !replies.failed() {
				s.note("the upstream's bytes are " + err.Error() + "; passed on as they are")
			}
			if replies.mode == dropping {
				replies.release(len(replies.bytes) - replies.queued)
			}
			break
		}
	}
	s.endReplies(replies)
}

func (s *session[T]) oldest() *exchange[T] {
	s.state.Lock()
	defer s.state.Unlock()
	if len(s.pending) == 0 {
		return nil
	}
	return s.pending[0]
}

// complete ends the oldest exchange. Its reply goes out first if a hang-up may be waiting for it.
func (s *session[T]) complete(replies *recorder, end journal.End) {
	if ex := s.oldest(); ex != nil {
		ex.record.Finish(end)
	}
	s.state.Lock()
	last := s.quiet(1)
	s.state.Unlock()
	if last {
		replies.flush()
	}
	s.answered()
}
