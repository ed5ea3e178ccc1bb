package http1

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

var errTunnel = errors.New("the peers have left HTTP")

func (s *session) relayReplies(replies *proto.Recorder) {
	for ex := s.Next(replies); ex != nil; ex = s.Next(replies) {
		err := s.relayReply(ex, replies)
		switch {
		case err == nil && replies.WriteErr == nil:
			s.Answered()
			continue
		case errors.Is(err, toxics.ErrReset):
			s.HangUp(journal.Reset)
			return
		case errors.Is(err, proto.ErrHungUp), errors.Is(err, toxics.ErrCut):
			s.HangUp(journal.Cut)
			return
		case !errors.Is(err, errTunnel) && !replies.Failed():
			ex.Record.Update(func(e *journal.Entry) { e.Note = "the reply is " + notHTTP(err) + "; passed on as it is" })
		}
		s.EndReplies(replies)
		return
	}
}

func (s *session) relayReply(ex *exchange, replies *proto.Recorder) error {
	if ex.Untouched() && s.relayPlainReply(ex, replies) {
		return nil
	}
	room := ex.ReplyRoom()
	defer room.Release()
	shaped, repeated := ex.ShapesReply(), ex.Request.again != nil && ex.Repeats()
	reply, err := readFinalReply(ex, replies, shaped || repeated || ex.MayDropReply() || s.web.RewritesURLs())
	if err != nil {
		return err
	}
	headSize, contentType := len(replies.Parsed()), reply.Header.Get("Content-Type")
	shaped = shaped || s.web.RewritesURLs() && (web.MayRewrite(reply.Header) || s.web.NamesUpstream(replies.Parsed()))
	if repeated && !ex.Request.tunnels(reply) {
		if err := s.repeat(ex, reply, replies, &room); err != nil {
			return err
		}
	}
	dropped := ex.DropsReply()
	ex.Replied(proto.Outcome{Status: reply.StatusCode, Type: contentType, RetryAfter: web.RetryAfter(reply.Header)})
	switch {
	case dropped:
		return proto.ErrHungUp
	case ex.Request.tunnels(reply):
		s.Tunnel()
		if ex.CountsMessages() && shaped && strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") {
			return s.shapeWebSocket(ex, replies)
		}
		return errTunnel
	case shaped:
		return s.shapeReply(ex, reply, replies, headSize, &room)
	}
	notes := s.web.ReplyNotes(reply.StatusCode, headerLines(reply.Header), contentType)
	replies.Mode = proto.Passing
	if reply.Body != http.NoBody {
		err = relay.Consume(reply.Body, notes.See)
	}
	ex.Record.Update(notes.Write)
	if err == nil {
		finishReply(ex, replies)
	}
	return err
}

func headerLines(header http.Header) (text []byte) {
	for name, values := range header {
		for _, value := range values {
			text = append(text, name+": "+value+"\n"...)
		}
	}
	return text
}

// relayPlainReply reports whether the reply was a plain one that needs no change.
func (s *session) relayPlainReply(ex *exchange, replies *proto.Recorder) bool {
	message, _ := replies.Peek(replies.Buffered())
	if s.web.RewritesURLs() && (s.web.NamesUpstream(message) || bytes.Contains(message, []byte("gzip"))) {
		return false
	}
	reply, plain := readPlainReply(replies.Reader, ex.Request.Method)
	if !plain {
		return false
	}
	contentType := string(reply.contentType)
	notes := s.web.ReplyNotes(reply.status, message[:reply.size], contentType)
	notes.See(reply.body)
	ex.Record.Update(notes.Write)
	ex.Replied(proto.Outcome{Status: reply.status, Type: contentType, RetryAfter: web.WholeSeconds(string(reply.retryAfter))})
	finishReply(ex, replies)
	return true
}

// finishReply completes the entry before the client can have the last byte.
func finishReply(ex *exchange, replies *proto.Recorder) {
	ex.Record.Finish(journal.Done)
	replies.EndMessage()
}

func (r *clientRequest) tunnels(reply *http.Response) bool {
	return reply.StatusCode == http.StatusSwitchingProtocols || r.Method == http.MethodConnect && reply.StatusCode/100 == 2
}

// readFinalReply passes on 1xx replies, and reads the head of the one that follows.
func readFinalReply(ex *exchange, replies *proto.Recorder, hold bool) (*http.Response, error) {
	for {
		// After the link's own 100 Continue, a head must wait until it is known not to be a second.
		if !hold && !ex.Request.continued {
			replies.Mode = proto.Passing
		}
		reply, err := http.ReadResponse(replies.Reader, &ex.Request.Request)
		if err != nil || reply.StatusCode/100 != 1 || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, err
		}
		if reply.StatusCode == http.StatusContinue && ex.Request.continued {
			replies.Mode = proto.Dropping
		}
		replies.EndMessage()
	}
}

// shapeReply sends a reply whose head is held, framed afresh around what the faults make of its body.
func (s *session) shapeReply(ex *exchange, original *http.Response, replies *proto.Recorder, headSize int, room *proto.Allowance) error {
	head := bytes.Clone(replies.Parsed()[:headSize])
	replies.Mode = proto.Dropping
	reply := &toxics.Reply{Header: original.Header.Clone(), Length: original.ContentLength, ClientLeft: s.RequestsEnded, Read: room.Hold}
	if ex.Request.Method != http.MethodHead && web.StatusHasBody(original.StatusCode) {
		reply.Body = original.Body
	}
	err := s.web.Shape(&ex.Exchange, reply, ex.Request.header)
	changes := web.HeaderChanges(original.Header, reply.Header)
	chunked := reply.Body != nil && reply.Length < 0 && slices.Contains(original.TransferEncoding, "chunked")
	if reply.Body != nil && reply.Length >= 0 {
		changes = append(changes, web.ContentLength(reply.Length), web.HeaderChange{Name: "Transfer-Encoding"}, web.HeaderChange{Name: "Trailer"})
	}
	replies.WriteErr = s.Client.Send(editHead(head, changes))
	if replies.WriteErr == nil && err == nil && reply.Body != nil {
		err, replies.WriteErr = s.sendBody(ex, reply.Body, chunked, original)
	}
	if err == nil && replies.WriteErr == nil {
		ex.Record.Finish(journal.Done)
		err = relay.Consume(original.Body, nil)
	}
	if errors.Is(err, toxics.ErrCut) {
		return err
	} else if err != nil && !replies.Failed() {
		return proto.ErrHungUp
	}
	replies.EndMessage()
	if replies.Failed() {
		replies.Forget() // what is left of the original must not follow the new framing
	}
	return err
}

func (s *session) sendBody(ex *exchange, body io.Reader, chunked bool, original *http.Response) (readErr, writeErr error) {
	var notes web.ReplyNotes
	readErr, writeErr = relay.CopyAll(func(data []byte) error {
		notes.See(data)
		ex.Record.Update(notes.Write)
		if chunked {
			return s.Client.Send(fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data))
		}
		return s.Client.Send(data)
	}, body)
	if !errors.Is(readErr, io.EOF) || writeErr != nil {
		return readErr, writeErr
	}
	if chunked {
		last := bytes.NewBufferString("0\r\n")
		_ = original.Trailer.Write(last)
		writeErr = s.Client.Send(append(last.Bytes(), "\r\n"...))
	}
	return nil, writeErr
}

// shapeWebSocket sends the handshake, which is held, and then the server's frames as the faults let them through.
func (s *session) shapeWebSocket(ex *exchange, replies *proto.Recorder) error {
	s.LeaveProtocol()
	replies.EndMessage()
	replies.Mode = proto.Dropping
	reply := &toxics.Reply{Body: replies.Reader, Length: -1, WebSocket: true, ClientLeft: s.RequestsEnded}
	err := ex.Shape(reply)
	if err == nil {
		err, replies.WriteErr = relay.CopyAll(s.Client.Send, reply.Body)
	}
	if errors.Is(err, toxics.ErrCut) {
		return err
	} else if !replies.Failed() {
		return proto.ErrHungUp
	}
	replies.Forget()
	return errTunnel
}
