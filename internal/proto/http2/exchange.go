package http2

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// exchange is one request and its reply. Where HTTP/1 would close or reset
// the connection, it resets its own stream.
type exchange struct {
	proto.Exchange
	session *session
	ctx     context.Context // ends when the client's stream fails
	client  *stream
	head    headers
	header  http.Header

	held                   []byte // what a fault has read of the body
	heldWhole, triedToHold bool
	replyRoom              proto.Allowance
}

func (s *session) newExchange(client *stream, head headers) *exchange {
	x := &exchange{session: s, client: client, head: head}
	x.ctx, client.cancel = context.WithCancel(context.Background())
	x.Exchange = s.Begin(x.ctx, &journal.Entry{Method: head.get(":method"), Target: head.get(":path"), HTTP2: true, RawHeaders: head.lines()})
	x.replyRoom = x.ReplyRoom()
	return x
}

func (x *exchange) serve() {
	defer x.client.cancel()
	defer x.Room.Release()
	defer x.replyRoom.Release()
	_ = x.Run(x) // an exchange ends its own stream, and never the connection
}

// Call implements proto.Request.
func (x *exchange) Call() *toxics.Call {
	return &toxics.Call{Method: x.head.get(":method"), Target: x.head.get(":path"), HTTP2: true, Header: x.requestHeader, Body: x.holdBody}
}

// Pause implements proto.Request. A stream that waits holds up no other.
func (*exchange) Pause() {}

// ClientLeft implements proto.Request.
func (x *exchange) ClientLeft() <-chan struct{} { return x.ctx.Done() }

// Hold implements proto.Request. The copy is made as the body is forwarded, since a gRPC stream may wait for replies.
func (*exchange) Hold() bool { return true }

// Abort implements proto.Request.
func (x *exchange) Abort(end journal.End) error {
	x.abort(end, nil)
	return nil
}

func (x *exchange) requestHeader() http.Header {
	if x.header == nil {
		x.header = x.head.header()
	}
	return x.header
}

// abort ends the exchange with a reset. Clients silently resend a refused stream, so that code is only ever the upstream's.
func (x *exchange) abort(end journal.End, cause error) {
	switch {
	case x.ctx.Err() != nil:
		end = journal.ClientLeft
	case errors.Is(cause, errPeerGone):
		x.Record.Finish(x.session.BlameEnd(journal.UpstreamClosed))
		x.session.locked(func() { x.session.cutShort = true })
		return
	}
	x.Record.Finish(end)
	x.client.reset(resetCode(cause, h2.ErrCodeInternal))
}

// holdBody reads the request's body without forwarding it. It returns nil if it is too large, or may never end.
func (x *exchange) holdBody() []byte {
	if toxics.IsGRPC(x.head.get("content-type")) {
		return nil
	}
	if !x.triedToHold {
		if !x.head.end && strings.EqualFold(x.head.get("expect"), "100-continue") {
			_ = x.client.writeHead(statusHead(http.StatusContinue))
		}
		x.held, x.heldWhole, _ = x.Room.Hold(x.client, -1) // upload meets the error again
		x.triedToHold = true
	}
	return x.BodyToMatch(x.held, x.heldWhole)
}

// Answer implements proto.Request.
func (x *exchange) Answer(answer toxics.Answer) error {
	if answer.GoAway != nil {
		x.Record.Finish(journal.Cut)
		x.session.drain(x.client, h2.ErrCode(*answer.GoAway))
		return nil
	}
	head := statusHead(answer.Status)
	changes := web.HeaderChanges(nil, answer.Header)
	if web.StatusHasBody(answer.Status) && answer.Header.Get("Grpc-Status") == "" {
		changes = append(changes, web.ContentLength(int64(len(answer.Body))))
	}
	head = head.edited(changes)
	head.end = answer.Body == "" || !web.StatusHasBody(answer.Status) || x.head.get(":method") == http.MethodHead
	web.Answered(&x.Exchange, answer, head.grpcCode())
	if x.client.writeHead(head) == nil {
		_ = x.client.writeData([]byte(answer.Body), true)
	}
	_, _ = io.Copy(io.Discard, x.client) // a reset would stop an upload sooner, but curl then drops the answer
	return nil
}

// Forward implements proto.Request.
func (x *exchange) Forward() error {
	x.forward()
	return nil
}

func (x *exchange) forward() {
	s := x.session
	if !s.reachUpstream() {
		x.Record.Finish(journal.Unreachable)
		return
	}
	s.locked(func() { s.forwarding++ })
	defer s.locked(func() { s.forwarding--; s.idle.Signal() })
	callsTLS := s.Route().UpstreamTLS != nil
	if changes := s.RequestChanges(&x.Exchange, x.requestHeader); changes != nil || s.Route().EndsTLS != callsTLS {
		x.head = x.head.edited(append(changes, web.HeaderChange{Name: ":scheme", Values: []string{web.Scheme(callsTLS)}}))
	}
	repeats := x.Repeats()
	upstream, err := s.upstream.open(x.client, x.head)
	if err != nil {
		x.abort(journal.UpstreamClosed, err)
		return
	}
	x.Sent()
	uploaded, sent := make(chan struct{}), make(chan upload, 1)
	if x.head.end {
		close(uploaded)
		sent <- upload{}
	} else {
		s.Spawn(func() { defer close(uploaded); x.upload(upstream, repeats, sent) })
	}
	if end, err := x.relayReply(upstream, sent); end != journal.Done {
		x.abort(end, err)
		return
	}
	// The reply may end before the request does. The upstream says whether it wants the rest.
	s.locked(func() {
		for !x.client.gotEnd && x.client.err == nil && upstream.err == nil {
			upstream.arrived.Wait()
		}
	})
	if err := upstream.failure(); err != nil {
		x.client.reset(resetCode(err, h2.ErrCodeNo))
	}
	<-uploaded
}

// upload is the whole of a request after its head.
type upload struct {
	body    []byte
	trailer []hpack.HeaderField
}

// upload sends the request's body. For a duplicate it hands over a copy, before the upstream can have the end.
func (x *exchange) upload(upstream *stream, keep bool, sent chan<- upload) {
	var notes web.BodyNotes
	var whole upload
	room := proto.NewAllowance(x.ctx, x.session.Link.Room, x.Record)
	defer func() { context.AfterFunc(x.ctx, room.Release) }() // the copy lasts as long as the exchange
	_, _ = upstream.send(io.MultiReader(bytes.NewReader(x.held), x.client), func(data []byte) {
		notes.See(data)
		keep = keep && room.GrowUnknown(notes.Size())
		if keep {
			whole.body = append(whole.body, data...)
		}
	}, func() []hpack.HeaderField {
		x.Record.Update(notes.Write)
		trailer, _ := x.client.readHead()
		whole.trailer = trailer.fields
		if keep {
			sent <- whole
		}
		return trailer.fields
	})
	x.Record.Update(notes.Write)
	x.session.locked(upstream.arrived.Broadcast)
}

// repeat sends the request again, if all of it has come, and waits until the upstream has acted on it.
func (x *exchange) repeat(sent <-chan upload, first *toxics.Reply) {
	var whole upload
	select {
	case whole = <-sent:
	default:
		return
	}
	if x.session.upstream.full() { // the first stream has to end, to make room
		if _, whole, _ := first.Hold(); !whole { // its relay meets the error again
			return
		}
	}
	second, err := x.session.upstream.open(x.client, x.head)
	if err != nil {
		return
	}
	defer second.reset(h2.ErrCodeCancel)
	x.Repeated()
	_, _ = second.send(bytes.NewReader(whole.body), func([]byte) {}, func() []hpack.HeaderField { return whole.trailer })
	status, code := second.outcome()
	x.RepeatReplied(proto.Outcome{Status: status, Code: code})
}

// outcome waits until the upstream has acted on a request whose reply is of no other use.
func (s *stream) outcome() (status int, code string) {
	for status < http.StatusOK {
		head, err := s.readHead()
		if err != nil {
			return 0, ""
		}
		status, _ = strconv.Atoi(head.get(":status"))
		code = head.grpcCode()
	}
	// A gRPC server may send its head before it acts, or refuses to.
	if _, err := s.Read(nil); err != nil {
		trailer, _ := s.readHead()
		code = cmp.Or(code, trailer.grpcCode())
	}
	return status, code
}
