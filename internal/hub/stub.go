package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Stub is a link's canned replies: routes, of which the first that matches answers, or a HAR file.
type Stub struct {
	Routes    []StubRoute
	Recording conf.FilePath
}

// StubRoute is one route of a Stub.
type StubRoute struct {
	Match *toxics.Match
	Reply StubReply
}

// StubReply is what a route answers.
type StubReply struct {
	Status  int               `key:"status" doc:"The default is 200"`
	Headers map[string]string `key:"headers" doc:"Headers to send"`
	Body    toxics.Payload    `key:"body,short" doc:"Text, or a map or list to send as JSON"`
	JSON    conf.Value        `key:"json" doc:"A value to send as JSON"`
}

// Validate implements conf.Validator.
func (r *StubReply) Validate() error {
	if r.Body != "" && r.JSON.Node != nil {
		return errors.New("a reply has a body or json, not both")
	}
	return (&toxics.Status{Code: cmp.Or(r.Status, http.StatusOK), Headers: r.Headers}).Validate()
}

func (r *StubReply) answer() toxics.Answer {
	if r.JSON.Node == nil {
		return toxics.NewAnswer(cmp.Or(r.Status, http.StatusOK), r.Headers, string(r.Body))
	}
	answer := toxics.NewAnswer(cmp.Or(r.Status, http.StatusOK), r.Headers, "{}")
	answer.Body = r.JSON.JSON()
	return answer
}

// DecodeNode implements conf.Decodable.
func (s *Stub) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind == conf.Scalar && strings.HasSuffix(strings.ToLower(n.Text), ".har") {
		return d.Decode(n, &s.Recording)
	}
	if n.Kind != conf.Map {
		return errors.New("a stub is a map from route to reply, such as GET /health: {body: ok}, or the name of a .har file")
	}
	s.Routes = make([]StubRoute, len(n.Pairs))
	for i, p := range n.Pairs {
		if err := cmp.Or(d.Decode(p.Key, &s.Routes[i].Match), d.Decode(p.Value, &s.Routes[i].Reply)); err != nil {
			return err
		}
	}
	return nil
}

// size is about how much memory the stub takes.
func (s *Stub) size() (size int) {
	for _, route := range cmp.Or(s, new(Stub)).Routes {
		size += conf.Encode(route.Match).Size() + conf.Encode(route.Reply).Size()
	}
	return size
}

// stubServer is the upstream of a stub link. Being a real server, it meets
// every fault as any other upstream does.
type stubServer struct {
	relay.Dialled
	server  http.Server
	serving sync.WaitGroup
	player  *har.Player // in place of the rest, for a recording
}

// Dial implements relay.Upstream.
func (s *stubServer) Dial(ctx context.Context) (relay.Stream, error) {
	if s.player != nil {
		return s.player.For(new(har.Visit)).Dial(ctx)
	}
	return s.Dialled.Dial(ctx)
}

var stubProtocol = http1.Protocol

func startStub(link string, stub *Stub, room *semaphore.Weighted) (*stubServer, error) {
	if stub.Recording != "" {
		tape, err := har.Load(string(stub.Recording))
		if err != nil {
			return nil, err
		}
		player, err := har.NewPlayer(tape, har.Leeway{AnyBody: true})
		if err != nil {
			return nil, err
		}
		return &stubServer{player: player}, nil
	}
	listener, err := relay.ListenTCP("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &stubServer{Dialled: relay.Dialled(listener.Addr().String())}
	s.server.ErrorLog, s.server.ReadHeaderTimeout = log.New(io.Discard, "", 0), time.Hour
	s.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		allowance := proto.NewAllowance(r.Context(), room, nil)
		answer := stub.answer(link, r, &allowance)
		allowance.Release()
		_, _ = io.Copy(io.Discard, r.Body)
		maps.Copy(w.Header(), answer.Header)
		w.Header().Set("Content-Length", fmt.Sprint(len(answer.Body)))
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body)
	})
	s.serving.Go(func() { _ = s.server.Serve(listener) })
	return s, nil
}

func (s *Stub) answer(link string, r *http.Request, allowance *proto.Allowance) toxics.Answer {
	call := &toxics.Call{Method: r.Method, Target: r.RequestURI, Header: func() http.Header { return r.Header }}
	call.Body = sync.OnceValue(func() []byte {
		body, _, _ := allowance.Hold(r.Body, r.ContentLength) // what is not whole does not parse
		return body
	})
	for _, route := range s.Routes {
		if route.Match.Matches(call) {
			return route.Reply.answer()
		}
	}
	route := r.Method + " " + r.URL.EscapedPath()
	hint := fmt.Sprintf("The stub %s has no route for %s. Add one under links.%[1]s.stub:\n  %[2]s: {status: 200, body: ...}\n", link, route)
	return toxics.NewAnswer(http.StatusNotImplemented, map[string]string{"Content-Type": "text/plain; charset=utf-8"}, hint)
}

func (s *stubServer) close() {
	if s.player != nil {
		s.player.Close()
	}
	_ = s.server.Close()
	s.serving.Wait()
}
