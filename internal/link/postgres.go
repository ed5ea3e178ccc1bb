package link

import (
	"io"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/link/pgwire"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// pgSession relays Postgres. A request is a Query, or the first Execute of a
// portal. It never answers by itself: a failed statement is swapped for one that
// fails on the server, and then that error for ours. So the server's transaction
// is in the state that the client is told of.
type pgSession struct {
	*session[pgRequest]
	messages   pgwire.Reader
	statements pgwire.Statements

	// The goroutine that reads replies owns the rest.
	replies        pgwire.Reader
	skipping       bool // after an error in the extended protocol, the server skips to the next Sync
	copying        bool // the oldest request is a COPY from the client
	losing         bool // a drop_reply has begun
	code           string
	authenticating bool // the server has taken the first message
	work           pgTransaction
}

// pgRequest is a message that the server will answer. Only statements have a record.
type pgRequest struct {
	kind      byte
	refusal   *toxics.Answer
	rollsBack bool // so a failed transaction would not have refused it
	own       bool // the link sent it, and the client sees nothing of its reply

	startup       []byte   // the whole of a client's first message
	statements    []string // that the server was sent in it
	statementsRun int
}

// swaps reports whether the server's error gives way to the fault's. That of a transaction that had already failed stands.
func (r *pgRequest) swaps(code string) bool {
	return r.refusal != nil && (code != "25P02" || r.rollsBack || r.refusal.Fatal)
}

type pgExchange = exchange[pgRequest]

// greetPostgres answers a client's requests for encryption, and reports whether TLS is to follow.
func (c *conn) greetPostgres() (withTLS bool) {
	for range 2 {
		first := make([]byte, len(pgwire.TLSRequest))
		n, _ := io.ReadFull(c.front, first) // the session meets the error again
		switch request := string(first[:n]); {
		case request == pgwire.TLSRequest && c.route.endsTLS():
			_ = c.front.write([]byte("S"))
			return true
		case request == pgwire.TLSRequest, request == pgwire.GSSRequest:
			_ = c.front.write([]byte("N"))
		default:
			c.front.unread = first[:n]
			return false
		}
	}
	return false
}

func relayPostgres(c *conn, upstream *socket) {
	s := &pgSession{session: newSession[pgRequest](c, databaseBuffer)}
	s.messages = pgwire.Reader{In: s.requests.Reader, Starting: true}
	s.readReplies = func(replies *recorder) {
		s.replies.In = replies.Reader
		s.relayMessages(replies, s.relayReply)
		s.work.abandon(s.unanswered(), s.isOpaque())
	}
	s.attach(upstream)
	s.relayRequests(s.relayMessage, error.Error)
}

func (s *pgSession) relayMessage() error {
	kind, err := s.messages.Next()
	if err != nil {
		return err
	}
	ex := &pgExchange{request: pgRequest{kind: kind}}
	switch kind {
	case 'P', 'B', 'D', 'E', 'C', 'c', 'f':
		ex.deferred = true
	case pgwire.Startup:
		return s.passStartup(ex)
	case 'Q', 'F', 'S':
	default:
		return s.pass(nil)
	}
	if !pgwire.Wants(kind) {
		return s.pass(ex)
	}
	body, err := s.messages.Body()
	if err != nil {
		return err
	}
	statement := s.statements.See(kind, body)
	switch {
	case statement == nil:
	case !s.admit(ex, entryOf(statement), false):
		return errHungUp
	case ex.plan != nil && ex.plan.Fate == toxics.Answered:
		return s.refuse(ex, statement)
	default:
		s.statements.Sent(statement)
		ex.request.statements = statement.Parts
		if statement.Parts == nil {
			ex.request.statements = []string{statement.Shown}
		}
		ex.record.Update(markSent)
	}
	return s.pass(ex)
}

func entryOf(statement *pgwire.Statement) journal.Entry {
	e := journal.Entry{Method: journal.SQL, Target: statement.Shown, Others: statement.Texts[1:]}
	if statement.Texts[0] != statement.Shown {
		e.Exact = statement.Texts[0]
	}
	for _, part := range statement.Parts {
		e.Parts = append(e.Parts, journal.Part{Text: part, Effect: journal.DidNot})
	}
	return e
}

func markSent(e *journal.Entry) {
	e.Forwarded++
	if e.Parts == nil {
		e.Effect = journal.Pending
	}
	for i := range e.Parts {
		e.Parts[i].Effect = journal.Pending
	}
}

// passStartup takes out channel_binding, which the link's URL may have for libpq. Drivers that do not know it send it to the server, which refuses it.
func (s *pgSession) passStartup(ex *pgExchange) error {
	body, err := s.messages.Body()
	if err != nil {
		return err
	}
	ex.request.startup = pgwire.StartupWithout(body, "channel_binding")
	s.expect(ex)
	s.requests.mode = dropping
	s.requests.queueMessage()
	s.requests.queue(ex.request.startup)
	return nil
}

// retryOverTLS starts the session again when the server's first word is that it takes none in the clear. It reports whether it could.
func (s *pgSession) retryOverTLS(startup []byte, code string, replies *recorder) bool {
	const notAuthorized, protocolViolation = "28000", "08P01" // as Postgres and PgBouncer say it
	if !s.route.tlsOptional || replies.src.(*socket).tls != nil || s.authenticating || code != notAuthorized && code != protocolViolation {
		return false
	}
	upstream, err := s.connectSocket()
	if err != nil {
		return false
	}
	if s.startTLS(upstream) != nil || !s.adopt(upstream) {
		_ = upstream.Close()
		return false
	}
	s.state.Lock()
	s.upstream = upstream
	s.state.Unlock()
	replies.src, replies.readErr = upstream, nil
	_ = s.toUpstream(startup) // its reader meets the error again
	return true
}

func (s *pgSession) pass(ex *pgExchange) error {
	if ex != nil && !s.expect(ex) {
		return errHungUp
	}
	s.requests.mode = passing
	err := s.messages.Finish()
	if err == nil {
		s.requests.queueMessage()
	}
	return err
}

// refuse sends what is sure to fail in place of a statement: a use of a portal that does not exist.
func (s *pgSession) refuse(ex *pgExchange, statement *pgwire.Statement) error {
	const missing = "faultproxy injected an error"
	r := s.requests
	r.mode = dropping
	if err := s.messages.Finish(); err != nil {
		ex.record.Finish(s.blameEnd(journal.ClientLeft))
		return err
	}
	r.queueMessage()
	if statement.Commits() {
		s.expect(&pgExchange{request: pgRequest{kind: 'Q', own: true}, deferred: ex.deferred})
		r.queue(pgwire.Query("ROLLBACK"))
	}
	ex.request.refusal, ex.request.rollsBack = &ex.plan.Answer, statement.RollsBack()
	s.expect(ex)
	if ex.request.kind == 'Q' {
		r.queue(pgwire.Query(`CLOSE "` + missing + `"`))
	} else {
		r.queue(pgwire.Execute(missing))
	}
	return nil
}
