package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// h2Exchange is one request and its reply. Where HTTP/1 would close or reset
// the connection, it resets its own stream.
type h2Exchange struct {
	session                *h2Session
	ctx                    context.Context // ends when the client's stream fails
	client                 *h2Stream
	head                   h2Head
	header                 http.Header
	record                 *journal.Record
	plan                   *toxics.Plan
	held                   []byte // what a fault has read of the body
	heldWhole, triedToHold bool
	requestRoom, replyRoom allowance
}

func (s *h2Session) newExchange(client *h2Stream, head h2Head) *h2Exchange {
	x := &h2Exchange{session: s, client: client, head: head}
	x.ctx, client.cancel = context.WithCancel(context.Background())
	x.record = s.beginRequest(journal.Entry{Method: head.get(":method"), Target: head.get(":path"), RawHeaders: head.lines()})
	x.requestRoom, x.replyRoom = s.allowance(x.ctx, x.record), s.allowance(x.ctx, x.record)

	return x
}

func (x *h2Exchange) serve() {
	defer x.client.cancel()
	defer x.requestRoom.release()
	defer x.replyRoom.release()
	if faults := x.session.link.faultsOnRequests(); len(faults) > 0 {
		x.plan = toxics.Decide(faults, &toxics.Call{Method: x.head.get(":method"), Target: x.head.get(":path"), Header: x.requestHeader, Body: x.holdBody})
	}
	if x.plan != nil {
		if end := obstruct(x.ctx, x.plan, x.record, x.ctx.Done); end != "" {
			x.abort(end, nil)
			return
		}
		if x.plan.Fate == toxics.Answered {
			x.answer(x.plan.Answer)
			return
		}
	}
	x.forward()
}

func (x *h2Exchange) requestHeader() http.Header {
	if x.header == nil {
		x.header = x.head.header()
	}
	return x.header
}

// abort ends the exchange with a reset. Clients silently resend a refused stream, so that code is only ever the upstream's.
func (x *h2Exchange) abort(end journal.End, cause error) {
	switch {
	case x.ctx.Err() != nil:
		end = journal.ClientLeft
	case errors.Is(cause, errPeerGone):
		x.record.Finish(x.session.blameEnd(journal.UpstreamClosed))
		x.session.locked(func() { x.session.cutShort = true })
		return
	}
	x.record.Finish(end)
	x.client.reset(resetCode(cause, http2.ErrCodeInternal))
}

// holdBody reads the request's body without forwarding it. It returns nil if it is too large, or may never end.
func (x *h2Exchange) holdBody() []byte {
	if toxics.IsGRPC(x.head.get("content-type")) {
		return nil
	}
	if !x.triedToHold {
		if !x.head.end && strings.EqualFold(x.head.get("expect"), "100-continue") {
			_ = x.client.writeHead(statusHead(http.StatusContinue))
		}
		x.held, x.heldWhole, _ = x.requestRoom.hold(x.client, -1) // upload meets the error again
		x.triedToHold = true
	}
	return x.session.bodyToMatch(x.heldWhole, x.held)
}

func (x *h2Exchange) answer(answer toxics.Answer) {
	head := statusHead(answer.Status)
	changes := headerChanges(nil, answer.Header)
	if statusHasBody(answer.Status) && answer.Header.Get("Grpc-Status") == "" {
		changes = append(changes, contentLength(int64(len(answer.Body))))
	}
	head = head.edited(changes)
	head.end = answer.Body == "" || !statusHasBody(answer.Status) || x.head.get(":method") == http.MethodHead
	x.record.Update(func(e *journal.Entry) {
		e.Status, e.Code, e.BytesDown, e.RetryAfter = answer.Status, head.grpcCode(), int64(len(answer.Body)), retryAfter(answer.Header)
	})
	x.record.Finish(journal.Done)
	if x.client.writeHead(head) == nil {
		_ = x.client.writeData([]byte(answer.Body), true)
	}
	_, _ = io.Copy(io.Discard, x.client) // a reset would stop an upload sooner, but curl then drops the answer
}

func (x *h2Exchange) forward() {
	s := x.session
	s.locked(func() { s.forwarding++ })
	defer s.locked(func() { s.forwarding--; s.idle.Signal() })
	if changes := s.requestChanges(x.plan, x.requestHeader); changes != nil || s.route.endsTLS() != s.route.callsTLS() {
		x.head = x.head.edited(append(changes, headerChange{":scheme", []string{httpScheme(s.route.callsTLS())}}))
	}
	repeats := x.plan != nil && x.plan.Repeat != nil
	upstream, err := s.upstream.open(x.client, x.head)
	if err != nil {
		x.abort(journal.UpstreamClosed, err)
		return
	}
	x.record.Update(func(e *journal.Entry) { e.Forwarded++ })
	uploaded, sent := make(chan struct{}), make(chan h2Upload, 1)
	if x.head.end {
		close(uploaded)
		sent <- h2Upload{}
	} else {
		s.spawn(func() { defer close(uploaded); x.upload(upstream, repeats, sent) })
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
		x.client.reset(resetCode(err, http2.ErrCodeNo))
	}
	<-uploaded
}

// h2Upload is the whole of a request after its head.
type h2Upload struct {
	body    []byte
	trailer []hpack.HeaderField
}

// upload sends the request's body. For a duplicate it hands over a copy, before the upstream can have the end.
func (x *h2Exchange) upload(upstream *h2Stream, keep bool, sent chan<- h2Upload) {
	var notes bodyNotes
	var whole h2Upload
	room := x.session.allowance(x.ctx, x.record)
	defer func() { context.AfterFunc(x.ctx, room.release) }() // the copy lasts as long as the exchange
	_, _ = upstream.send(io.MultiReader(bytes.NewReader(x.held), x.client), func(data []byte) {
		notes.see(data)
		keep = keep && room.growUnknown(notes.size)
		if keep {
			whole.body = append(whole.body, data...)
		}
	}, func() []hpack.HeaderField {
		x.record.Update(notes.write)
		trailer, _ := x.client.readHead()
		whole.trailer = trailer.fields
		if keep {
			sent <- whole
		}
		return trailer.fields
	})
	x.record.Update(notes.write)
	x.session.locked(upstream.arrived.Broadcast)
}

// repeat sends the request again, if all of it has come, and waits until the upstream has acted on it.
func (x *h2Exchange) repeat(sent <-chan h2Upload, first *toxics.Reply) {
	var whole h2Upload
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
	defer second.reset(http2.ErrCodeCancel)
	hit(x.record, x.plan.Repeat)
	x.record.Update(func(e *journal.Entry) { e.Forwarded++ })
	_, _ = second.send(bytes.NewReader(whole.body), func([]byte) {}, func() []hpack.HeaderField { return whole.trailer })
	status, code := second.outcome()
	x.record.Update(func(e *journal.Entry) { e.RepeatStatus, e.RepeatCode = status, code })
}

// outcome waits until the upstream has acted on a request whose reply is of no other use.
func (s *h2Stream) outcome() (status int, code string) {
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
