package link

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

var errTunnel = errors.New("the peers have left HTTP")

func (s httpSession) relayReplies(replies *recorder) {
	for ex := s.next(replies); ex != nil; ex = s.next(replies) {
		err := s.relayReply(ex, replies)
		switch {
		case err == nil && replies.writeErr == nil:
			s.answered()
			continue
		case errors.Is(err, errHungUp):
			s.hangUp(journal.Cut)
			return
		case !errors.Is(err, errTunnel) && !replies.failed():
			ex.record.Update(func(e *journal.Entry) { e.Note = "the reply is " + notHTTP(err) + "; passed on as it is" })
		}
		s.endReplies(replies)
		return
	}
}

func (s httpSession) relayReply(ex *httpExchange, replies *recorder) error {
	if ex.plan == nil && s.relayPlainReply(ex, replies) {
		return nil
	}
	plan, own := cmp.Or(ex.plan, new(toxics.Plan)), s.route.ownURLs
	forgetCleared(plan)
	room := s.allowance(s.ctx, ex.record)
	defer room.release()
	touched := plan.Drop != nil || len(plan.Shapers) > 0
	repeated := ex.request.again != nil && plan.Repeat != nil
	reply, err := readFinalReply(ex, replies, touched || repeated || own.rewrites())
	headSize := len(replies.parsed())
	var notes replyNotes
	if err == nil {
		notes = s.replyNotes(headerValues(reply.Header), reply.Header.Get("Content-Type"))
		touched = touched || own.rewrites() && (mayRewrite(reply.Header) || own.in(replies.parsed()))
	}
	if err == nil && repeated && !ex.request.tunnels(reply) {
		err = s.repeat(ex, reply, replies, &room)
	}
	if err != nil {
		return err
	}
	dropped := plan.Drop != nil
	ex.record.Update(func(e *journal.Entry) {
		e.Upstream, e.ReplyType = reply.StatusCode, reply.Header.Get("Content-Type")
		if !dropped {
			e.Status, e.RetryAfter = reply.StatusCode, retryAfter(reply.Header)
		}
	})
	switch {
	case dropped:
		hit(ex.record, plan.Drop)
		return errHungUp
	case ex.request.tunnels(reply):
		s.state.Lock()
		s.tunnel = true
		s.state.Unlock()
		return errTunnel
	case touched:
		return s.shapeReply(ex, reply, replies, headSize, &room)
	}
	replies.mode = passing
	if reply.Body != http.NoBody {
		_, err = consume(reply.Body, notes.see)
	}
	ex.record.Update(notes.write)
	if err == nil {
		finishReply(ex, replies)
	}
	return err
}

func headerValues(header http.Header) (text []byte) {
	for _, values := range header {
		for _, value := range values {
			text = append(append(text, value...), '\n')
		}
	}
	return text
}

// relayPlainReply reports whether the reply was a plain one that needs no change.
func (s httpSession) relayPlainReply(ex *httpExchange, replies *recorder) bool {
	message, _ := replies.Peek(replies.Buffered())
	if own := s.route.ownURLs; own.rewrites() && (own.in(message) || bytes.Contains(message, []byte("gzip"))) {
		return false
	}
	reply, plain := readPlainReply(replies.Reader, ex.request.Method)
	if !plain {
		return false
	}
	contentType := string(reply.contentType)
	notes := s.replyNotes(message[:reply.size], contentType)
	notes.see(reply.body)
	ex.record.Update(func(e *journal.Entry) {
		notes.write(e)
		e.Upstream, e.ReplyType, e.Status, e.RetryAfter = reply.status, contentType, reply.status, wholeSeconds(string(reply.retryAfter))
	})
	finishReply(ex, replies)
	return true
}

// finishReply completes the entry before the client can have the last byte.
func finishReply(ex *httpExchange, replies *recorder) {
	ex.record.Finish(journal.Done)
	replies.endMessage()
}

func (r *httpRequest) tunnels(reply *http.Response) bool {
	return reply.StatusCode == http.StatusSwitchingProtocols || r.Method == http.MethodConnect && reply.StatusCode/100 == 2
}

// readFinalReply passes on 1xx replies, and reads the head of the one that follows.
func readFinalReply(ex *httpExchange, replies *recorder, hold bool) (*http.Response, error) {
	for {
		// After the link's own 100 Continue, a head must wait until it is known not to be a second.
		if !hold && !ex.request.continued {
			replies.mode = passing
		}
		reply, err := http.ReadResponse(replies.Reader, &ex.request.Request)
		if err != nil || reply.StatusCode/100 != 1 || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, err
		}
		if reply.StatusCode == http.StatusContinue && ex.request.continued {
			replies.mode = dropping
		}
		replies.endMessage()
	}
}

// shapeReply sends a reply whose head is held, framed afresh around what the faults make of its body.
func (s httpSession) shapeReply(ex *httpExchange, original *http.Response, replies *recorder, headSize int, room *allowance) error {
	head := bytes.Clone(replies.bytes[:headSize])
	replies.mode = dropping
	reply := &toxics.Reply{Header: original.Header.Clone(), Length: original.ContentLength}
	if ex.request.Method != http.MethodHead && statusHasBody(original.StatusCode) {
		reply.Body = original.Body
	}
	err := s.shape(room, cmp.Or(ex.plan, new(toxics.Plan)), reply, ex.request.header)
	changes := headerChanges(original.Header, reply.Header)
	chunked := reply.Body != nil && reply.Length < 0 && slices.Contains(original.TransferEncoding, "chunked")
	if reply.Body != nil && reply.Length >= 0 {
		changes = append(changes, contentLength(reply.Length), headerChange{name: "Transfer-Encoding"}, headerChange{name: "Trailer"})
	}
	if replies.writeErr = s.front.write(editHead(head, changes)); replies.writeErr == nil && err == nil && reply.Body != nil {
		err, replies.writeErr = s.sendBody(ex, reply.Body, chunked, original)
	}
	if err == nil && replies.writeErr == nil {
		ex.record.Finish(journal.Done)
		_, err = consume(original.Body, nil)
	}
	if err != nil && !replies.failed() || errors.Is(err, toxics.ErrCut) {
		return errHungUp
	}
	if replies.endMessage(); replies.failed() {
		replies.bytes = nil // what is left of the original must not follow the new framing
	}
	return err
}

func (s httpSession) sendBody(ex *httpExchange, body io.Reader, chunked bool, original *http.Response) (readErr, writeErr error) {
	var notes replyNotes
	readErr, writeErr = copyAll(func(data []byte) error {
		notes.see(data)
		ex.record.Update(notes.write)
		if chunked {
			return s.front.write(fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data))
		}
		return s.front.write(data)
	}, body)
	if !errors.Is(readErr, io.EOF) || writeErr != nil {
		return readErr, writeErr
	}
	if chunked {
		last := bytes.NewBufferString("0\r\n")
		_ = original.Trailer.Write(last)
		writeErr = s.front.write(append(last.Bytes(), "\r\n"...))
	}
	return nil, writeErr
}
