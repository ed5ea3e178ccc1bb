package link

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// relayReply returns how the exchange ended, and the error of the stream that ended it.
func (x *h2Exchange) relayReply(upstream *h2Stream, sent <-chan h2Upload) (journal.End, error) {
	head, status, err := x.readFinalHead(upstream)
	if err != nil {
		return journal.UpstreamReset, err
	}
	plan := cmp.Or(x.plan, new(toxics.Plan))
	code := head.grpcCode()
	if forgetCleared(plan); plan.Drop != nil || plan.Repeat != nil {
		// A gRPC server may send its head before it acts, or refuses to.
		if _, err := upstream.Read(nil); err != nil && plan.Drop != nil && !head.end {
			trailer, _ := upstream.readHead()
			code = trailer.grpcCode()
		} else if plan.Drop != nil && !head.end && toxics.IsGRPC(head.get("content-type")) {
			code = journal.OK // it has begun to answer
		}
	}
	reply := &toxics.Reply{Body: upstream, Length: -1, Read: x.replyRoom.hold}
	if plan.Repeat != nil {
		x.repeat(sent, reply)
	}
	x.record.Update(func(e *journal.Entry) {
		e.Upstream, e.UpstreamCode, e.ReplyType = status, code, head.get("content-type")
		if plan.Drop == nil {
			e.Status, e.Code = status, e.UpstreamCode
			e.RetryAfter, _ = strconv.Atoi(head.get("retry-after"))
		}
	})
	if plan.Drop != nil {
		hit(x.record, plan.Drop)
		return journal.Cut, nil
	}
	notes := x.session.replyNotes([]byte(head.lines()), head.get("content-type"))
	if len(plan.Shapers) > 0 || x.session.route.ownURLs.rewrites() {

		if head, err = x.shape(plan, head, status, reply); err != nil {
			return journal.UpstreamReset, err
		}
	}
	if head.end {
		x.record.Update(notes.write)
		x.record.Finish(journal.Done)
		return journal.Done, x.client.writeHead(head)
	}
	if err := x.client.writeHead(head); err != nil {
		return journal.ClientLeft, err
	}
	return x.sendBody(reply, upstream, &notes)
}

// readFinalHead passes on 1xx replies, and reads the head of the one that follows.
func (x *h2Exchange) readFinalHead(upstream *h2Stream) (head h2Head, status int, err error) {
	for err == nil {
		if head, err = upstream.readHead(); err == nil {
			if status, _ = strconv.Atoi(head.get(":status")); status/100 != 1 {
				break
			}
			err = x.client.writeHead(head)
		}
	}
	return head, status, err
}

// shape runs the reply through the faults that change it, and returns its new head.
func (x *h2Exchange) shape(plan *toxics.Plan, head h2Head, status int, reply *toxics.Reply) (h2Head, error) {
	original, body := head.header(), reply.Body
	reply.Header, reply.Length = original.Clone(), -1
	if length, err := strconv.ParseInt(head.get("content-length"), 10, 64); err == nil {
		reply.Length = length
	}
	if x.head.get(":method") == http.MethodHead || !statusHasBody(status) || head.grpcCode() != "" || head.end && len(plan.Shapers) == 0 {
		reply.Body = nil
	}
	err := x.session.shape(&x.replyRoom, plan, reply, x.requestHeader)
	changes := headerChanges(original, reply.Header)
	if reply.Body == nil {
		reply.Body = body
		return head.edited(changes), err
	}
	if head.end = false; reply.Length >= 0 {
		changes = append(changes, contentLength(reply.Length))
	}
	return head.edited(changes), err
}

func (x *h2Exchange) sendBody(reply *toxics.Reply, upstream *h2Stream, notes *replyNotes) (journal.End, error) {
	readErr, writeErr := x.client.send(reply.Body, notes.see, func() []hpack.HeaderField {
		var trailer h2Head
		if reply.Trailer != nil {
			trailer = trailer.edited(headerChanges(nil, reply.Trailer))
			upstream.reset(http2.ErrCodeNo)
		} else {
			_, _ = consume(upstream, nil) // of a body that was replaced
			trailer, _ = upstream.readHead()
		}
		x.record.Update(func(e *journal.Entry) {
			if notes.write(e); trailer.fields != nil {
				e.Code = trailer.grpcCode()
			}
			if reply.Trailer == nil {
				e.UpstreamCode = e.Code
			}
		})
		x.record.Finish(journal.Done)
		return trailer.fields
	})
	x.record.Update(notes.write)
	switch {
	case writeErr != nil:
		return journal.ClientLeft, writeErr
	case errors.Is(readErr, toxics.ErrCut):
		return journal.Cut, nil
	case readErr != nil:
		return journal.UpstreamReset, readErr
	}
	return journal.Done, nil
}
