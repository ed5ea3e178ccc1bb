package http1

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// repeat sends a request again and discards the reply, while the first reply is
// held back, so that a client which has its answer knows that both have arrived.
func (s *session) repeat(ex *exchange, first *http.Response, replies *proto.Recorder, room *proto.Allowance) (err error) {
	replies.HoldBody(-1)
	whole := true
	if first.Body != http.NoBody {
		var body []byte
		body, whole, err = room.Hold(first.Body, first.ContentLength)
		first.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), first.Body))
	}
	if err != nil {
		return err
	}
	upstream := replies.Source()
	if first.Close || ex.Request.Close || !whole {
		upstream, err = s.Connect()
		if err != nil {
			return nil //nolint:nilerr // the first reply still stands, and the fault has not fired
		}
		defer upstream.Close()
		defer context.AfterFunc(s.Context(), func() { _ = upstream.Close() })()
		if s.Handshake(upstream) != nil {
			return nil
		}
	}
	if _, err := upstream.Write(ex.Request.again); err != nil {
		return nil //nolint:nilerr // as above
	}
	ex.Repeated()
	for reader := bufio.NewReader(upstream); ; {
		second, err := http.ReadResponse(reader, &ex.Request.Request)
		if err != nil {
			return nil //nolint:nilerr // the relay meets the end of the connection by itself
		}
		// Close would leave the body of a closing reply unread, for the relay to pass on.
		_ = relay.Consume(second.Body, nil)
		_ = second.Body.Close()
		if second.StatusCode/100 != 1 {
			ex.RepeatReplied(proto.Outcome{Status: second.StatusCode})

			return nil
		}
	}
}
