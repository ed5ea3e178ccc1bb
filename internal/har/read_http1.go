package har

import (
	"bufio"
	"errors"
	"io"
	"net/http"
)

func (t *Tap) readHTTP1() (all []*Exchange) {
	requests, replies, buffer := bufio.NewReader(&t.sent), bufio.NewReader(&t.received), make([]byte, 32<<10)
	for {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return all
		}
		x := &Exchange{Destination: t.destination, Started: t.sent.now, Method: request.Method, Host: request.Host, Target: request.URL.RequestURI(), Header: request.Header}
		x.Body, _ = io.ReadAll(request.Body) // an upstream may answer before it has all
		reply, err := finalReply(replies, request)
		if err != nil {
			return all
		}
		x.Reply, x.Took = Reply{Status: reply.StatusCode, Header: reply.Header}, t.received.now.Sub(x.Started)
		for err == nil {
			var n int
			n, err = reply.Body.Read(buffer)
			x.receive(buffer[:n], t.received.now)
		}
		_ = reply.Body.Close()
		x.Reply.Trailer, all = reply.Trailer, append(all, x)
		endsWithConnection := reply.ContentLength < 0 && reply.TransferEncoding == nil && reply.Body != http.NoBody
		if !errors.Is(err, io.EOF) || endsWithConnection && t.unfinished() == Open {
			x.Reply.End = t.unfinished()
		}
		if x.Reply.End != "" || reply.StatusCode == http.StatusSwitchingProtocols || request.Method == http.MethodConnect {
			return all
		}
	}
}

func finalReply(replies *bufio.Reader, request *http.Request) (*http.Response, error) {
	for {
		reply, err := http.ReadResponse(replies, request)
		if err != nil || reply.StatusCode/100 != 1 || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, err
		}
	}
}
