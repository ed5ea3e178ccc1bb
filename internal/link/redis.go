package link

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/link/resp"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// redisSession relays Redis. It never answers by itself: a refused command is
// swapped for one that the server refuses, and then that error for ours. So
// replies stay in order, and a transaction fails on the server as it would have.
type redisSession struct {
	*session[redisRequest]
	commands resp.Reader
	inMulti  bool

	// The goroutine that reads replies owns the rest.
	replies    resp.Reader
	subscribed subscriptions
	pushes     bool // RESP3 marks events, so no list is taken for one
	work       redisTransaction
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

type redisRequest struct {
	name          string
	subscribes    bool  // or unsubscribes
	confirmations int64 // that it is still owed; with no channel named, they come until none is left
	refusal       *toxics.Answer
	copies        int // replies still to come for a duplicate
	listsServers  bool
}

type redisExchange = exchange[redisRequest]

func relayRedis(c *conn, upstream *socket) {
	s := &redisSession{session: newSession[redisRequest](c, databaseBuffer)}
	s.commands.In = s.requests.Reader
	s.readReplies = func(replies *recorder) {
		s.replies.In = replies.Reader
		s.relayMessages(replies, s.relayReply)
		s.work.abandon(s.unanswered(), s.isOpaque())
	}
	s.attach(upstream)
	s.relayRequests(s.relayCommand, error.Error)
}

func (s *redisSession) relayCommand() error {
	r := s.requests
	command, err := s.commands.Command()
	switch {
	case err != nil:
		return err
	case command.Unpaired:
		return errors.New("after " + command.Name + ", replies do not pair with commands")
	case command.Name == "":
		r.queueMessage()
		return nil
	}
	ex := &redisExchange{request: redisRequest{name: command.Name, listsServers: command.ListsServers}}
	if strings.HasSuffix(command.Name, "SUBSCRIBE") {
		ex.request.subscribes, ex.request.confirmations = true, command.Args
	}
	entry := journal.Entry{Method: command.Name, Exact: command.MaybeKey}
	if len(command.Keys) > 0 {
		entry.Target, entry.Others = readable(command.Keys[0]), command.Keys[1:]
		if entry.Target != command.Keys[0] {
			entry.Exact = command.Keys[0]
		}
	}
	if !s.admit(ex, entry, s.inMulti || ex.request.subscribes || command.Name == "MULTI") {
		return errHungUp
	}
	if err := s.forward(ex); err != nil {
		return err
	}
	switch refused := ex.request.refusal != nil; {
	case command.Name == "EXEC":
		s.inMulti = false
	case !refused && (command.Name == "MULTI" || command.Name == "DISCARD" || command.Name == "RESET"):
		s.inMulti = command.Name == "MULTI"
	}
	return nil
}

// readable escapes a key that would break a line of the journal, or steer a terminal.
func readable(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return key
	}
	quoted := strconv.Quote(key)
	return quoted[1 : len(quoted)-1]
}

func (s *redisSession) forward(ex *redisExchange) error {
	r := s.requests
	var extra []byte
	switch plan := ex.plan; {
	case plan != nil && plan.Fate == toxics.Answered:
		r.mode, ex.request.refusal, extra = dropping, &plan.Answer, []byte("*1\r\n$10\r\nFAULTPROXY\r\n")
		if ex.request.name == "EXEC" && s.inMulti {
			extra = []byte("*1\r\n$7\r\nDISCARD\r\n")
			plan.Answer = toxics.Answer{Code: "EXECABORT", Body: "Transaction discarded because of: " + plan.Answer.Code + " " + plan.Answer.Body}
		}
		s.expect(ex)
	case plan != nil && plan.Repeat != nil:
		return s.forwardTwice(ex)
	case !s.startPassing(ex, 1):
		return errHungUp
	}
	err := s.commands.Finish()
	if err == nil {
		r.queueMessage()
		r.queue(extra)
	}
	return err
}

// startPassing reports whether the server is still there to answer. If not, the command is dropped.
func (s *redisSession) startPassing(ex *redisExchange, times int) bool {
	s.requests.mode, ex.request.copies = passing, times-1
	ex.record.Update(func(e *journal.Entry) { e.Forwarded = times })
	if !s.expect(ex) {
		s.requests.mode = dropping
	}
	return s.requests.mode == passing
}

// forwardTwice sends a command just once if it is too large to hold, or never ends.
func (s *redisSession) forwardTwice(ex *redisExchange) error {
	r := s.requests
	r.holdBody()
	room := s.allowance(s.ctx, ex.record)
	defer room.release()
	r.check = func(held []byte) error {
		if !room.growUnknown(int64(len(held))) {
			s.startPassing(ex, 1)
		}
		return nil
	}
	err := s.commands.Finish()
	r.check = nil
	var again []byte
	switch {
	case r.mode != holding:
	case err != nil:
		s.startPassing(ex, 1)
	default:
		if s.startPassing(ex, 2) {
			hit(ex.record, ex.plan.Repeat)
			again = bytes.Clone(r.parsed())
		}
	}
	if err == nil {
		r.queueMessage()
		r.queue(again)
	}
	return err
}

// answers reports whether a reply is to ex, and is not a message or a further confirmation.
func (s *redisSession) answers(reply resp.Reply, ex *redisExchange) bool {
	asked := ex != nil && ex.request.subscribes && ex.request.refusal == nil
	confirms := asked && strings.EqualFold(reply.Event, ex.request.name)
	if !confirms && !reply.Push && (reply.Event == "" || s.pushes || s.subscribed == subscriptions{}) {
		return ex != nil
	}
	if !strings.HasSuffix(reply.Event, "subscribe") {
		return false
	}
	s.pushes = reply.Push
	left := s.subscribed.note(reply)
	if confirms && ex.request.confirmations > 0 {
		ex.request.confirmations--
		left = ex.request.confirmations
	}
	return confirms && left == 0
}

func (s *redisSession) relayReply(replies *recorder) error {
	ex, read := s.oldest(), s.replies.Reply
	execs := ex != nil && ex.request.name == "EXEC" && len(s.work.queued) > 0
	if execs {
		read = s.replies.ReplyToExec
	}
	reply, err := read()
	if err != nil {
		return err
	}
	answers := s.answers(reply, ex)
	lost := answers && ex.losesReply()
	if replies.mode = passing; answers && (lost || ex.request.refusal != nil || ex.request.copies < 0) {
		replies.mode = dropping
	}
	if execs && answers {
		err = s.replies.Results(s.work.ran)
	} else {
		err = s.replies.Finish()
	}
	if err != nil {
		return err
	}
	if answers {
		s.noteEffect(ex, reply)
	}
	replies.queueMessage()
	if !answers {
		return nil
	}
	switch request, code := &ex.request, cmp.Or(reply.Error, journal.OK); {
	case request.refusal != nil:
		replies.queue([]byte("-" + request.refusal.Code + " " + request.refusal.Body + "\r\n"))
		ex.record.Update(func(e *journal.Entry) { e.Code = request.refusal.Code })
	case request.copies < 0:
		ex.record.Update(func(e *journal.Entry) { e.RepeatCode = code })

	case lost:
		hit(ex.record, ex.plan.Drop)
		ex.record.Update(func(e *journal.Entry) { e.UpstreamCode = code })
		return errHungUp
	default:
		ex.record.Update(func(e *journal.Entry) { e.Code, e.UpstreamCode = code, code })
		if request.name == "RESET" {
			s.subscribed = subscriptions{}
		}
		if request.copies > 0 {
			request.copies = -1
			return nil
		}
	}
	s.complete(replies, journal.Done)
	return nil
}

// noteEffect journals what the reply's code does not tell.
func (s *redisSession) noteEffect(ex *redisExchange, reply resp.Reply) {
	switch request := &ex.request; {
	case reply.Queued && request.refusal == nil:
		s.work.queue(ex)
	case request.name == "EXEC", (request.name == "DISCARD" || request.name == "RESET") && reply.Error == "":
		s.work.end(journal.DidNot) // whatever has no result
		if reply.Null {
			setEffect(ex.record, journal.DidNot) // a key that it watched has changed
		}
	case reply.Error == "MOVED", reply.Error == "ASK", request.listsServers && reply.Error == "":
		ex.record.Update(func(e *journal.Entry) { e.NamesUpstream = true })
	case request.refusal == nil && redisEffect(request.name, reply.Error) == journal.Unknown:
		setEffect(ex.record, journal.Unknown)
	}
}
