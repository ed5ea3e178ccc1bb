package link

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// keepForRepeat notes the bytes of a request that is to be sent twice.
func (s httpSession) keepForRepeat(ex *httpExchange) {
	if ex.request.Body == http.NoBody || s.holdBody(ex) {
		ex.request.again = bytes.Clone(s.requests.parsed())
	}
}

// repeat sends a request again and discards the reply, while the first reply is
// held back, so that a client which has its answer knows that both have arrived.
func (s httpSession) repeat(ex *httpExchange, first *http.Response, replies *recorder, room *allowance) (err error) {
	replies.holdBody()
	whole := true
	if first.Body != http.NoBody {
		var body []byte
		body, whole, err = room.hold(first.Body, first.ContentLength)
		first.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), first.Body))
	}
	if err != nil {
		return err
	}
	upstream := replies.src.(*socket)
	if first.Close || ex.request.Close || !whole {
		if upstream, err = s.connectSocket(); err != nil {
			return nil //nolint:nilerr // the first reply still stands, and the fault has not fired
		}
		defer upstream.Close()
		defer context.AfterFunc(s.ctx, func() { _ = upstream.Close() })()
		if s.handshake(upstream) != nil {
			return nil
		}
	}
	if _, err := upstream.Write(ex.request.again); err != nil {
		return nil //nolint:nilerr // as above
	}
	hit(ex.record, ex.plan.Repeat)
	ex.record.Update(func(e *journal.Entry) { e.Forwarded++ })
	for reader := bufio.NewReader(upstream); ; {
		second, err := http.ReadResponse(reader, &ex.request.Request)
		if err != nil {
			return nil //nolint:nilerr // the relay meets the end of the connection by itself
		}
		// Close would leave the body of a closing reply unread, for the relay to pass on.
		_, _ = consume(second.Body, nil)
		_ = second.Body.Close()
		if second.StatusCode/100 != 1 {
			ex.record.Update(func(e *journal.Entry) { e.RepeatStatus = second.StatusCode })

			return nil
		}
	}
}
