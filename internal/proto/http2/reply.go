package http2

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// relayReply returns how the exchange ended, and the error of the stream that ended it.
func (x *exchange) relayReply(upstream *stream, sent <-chan upload) (journal.End, error) {
	head, status, err := x.readFinalHead(upstream)
	if err != nil {
		return journal.UpstreamReset, err
	}
	outcome := proto.Outcome{Status: status, Code: head.grpcCode(), Type: head.get("content-type"), RetryAfter: web.WholeSeconds(head.get("retry-after"))}
	if x.MayDropReply() || x.Repeats() {
		_, ended := upstream.Read(nil) // a gRPC server may send its head before it acts, or refuses to
		outcome.Code = cmp.Or(outcome.Code, x.codeOfLostReply(upstream, head, ended != nil))
	}
	reply := &toxics.Reply{Body: upstream, Length: -1, Read: x.replyRoom.Hold}
	if x.Repeats() {
		x.repeat(sent, reply)
	}
	dropped := x.DropsReply()
	x.Replied(outcome)
	if dropped {
		return journal.Cut, nil
	}
	notes := x.session.ReplyNotes(status, []byte(head.lines()), outcome.Type)
	if x.ShapesReply() || x.session.RewritesURLs() {
		head, err = x.shape(head, status, reply)
		if err != nil {
			return journal.UpstreamReset, err
		}
	}
	if head.end {
		x.Record.Update(notes.Write)
		x.Record.Finish(journal.Done)
		return journal.Done, x.client.writeHead(head)
	}
	if err := x.client.writeHead(head); err != nil {
		return journal.ClientLeft, err
	}
	return x.sendBody(reply, upstream, &notes)
}

// codeOfLostReply is the gRPC status of a reply that is dropped, and so is not read to its end.
func (x *exchange) codeOfLostReply(upstream *stream, head headers, ended bool) string {
	switch {
	case head.end || !toxics.IsGRPC(head.get("content-type")) || !x.DropsReply():
		return ""
	case ended:
		trailer, _ := upstream.readHead()
		return trailer.grpcCode()
	}
	return journal.OK // it has begun to answer
}

// readFinalHead passes on 1xx replies, and reads the head of the one that follows.
func (x *exchange) readFinalHead(upstream *stream) (head headers, status int, err error) {
	for err == nil {
		head, err = upstream.readHead()
		if err == nil {
			status, _ = strconv.Atoi(head.get(":status"))
			if status/100 != 1 {
				break
			}
			err = x.client.writeHead(head)
		}
	}
	return head, status, err
}

// shape runs the reply through the faults that change it, and returns its new head.
func (x *exchange) shape(head headers, status int, reply *toxics.Reply) (headers, error) {
	original, body := head.header(), reply.Body
	reply.Header, reply.Length, reply.WebSocket = original.Clone(), -1, x.head.get(":protocol") == "websocket" && status/100 == 2
	if length, err := strconv.ParseInt(head.get("content-length"), 10, 64); err == nil {
		reply.Length = length
	}
	if x.head.get(":method") == http.MethodHead || !web.StatusHasBody(status) || head.grpcCode() != "" || head.end && !x.ShapesReply() {
		reply.Body = nil
	}
	err := x.session.Shape(&x.Exchange, reply, x.requestHeader)
	changes := web.HeaderChanges(original, reply.Header)
	if reply.Body == nil {
		reply.Body = body
		return head.edited(changes), err
	}
	head.end = false
	if reply.Length >= 0 {
		changes = append(changes, web.ContentLength(reply.Length))
	}
	return head.edited(changes), err
}

func (x *exchange) sendBody(reply *toxics.Reply, upstream *stream, notes *web.ReplyNotes) (journal.End, error) {
	readErr, writeErr := x.client.send(reply.Body, notes.See, func() []hpack.HeaderField {
		var trailer headers
		if reply.Trailer != nil {
			trailer = trailer.edited(web.HeaderChanges(nil, reply.Trailer))
			upstream.reset(h2.ErrCodeNo)
		} else {
			_ = relay.Consume(upstream, nil) // of a body that was replaced
			trailer, _ = upstream.readHead()
		}
		x.Record.Update(func(e *journal.Entry) {
			notes.Write(e)
			if trailer.fields != nil {
				e.Code = trailer.grpcCode()
			}
			if reply.Trailer == nil {
				e.UpstreamCode = e.Code
			}
		})
		x.Record.Finish(journal.Done)
		return trailer.fields
	})
	x.Record.Update(notes.Write)
	switch {
	case writeErr != nil:
		return journal.ClientLeft, writeErr
	case errors.Is(readErr, toxics.ErrReset):
		return journal.Reset, nil
	case errors.Is(readErr, toxics.ErrCut):
		return journal.Cut, nil
	case readErr != nil:
		return journal.UpstreamReset, readErr
	}
	return journal.Done, nil
}
