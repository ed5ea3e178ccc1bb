package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
)

// enders holds, for each request of the extended protocol, the messages that end its reply.
var enders = [256]string{'P': "1", 'B': "2", 'C': "3", 'D': "Tn", 'E': "CIs"}

// ReadReply implements proto.Framer. A reply is many messages, so it does not use Deliver.
func (s *session) ReadReply(replies *proto.Recorder) error {
	s.replies.In = replies.Reader
	kind, err := s.replies.Next()
	if err != nil {
		return err
	}
	ex := s.current(replies)
	unasked := kind == 'A' || kind == 'S' || ex == nil
	if !unasked && !s.skipping && kind != 'G' && !s.losing {
		s.losing = ex.DropsReply()
	}
	replacement, err := s.inspect(kind, ex, replies)
	if err != nil {
		return err
	}
	replies.Mode = proto.Passing
	if replacement != nil || s.losing || !unasked && ex.Request.own && !s.skipping {
		replies.Mode = proto.Dropping
	}
	if err := s.replies.Finish(); err != nil {
		return err
	}
	if kind == 'D' {
		s.replies.SkipRows() // they share its fate
	}
	replies.QueueMessage()
	if !s.losing {
		replies.Queue(replacement)
	}
	if unasked {
		return nil
	}
	return s.advance(kind, ex, replies)
}

// current returns the request that is being answered. The end of a COPY's data gets no answer of its own.
func (s *session) current(replies *proto.Recorder) *exchange {
	ex := s.Oldest()
	for ; ex != nil && endsCopy(ex); ex = s.Oldest() {
		s.Complete(replies, journal.Done)
	}
	return ex
}

func endsCopy(ex *exchange) bool { return ex.Request.kind == 'c' || ex.Request.kind == 'f' }

// inspect reads the messages that matter to the link, and returns another to send if one is to be swapped.
func (s *session) inspect(kind byte, ex *exchange, replies *proto.Recorder) (replacement []byte, err error) {
	s.authenticating = s.authenticating || kind == 'R'
	secure := kind == 'R' && replies.Source().IsTLS()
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
	case ex != nil && swaps(ex, pgwire.ErrorCode(body)) && !s.skipping:
		refusal, severity := ex.Refusal, "ERROR"
		if refusal.Fatal {
			severity = "FATAL"
		}
		s.code = refusal.Code
		return pgwire.Error(severity, refusal.Code, refusal.Body), nil
	case ex != nil && ex.Request.kind == pgwire.Startup && s.retryOverTLS(ex.Request.startup, pgwire.ErrorCode(body), replies):
		return []byte{}, nil
	case ex == nil || ex.Request.kind == pgwire.Startup:
		s.Note("the server ended the session with SQLSTATE " + pgwire.ErrorCode(body))
	default:
		s.code = pgwire.ErrorCode(body)
		ex.Record.Update(func(e *journal.Entry) { e.UpstreamCode = s.code }) // a fatal error is the last that is heard
	}
	return nil, err
}

func (s *session) followTransaction(kind byte, body string, ex *exchange) {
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
func (s *session) advance(kind byte, ex *exchange, replies *proto.Recorder) error {
	ends := enders[ex.Request.kind]
	switch {
	case kind == 'G' && s.losing: // the client will never be asked for its data
		return proto.ErrHungUp
	case kind == 'G':
		s.copying = true
	case kind == 'E' && ex.Refusal != nil && ex.Refusal.Fatal:
		s.finish(ex, replies)
		return proto.ErrHungUp
	case kind == 'Z':
		for s.skipping && ex != nil && ex.Request.kind != 'S' {
			s.finish(ex, replies)
			ex = s.Oldest()
		}
		s.skipping = false
		if ex != nil {
			s.finish(ex, replies)
		}
		s.code = ""
		if s.losing {
			return proto.ErrHungUp
		}
	case ends != "" && !s.skipping && (kind == 'E' || strings.IndexByte(ends, kind) >= 0):
		s.skipping = kind == 'E'
		// Outside a transaction it is the Sync that commits, so a lost reply waits for that.
		s.finish(ex, replies)
		if s.losing && !s.AwaitsReply() {
			return proto.ErrHungUp
		}
	}
	return nil
}

func (s *session) finish(ex *exchange, replies *proto.Recorder) {
	ex.Request.batch.SettleRest(ex.Record, journal.DidNot) // the server skipped them after an error
	end := journal.Done
	if s.losing {
		end = journal.Cut
		ex.LoseReply()
	}
	ex.Replied(proto.Outcome{Code: cmp.Or(s.code, journal.OK)})
	s.Complete(replies, end)
	if s.copying {
		s.copying = false
		s.forgetCopySync(ex)
	}
}

// forgetCopySync drops the Sync that follows the Execute of a COPY, which the server ignores while it takes data.
func (s *session) forgetCopySync(ex *exchange) {
	s.ForgetOldest(func(pending []*exchange) int {
		ignored := slices.IndexFunc(pending, endsCopy)
		if ignored < 0 && ex.Request.kind == 'E' && len(pending) > 0 && pending[0].Request.kind == 'S' {
			return 1
		}
		return max(ignored, 0)
	})
}
