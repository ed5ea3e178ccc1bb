package link

import (
	"cmp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/link/pgwire"
)

// pgEnders holds, for each request of the extended protocol, the messages that end its reply.
var pgEnders = [256]string{'P': "1", 'B': "2", 'C': "3", 'D': "Tn", 'E': "CIs"}

func (s *pgSession) relayReply(replies *recorder) error {
	kind, err := s.replies.Next()
	if err != nil {
		return err
	}
	ex := s.current(replies)
	unasked := kind == 'A' || kind == 'S' || ex == nil
	if !unasked && !s.skipping && kind != 'G' && !s.losing && ex.losesReply() {
		s.losing = true
		hit(ex.record, ex.plan.Drop)
	}
	replacement, err := s.inspect(kind, ex, replies)
	if err != nil {
		return err
	}
	if replies.mode = passing; replacement != nil || s.losing || !unasked && ex.request.own && !s.skipping {
		replies.mode = dropping
	}
	if err := s.replies.Finish(); err != nil {
		return err
	}
	if replies.queueMessage(); !s.losing {
		replies.queue(replacement)
	}
	if unasked {
		return nil
	}
	return s.advance(kind, ex, replies)
}

// current returns the request that is being answered. The end of a COPY's data gets no answer of its own.
func (s *pgSession) current(replies *recorder) *pgExchange {
	ex := s.oldest()
	for ; ex != nil && endsCopy(ex); ex = s.oldest() {
		s.complete(replies, journal.Done)
	}
	return ex
}

func endsCopy(ex *pgExchange) bool { return ex.request.kind == 'c' || ex.request.kind == 'f' }

// inspect reads the messages that matter to the link, and returns another to send if one is to be swapped.
func (s *pgSession) inspect(kind byte, ex *pgExchange, replies *recorder) (replacement []byte, err error) {
	s.authenticating = s.authenticating || kind == 'R'
	secure := kind == 'R' && replies.src.(*socket).tls != nil
	if !secure && strings.IndexByte("ECIsZ", kind) < 0 {
		return nil, nil
	}
	body, err := s.replies.Body()
	if err == nil {
		s.followTransaction(kind, body, ex)
	}
	switch {
	case err != nil, kind != 'E' && !secure:
	case secure && strings.HasPrefix(body, "\x00\x00\x00\x0a"):
		// Binding SCRAM to the channel cannot work, since the client does not see the server's certificate.
		return pgwire.Message('R', strings.Replace(body, "SCRAM-SHA-256-PLUS\x00", "", 1)), nil
	case secure:
	case ex != nil && ex.request.swaps(pgwire.ErrorCode(body)) && !s.skipping:
		refusal, severity := ex.request.refusal, "ERROR"
		if refusal.Fatal {
			severity = "FATAL"
		}
		s.code = refusal.Code
		return pgwire.Error(severity, refusal.Code, refusal.Body), nil
	case ex != nil && ex.request.kind == pgwire.Startup && s.retryOverTLS(ex.request.startup, pgwire.ErrorCode(body), replies):
		return []byte{}, nil
	case ex == nil || ex.request.kind == pgwire.Startup:
		s.note("the server ended the session with SQLSTATE " + pgwire.ErrorCode(body))
	default:
		s.code = pgwire.ErrorCode(body)
		ex.record.Update(func(e *journal.Entry) { e.UpstreamCode = s.code }) // a fatal error is the last that is heard
	}
	return nil, err
}

func (s *pgSession) followTransaction(kind byte, body string, ex *pgExchange) {
	switch {
	case kind == 'E':
		s.work.fail(ex)
	case kind == 'Z':
		s.work.ready(body)
	case kind != 'R' && ex != nil: // the statement is complete, empty, or has given the rows that were asked for
		s.work.ran(ex, strings.TrimSuffix(body, "\x00"))
	}
}

// advance takes off the queue the requests that a message has finished with.
func (s *pgSession) advance(kind byte, ex *pgExchange, replies *recorder) error {
	enders := pgEnders[ex.request.kind]
	switch {
	case kind == 'G' && s.losing: // the client will never be asked for its data
		return errHungUp
	case kind == 'G':
		s.copying = true
	case kind == 'E' && ex.request.refusal != nil && ex.request.refusal.Fatal:
		s.finish(ex, replies)
		return errHungUp
	case kind == 'Z':
		for s.skipping && ex != nil && ex.request.kind != 'S' {
			s.finish(ex, replies)
			ex = s.oldest()
		}
		if s.skipping = false; ex != nil {
			s.finish(ex, replies)
		}
		if s.code = ""; s.losing {
			return errHungUp
		}
	case enders != "" && !s.skipping && (kind == 'E' || strings.IndexByte(enders, kind) >= 0):
		s.skipping = kind == 'E'
		// Outside a transaction it is the Sync that commits, so a lost reply waits for that.
		if s.finish(ex, replies); s.losing && !s.awaitsReply() {
			return errHungUp
		}
	}
	return nil
}

func (s *pgSession) finish(ex *pgExchange, replies *recorder) {
	settleRest(ex, journal.DidNot) // the server skipped them after an error
	code, end := cmp.Or(s.code, journal.OK), journal.Done
	if s.losing {
		end = journal.Cut
	}
	ex.record.Update(func(e *journal.Entry) {
		if e.Forwarded > 0 {
			e.UpstreamCode = code
		}
		if !s.losing {
			e.Code = code
		}
	})
	if s.complete(replies, end); s.copying {
		s.copying = false
		s.forgetCopySync(ex)
	}
}

// forgetCopySync drops the Sync that follows the Execute of a COPY, which the server ignores while it takes data.
func (s *pgSession) forgetCopySync(ex *pgExchange) {
	s.state.Lock()
	defer s.state.Unlock()
	ignored := slices.IndexFunc(s.pending, endsCopy)
	if ignored < 0 && ex.request.kind == 'E' && len(s.pending) > 0 && s.pending[0].request.kind == 'S' {
		ignored = 1
	}
	s.pending = s.pending[max(ignored, 0):]
	signal(s.drained)
}
