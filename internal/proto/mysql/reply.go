package mysql

import (
	"strconv"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
)

// ReadReply implements proto.Framer. It reads one result, and a reply may have several, so it does not use Deliver.
func (s *session) ReadReply(replies *proto.Recorder) error {
	s.results.In = replies.Reader
	if err := s.results.Next(); err != nil {
		return err
	}
	ex := s.Oldest()
	if ex == nil { // the error with which a server ends a session
		return s.PassReply(replies, s.results.Finish)
	}
	replies.Parsed()[mysqlwire.HeaderSize-1] -= byte(s.shift.Load())
	wantsFile := s.results.WantsFile() && ex.Request.statement != nil && ex.Request.command != mysqlwire.Prepare
	if wantsFile {
		s.sendingFile.Store(true)
	}
	s.losing = s.losing || !wantsFile && ex.DropsReply()
	replies.Mode = proto.Passing
	if s.losing || ex.Request.own || ex.Refusal != nil {
		replies.Mode = proto.Dropping
	}
	result, err := s.readResult(ex)
	if err != nil {
		return err
	}
	replies.QueueMessage()
	switch {
	case wantsFile && s.losing: // the client will never be asked for it
		return proto.ErrHungUp
	case result.Interim, wantsFile, result.Error == 0 && result.Status&mysqlwire.MoreResults != 0 && ex.Request.command != mysqlwire.Fetch:
		return nil
	}
	return s.finish(ex, result, replies)
}

// readResult reads in the form that the command is answered in, and follows what that says of the session.
func (s *session) readResult(ex *exchange) (result mysqlwire.Result, err error) {
	switch ex.Request.command {
	case mysqlwire.Query, mysqlwire.Execute, mysqlwire.BulkExecute, mysqlwire.ProcessInfo:
		result, err = s.results.Result()
		if err == nil && !result.Interim && !result.WantsFile {
			s.work.take(ex, result)
		}
	case mysqlwire.Fetch, mysqlwire.FieldList:
		result, err = s.results.List()
	case mysqlwire.Prepare:
		var id uint32
		id, result, err = s.results.Prepared()
		if result.Error == 0 {
			s.withPrepared(func() { s.prepared[id] = ex.Request.statement })
		}
	case mysqlwire.ChangeUser, mysqlwire.ResetConnection:
		result, err = s.results.Authentication()
		if !result.Interim && result.Error == 0 {
			s.shift.Store(0)
			s.work.reset(result.Status)
			s.withPrepared(func() { clear(s.prepared) })
		}
	default:
		result, err = s.results.Single()
	}
	s.plainQuotes.Store(s.work.status&mysqlwire.NoBackslashEscapes != 0)
	return result, err
}

func (s *session) finish(ex *exchange, result mysqlwire.Result, replies *proto.Recorder) error {
	ex.Request.batch.SettleRest(ex.Record, journal.DidNot) // the server skipped them after an error
	code := journal.OK
	switch {
	case ex.Refusal != nil:
		code = ex.Refusal.Code
		replies.Queue(mysqlwire.Packet(ex.Request.lastPacket+1, errorMessage(ex.Refusal)))
	case result.Error == 0:
	case ex.Request.command == mysqlwire.ChangeUser:
		s.Note("the server refused the login with error " + strconv.Itoa(int(result.Error)))
		if mimic := s.Route().Mimic; mimic != nil {
			mimic.Cannot("the server refused the login, and may need the program's own certificate", false)
		}
	case ex.Request.command == mysqlwire.Prepare:
		s.Note("the server refused with error " + strconv.Itoa(int(result.Error)) + " to prepare " + ex.Request.statement.shown)
	default:
		code = strconv.Itoa(int(result.Error))
	}
	ex.Replied(proto.Outcome{Code: code})
	if s.losing {
		s.Complete(replies, journal.Cut)
		return proto.ErrHungUp
	}
	s.Complete(replies, journal.Done)
	if ex.Refusal != nil && ex.Refusal.Fatal {
		return proto.ErrHungUp
	}
	return nil
}
