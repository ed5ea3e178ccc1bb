package redis

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/redis/resp"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// session relays one connection.
type session struct {
	*proto.Pipeline[request]
	commands resp.Reader
	current  *exchange // the command that is being read
	inMulti  bool

	// The goroutine that reads replies owns the rest.
	replies    resp.Reader
	subscribed subscriptions
	pushes     bool // RESP3 marks events, so no list is taken for one
	work       transaction
}

// subscriptions counts those that the server has confirmed.
type subscriptions struct{ channels, patterns, shards int64 }

// note takes in a confirmation, and returns how many of its sort are left.
func (s *subscriptions) note(reply resp.Reply) int64 {
	switch reply.Event {
	case "subscribe", "unsubscribe":
		s.channels = reply.Subscriptions - s.patterns
		return s.channels
	case "psubscribe", "punsubscribe":
		s.patterns = reply.Subscriptions - s.channels
		return s.patterns
	case "ssubscribe", "sunsubscribe":
		s.shards = reply.Subscriptions
	}
	return s.shards
}

type request struct {
	name          string
	subscribes    bool  // or unsubscribes
	confirmations int64 // that it is still owed; with no channel named, they come until none is left
	listsServers  bool
	conditional   bool
}

type exchange = proto.Pending[request]

func serve(c *proto.Conn) {
	s := new(session)
	s.Pipeline = proto.NewPipeline(c, s)
	s.commands.In = s.Requests.Reader
	s.Serve(func(unanswered []*exchange) { s.work.abandon(unanswered, s.IsOpaque()) })
}

// FinishRequest implements proto.Framer.
func (s *session) FinishRequest() error {
	err := s.commands.Finish()
	if sum := s.commands.Sum(); sum != 0 {
		s.current.Record.Update(func(e *journal.Entry) { e.BodySum = sum })
	}
	return err
}

// ReadRequest implements proto.Framer.
func (s *session) ReadRequest() error {
	command, err := s.commands.Command()
	switch {
	case err != nil:
		return err
	case command.Unpaired:
		return errors.New("after " + command.Name + ", replies do not pair with commands")
	case command.Name == "":
		return s.Pass(nil)
	}
	ex := &exchange{Request: request{name: command.Name, listsServers: command.ListsServers, conditional: command.Conditional}}
	if strings.HasSuffix(command.Name, "SUBSCRIBE") {
		ex.Request.subscribes, ex.Request.confirmations = true, command.Args
	}
	s.current = ex
	entry := journal.Entry{Method: command.Name, Exact: command.MaybeKey}
	if len(command.Keys) > 0 {
		entry.Target, entry.Others = readable(command.Keys[0]), command.Keys[1:]
		if entry.Target != command.Keys[0] {
			entry.Exact = command.Keys[0]
		}
	}
	if err := s.Relay(ex, entry, !s.inMulti && !ex.Request.subscribes && command.Name != "MULTI"); err != nil {
		return err
	}
	switch refused := ex.Refusal != nil; {
	case command.Name == "EXEC":
		s.inMulti = false
	case !refused && (command.Name == "MULTI" || command.Name == "DISCARD" || command.Name == "RESET"):
		s.inMulti = command.Name == "MULTI"
	}
	return nil
}

// readable escapes a key that would break a line of the journal, or steer a terminal.
func readable(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return (r < ' ' || r > '~') && (r == utf8.RuneError || !strconv.IsPrint(r)) }) {
		return key
	}
	quoted := strconv.Quote(key)
	return quoted[1 : len(quoted)-1]
}

// Refuse implements proto.Framer, by a command that does not exist. For EXEC it ends the transaction, as the server would.
func (s *session) Refuse(ex *exchange) []byte {
	if ex.Request.name != "EXEC" || !s.inMulti {
		return []byte("*1\r\n$10\r\nFAULTPROXY\r\n")
	}
	ex.Refusal = &toxics.Answer{Code: "EXECABORT", Body: "Transaction discarded because of: " + ex.Refusal.Code + " " + ex.Refusal.Body}
	return []byte("*1\r\n$7\r\nDISCARD\r\n")
}

func errorReply(refusal *toxics.Answer) []byte {
	return []byte("-" + refusal.Code + " " + refusal.Body + "\r\n")
}

// answers reports whether a reply is to ex, and is not a message or a further confirmation.
func (s *session) answers(reply resp.Reply, ex *exchange) bool {
	asked := ex != nil && ex.Request.subscribes && ex.Refusal == nil
	confirms := asked && strings.EqualFold(reply.Event, ex.Request.name)
	if !confirms && !reply.Push && (reply.Event == "" || s.pushes || s.subscribed == subscriptions{}) {
		return ex != nil
	}
	if !strings.HasSuffix(reply.Event, "subscribe") {
		return false
	}
	s.pushes = reply.Push
	left := s.subscribed.note(reply)
	if confirms && ex.Request.confirmations > 0 {
		ex.Request.confirmations--
		left = ex.Request.confirmations
	}
	return confirms && left == 0
}

// ReadReply implements proto.Framer.
func (s *session) ReadReply(replies *proto.Recorder) error {
	s.replies.In = replies.Reader
	ex := s.Oldest()
	execs := ex != nil && ex.Request.name == "EXEC" && len(s.work.queued) > 0
	read := s.replies.Reply
	if execs {
		read = s.replies.ReplyToExec
	}
	reply, err := read()
	if err != nil {
		return err
	}
	if !s.answers(reply, ex) {
		return s.PassReply(replies, s.replies.Finish)
	}
	if ex.Request.name == "RESET" && ex.Refusal == nil {
		s.subscribed = subscriptions{}
	}
	return s.Deliver(replies, ex, cmp.Or(reply.Error, journal.OK), func() (err error) {
		if execs {
			err = s.replies.Results(s.work.ran)
		} else {
			err = s.replies.Finish()
		}
		if err == nil {
			s.noteEffect(ex, reply)
		}
		return err
	}, errorReply)
}

// noteEffect journals what the reply's code does not tell.
func (s *session) noteEffect(ex *exchange, reply resp.Reply) {
	switch request := &ex.Request; {
	case reply.Queued && ex.Refusal == nil:
		s.work.queue(ex)
	case request.name == "EXEC", (request.name == "DISCARD" || request.name == "RESET") && reply.Error == "":
		s.work.end(journal.DidNot) // whatever has no result
		if reply.Null {
			setEffect(ex.Record, journal.DidNot) // a key that it watched has changed
		}
	case request.conditional && reply.Null:
		setEffect(ex.Record, journal.DidNot)
	case reply.Error == "MOVED", reply.Error == "ASK", request.listsServers && reply.Error == "":
		ex.Record.Update(func(e *journal.Entry) { e.NamesUpstream = e.To == "" }) // a captured client is captured there too
	case ex.Refusal == nil && effectOf(request.name, reply.Error) == journal.Unknown:
		setEffect(ex.Record, journal.Unknown)
	}
}
