package mysql

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// session relays one connection from its login on. A request is a query, or the run of a prepared statement.
type session struct {
	*proto.Pipeline[request]
	commands     mysqlwire.Reader
	agreed       mysqlwire.Capabilities
	lastPrepared *statement

	// shift is how far the server's packet numbers are ahead of the client's during the login, if only one of them has TLS.
	shift       atomic.Uint32
	sendingFile atomic.Bool
	plainQuotes atomic.Bool // a backslash escapes nothing

	mu       sync.Mutex
	prepared map[uint32]*statement

	// The goroutine that reads replies owns the rest.
	results mysqlwire.Results
	work    transaction
	losing  bool // a drop_reply has begun
}

// request is a command that the server will answer. Only statements have a record.
type request struct {
	command    byte
	own        bool // the link sent it, and the client sees nothing of its reply
	statement  *statement
	id         uint32 // of the prepared one
	lastPacket byte
	batch      sqlcalls.Batch
}

type exchange = proto.Pending[request]

type statement struct {
	text, shown string
	parts       []string // nil unless it has several
}

var (
	sumSeed        = maphash.MakeSeed()
	errReplication = errors.New("the client has begun to replicate")
)

func serveSession(c *proto.Conn, login []byte, agreed mysqlwire.Capabilities, shift byte) {
	s := &session{agreed: agreed, prepared: map[uint32]*statement{}}
	s.Pipeline = proto.NewPipeline(c, s)
	s.commands.In, s.results.Agreed = s.Requests.Reader, agreed
	s.shift.Store(uint32(shift))
	s.Await(&exchange{Request: request{command: mysqlwire.ChangeUser}}) // which is answered as a login is
	s.Requests.Queue(login)
	s.Serve(func(unanswered []*exchange) { s.work.abandon(unanswered, s.IsOpaque()) })
}

// FinishRequest implements proto.Framer.
func (s *session) FinishRequest() error { return s.commands.Finish() }

// ReadRequest implements proto.Framer.
func (s *session) ReadRequest() error {
	if err := s.commands.Next(); err != nil {
		return err
	}
	// A command's packets count from 0. Others go on with the last: in authentication, or with a file, which an empty one ends.
	if s.commands.Number != 0 || s.sendingFile.Load() {
		s.Requests.Parsed()[mysqlwire.HeaderSize-1] += byte(s.shift.Load())
		if s.commands.Size == 0 {
			s.sendingFile.Store(false)
		}
		return s.Pass(nil)
	}
	body, err := s.commands.Body()
	if err != nil {
		return err
	} else if body == "" {
		return mysqlwire.ErrSyntax
	}
	ex := &exchange{Request: request{command: body[0]}}
	id, values := mysqlwire.StatementID(body)
	switch body[0] {
	case mysqlwire.Query:
		return s.relayStatement(ex, s.read(mysqlwire.QueryText(body, s.agreed)), "")
	case mysqlwire.Execute, mysqlwire.BulkExecute:
		ex.Request.id = id
		if known := s.lookUp(id); known != nil {
			return s.relayStatement(ex, known, values)
		}
	case mysqlwire.Prepare:
		s.lastPrepared = s.read(body[1:])
		ex.Request.statement = s.lastPrepared
	case mysqlwire.CloseStatement:
		s.withPrepared(func() { delete(s.prepared, id) })
		return s.Pass(nil)
	case mysqlwire.Quit, mysqlwire.SendLongData:
		return s.Pass(nil)
	case mysqlwire.BinlogDump, mysqlwire.BinlogDumpGTID, mysqlwire.Clone:
		return errReplication
	}
	return s.Pass(ex)
}

func (s *session) read(text string) *statement {
	syntax := mysqlwire.Syntax{NoBackslashEscapes: s.plainQuotes.Load()}
	return &statement{text, syntax.Scrub(text), syntax.Split(text)}
}

func (s *session) withPrepared(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *session) lookUp(id uint32) (known *statement) {
	if id == mysqlwire.LastPrepared {
		return s.lastPrepared
	}
	s.withPrepared(func() { known = s.prepared[id] })
	return known
}

func (s *session) relayStatement(ex *exchange, sent *statement, values string) error {
	ex.Request.statement, ex.Request.batch.Rest, ex.Tentative = sent, sent.parts, true
	if sent.parts == nil {
		ex.Request.batch.Rest = []string{sent.shown}
	}
	entry := sqlcalls.Entry(sent.text, sent.shown, sent.parts)
	entry.Nested = slices.ContainsFunc(ex.Request.batch.Rest, hidesOthers)
	entry.BodySum = uint32(maphash.String(sumSeed, sent.text) ^ maphash.String(sumSeed, values))
	return s.Relay(ex, entry, false)
}

// Refuse implements proto.Framer. An error leaves a session as it was, or else rolls it back, and so does what the server is sent.
func (s *session) Refuse(ex *exchange) []byte {
	r := &ex.Request
	commits := kindOf(r.batch.Rest[0]) == commit
	r.batch.Rest, r.lastPacket = nil, s.commands.Number
	if r.command != mysqlwire.Query { // or else the values that were sent ahead would join those of its next run
		s.Await(&exchange{Request: request{command: mysqlwire.ResetStatement, own: true}})
		s.Requests.Queue(mysqlwire.Packet(0, string(binary.LittleEndian.AppendUint32([]byte{mysqlwire.ResetStatement}, r.id))))
	}
	if !commits && !serverErrors[numberOf(ex.Refusal)].rollsBack {
		r.command = mysqlwire.Ping
		return mysqlwire.Packet(0, string(rune(mysqlwire.Ping)))
	}
	r.command = mysqlwire.Query
	return mysqlwire.Packet(0, mysqlwire.NewQuery("ROLLBACK AND NO CHAIN NO RELEASE", s.agreed))
}
