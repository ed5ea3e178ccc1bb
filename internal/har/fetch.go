package har

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// fetchOnce adds a read to the tape, unless another run has just done so. It returns nil if the destination does not answer.
func (t *Tape) fetchOnce(ctx context.Context, v *Visit, request *Exchange) []*Exchange {
	t.fetching.Lock()
	defer t.fetching.Unlock()
	if fitting := t.fitting(request, false); fitting != nil || v.fetch(ctx, request) != nil {
		return fitting
	}
	t.Add(request)
	return []*Exchange{request}
}

// fetch gets the reply to a read from the destination itself.
func (v *Visit) fetch(ctx context.Context, x *Exchange) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, x.Method, x.URL(), bytes.NewReader(x.Body))
	if err != nil {
		return err
	}
	request.Header = x.Header.Clone()
	request.Header.Del("Accept-Encoding") // the tape may be saved, and has to be readable
	transport := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: v.Roots()},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return v.Real.Dial(ctx) },
	}
	if x.isGRPC() {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, MaxSize))
	if len(body) == MaxSize {
		return errors.New("the reply is too large to record")
	}
	x.HTTP2, x.Reply = x.isGRPC(), Reply{Status: reply.StatusCode, Header: reply.Header, Trailer: reply.Trailer, Body: body}
	return err
}
