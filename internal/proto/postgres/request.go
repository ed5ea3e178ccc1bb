package postgres

import (
	"io"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// session relays one connection. A request is a Query, or the first Execute of a portal.
type session struct {
	*proto.Pipeline[request]
	messages   pgwire.Reader
	statements pgwire.Statements

	// The goroutine that reads replies owns the rest.
	replies        pgwire.Reader
	skipping       bool // after an error in the extended protocol, the server skips to the next Sync
	copying        bool // the oldest request is a COPY from the client
	losing         bool // a drop_reply has begun
	code           string
	authenticating bool // the server has taken the first message
	work           transaction
}

// request is a message that the server will answer. Only statements have a record.
type request struct {
	kind byte
	own  bool // the link sent it, and the client sees nothing of its reply

	statement *pgwire.Statement
	startup   []byte // the whole of a client's first message
	batch     sqlcalls.Batch
}

// swaps reports whether the server's error gives way to the fault's. That of a transaction
// that had already failed stands, unless the statement is one that it would not have refused.
func swaps(ex *exchange, code string) bool {
	return ex.Refusal != nil && (code != "25P02" || ex.Request.statement.RollsBack() || ex.Refusal.Fatal)
}

type exchange = proto.Pending[request]

// greet answers a client's requests for encryption, and reports whether TLS is to follow.
func greet(c *relay.Conn) (withTLS bool) {
	for range 2 {
		first := make([]byte, len(pgwire.TLSRequest))
		n, _ := io.ReadFull(c.Client, first) // the session meets the error again
		switch request := string(first[:n]); {
		case request == pgwire.TLSRequest && c.Route().EndsTLS:
			_ = c.Client.Send([]byte("S"))
			return true
		case request == pgwire.TLSRequest, request == pgwire.GSSRequest:
			_ = c.Client.Send([]byte("N"))
		default:
			c.Client.Unread(first[:n])
			return false
		}
	}
	return false
}

func serve(c *proto.Conn) {
	s := new(session)
	s.Pipeline = proto.NewPipeline(c, s)
	s.messages = pgwire.Reader{In: s.Requests.Reader, Starting: true}
	s.Serve(func(unanswered []*exchange) { s.work.abandon(unanswered, s.IsOpaque()) })
}

// FinishRequest implements proto.Framer.
func (s *session) FinishRequest() error { return s.messages.Finish() }

// ReadRequest implements proto.Framer.
func (s *session) ReadRequest() error {
	kind, err := s.messages.Next()
	if err != nil {
		return err
	}
	ex := &exchange{Request: request{kind: kind}}
	switch kind {
	case 'P', 'B', 'D', 'E', 'C', 'c', 'f':
		ex.Deferred = true
	case pgwire.Startup:
		return s.passStartup(ex)
	case 'Q', 'F', 'S':
	default:
		return s.Pass(nil)
	}
	if !pgwire.Wants(kind) {
		return s.Pass(ex)
	}
	body, err := s.messages.Body()
	if err != nil {
		return err
	}
	statement := s.statements.See(kind, body)
	if statement == nil {
		return s.Pass(ex)
	}
	ex.Request.statement, ex.Request.batch.Rest, ex.Tentative = statement, statement.Parts, true
	if statement.Parts == nil {
		ex.Request.batch.Rest = []string{statement.Shown}
	}
	err = s.Relay(ex, entryOf(statement, s.statements.Values), false)
	if ex.Refusal == nil {
		s.statements.Sent(statement)
	}
	return err
}

func entryOf(statement *pgwire.Statement, values uint32) journal.Entry {
	e := sqlcalls.Entry(statement.Texts[0], statement.Shown, statement.Parts)
	e.Others, e.Nested, e.BodySum = statement.Texts[1:], statement.HidesOthers(), values
	return e
}

// passStartup takes out channel_binding, which the link's URL may have for libpq. Drivers that do not know it send it to the server, which refuses it.
func (s *session) passStartup(ex *exchange) error {
	body, err := s.messages.Body()
	if err != nil {
		return err
	}
	ex.Request.startup = pgwire.StartupWithout(body, "channel_binding")
	s.Await(ex)
	s.Requests.Mode = proto.Dropping
	s.Requests.QueueMessage()
	s.Requests.Queue(ex.Request.startup)
	return nil
}

// retryOverTLS starts the session again when the server's first word is that it takes none in the clear. It reports whether it could.
func (s *session) retryOverTLS(startup []byte, code string, replies *proto.Recorder) bool {
	const notAuthorized, protocolViolation = "28000", "08P01" // as Postgres and PgBouncer say it
	if !s.Route().TLSOptional || replies.Source().IsTLS() || s.authenticating || code != notAuthorized && code != protocolViolation {
		return false
	}
	upstream, err := s.Connect()
	if err != nil {
		return false
	}
	if s.StartTLS(upstream) != nil || !s.SwitchUpstream(upstream, replies) {
		_ = upstream.Close()
		return false
	}
	_ = s.ToUpstream(startup) // its reader meets the error again
	return true
}

// Refuse implements proto.Framer, by the use of a portal that does not exist.
func (s *session) Refuse(ex *exchange) []byte {
	const missing = "faultproxy injected an error"
	ex.Request.batch.Rest = nil
	if ex.Request.statement.Commits() {
		s.Await(&exchange{Request: request{kind: 'Q', own: true}, Deferred: ex.Deferred})
		s.Requests.Queue(pgwire.Query("ROLLBACK"))
	}
	if ex.Request.kind == 'Q' {
		return pgwire.Query(`CLOSE "` + missing + `"`)
	}
	return pgwire.Execute(missing)
}
