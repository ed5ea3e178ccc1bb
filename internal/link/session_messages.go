package link

import (
	"errors"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// This file is what the databases' sessions share. Their servers may speak
// unasked, and a session has state, so a lost upstream is never dialled again.

// admit journals a request, holds or stops it as the faults decide, and reports whether the connection goes on.
func (s *session[T]) admit(ex *exchange[T], call *toxics.Call) bool {
	ex.record = s.beginRequest(journal.Entry{Method: call.Method, Target: call.Target})
	ex.plan = toxics.Decide(s.link.faultsOnRequests(), call)
	return ex.plan == nil || s.obstruct(ex)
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
