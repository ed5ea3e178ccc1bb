package http1

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// session relays one connection. net/http finds where each message ends, and the original bytes are forwarded.
type session struct {
	*proto.Session[*clientRequest]
	web     web.Conn
	current *exchange // the request that is being read
}

type exchange = proto.Pending[*clientRequest]

type clientRequest struct {
	http.Request           // a plain one has no Header until header is called
	head                   string
	heldBody               []byte // what a fault has read of the body already
	heldWhole, triedToHold bool
	again                  []byte // the whole request, if it is to be sent twice
	continued              bool   // the link has sent 100 Continue
}

// parseRequest leaves head to the caller.
func parseRequest(r *bufio.Reader) (*clientRequest, error) {
	request, err := http.ReadRequest(r)
	if err != nil {
		return nil, err
	}
	if request.ProtoMajor != 1 {
		return nil, fmt.Errorf("it is %s", request.Proto)
	}
	if request.Host != "" {
		request.Header["Host"] = []string{request.Host}
	}
	return &clientRequest{Request: *request}, nil
}

func (r *clientRequest) header() http.Header {
	if r.Header == nil {
		parsed, _ := parseRequest(bufio.NewReaderSize(strings.NewReader(r.head), len(r.head))) // a plain head always parses
		r.Header = parsed.Header
	}
	return r.Header
}

// Serve relays a connection.
func Serve(c *proto.Conn) {
	const buffer = 4 << 10
	s := &session{Session: proto.NewSession[*clientRequest](c, buffer), web: web.NewConn(c)}
	s.Start(s.relayReplies)
	upgrading := false
	s.RelayRequests(func() error {
		request, err := s.readRequest(upgrading)
		if err != nil {
			return err
		}
		upgrading = request.Method == http.MethodConnect || request.Header["Upgrade"] != nil
		return s.handle(request)
	}, notHTTP)
}

// notHTTP words a parse error without the text that net/http quotes, which may hold a credential.
func notHTTP(err error) string {
	reason, _, _ := strings.Cut(fmt.Sprint(err), `"`)
	reason, _, _ = strings.Cut(reason, ":")
	return "not HTTP/1 (" + strings.TrimSpace(reason) + ")"
}

func (s *session) readRequest(upgrading bool) (*clientRequest, error) {
	r := s.Requests
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	if upgrading {
		s.AwaitReplies() // only the reply tells whether these bytes are HTTP
	}
	if s.IsOpaque() {
		return nil, errors.New("the upstream's reply was not")
	}
	if request := readPlainRequest(r.Reader); request != nil {
		return request, nil
	}
	r.Check = startsRequest
	defer func() { r.Check = nil }()
	// RFC 9112 lets blank lines come before a request.
	for next, _ := r.Peek(1); len(next) > 0 && (next[0] == '\r' || next[0] == '\n'); next, _ = r.Peek(1) {
		_, _ = r.Discard(1)
	}
	request, err := parseRequest(r.Reader)
	if err == nil {
		request.head = string(r.Parsed())
	}
	return request, err
}

var (
	knownMethods = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT")
	lineSoFar    = regexp.MustCompile(`^[A-Z_-]+ [^\x00-\x20]*( (H|HT|HTT|HTTP|HTTP/[\d.]*\r?)?)?$`)
)

// startsRequest refuses to wait for the end of a first line that cannot be a
// request's, since a client of another protocol may never send one.
func startsRequest(held []byte) error {
	held = bytes.TrimLeft(held, "\r\n")
	if bytes.IndexByte(held, '\n') >= 0 {
		return nil
	}
	held = held[:min(len(held), 256)]
	if lineSoFar.Match(held) || slices.ContainsFunc(knownMethods, func(m string) bool { return strings.HasPrefix(m, string(held)) }) {
		return nil
	}
	return errors.New("it does not start like a request")
}

// handle journals a request and does with it what the faults decide.
func (s *session) handle(request *clientRequest) error {
	_, headers, _ := strings.Cut(strings.TrimLeft(request.head, "\r\n"), "\n")
	ex := &exchange{Request: request, Exchange: s.Begin(s.Context(), &journal.Entry{Method: request.Method, Target: request.RequestURI, RawHeaders: headers})}
	defer ex.Room.Release()
	s.current = ex
	err := ex.Run(s)
	s.current = nil
	return err
}

// Call implements proto.Request.
func (s *session) Call() *toxics.Call {
	ex := s.current
	return &toxics.Call{Method: ex.Request.Method, Target: ex.Request.RequestURI, Header: ex.Request.header, Body: func() []byte {
		whole := s.holdBody(ex)
		return ex.BodyToMatch(ex.Request.heldBody, whole)
	}}
}

// Hold implements proto.Request.
func (s *session) Hold() bool { return s.current.Request.Body == http.NoBody || s.holdBody(s.current) }

// Abort implements proto.Request.
func (s *session) Abort(end journal.End) error { return s.AbortAfterReplies(&s.current.Exchange, end) }

func (r *clientRequest) awaitsContinue() bool {
	return !r.continued && r.Body != http.NoBody && strings.EqualFold(r.Header.Get("Expect"), "100-continue")
}

// holdBody reads the request's body without forwarding it, and reports whether all of it could be held.
func (s *session) holdBody(ex *exchange) bool {
	r := ex.Request
	if !r.triedToHold && ex.Room.Grow(r.ContentLength) {
		if r.awaitsContinue() {
			s.AwaitReplies()
			_ = s.Client.Send([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
			r.continued = true
		}
		s.Requests.HoldBody(r.ContentLength)
		r.heldBody, r.heldWhole, _ = ex.Room.Hold(r.Body, r.ContentLength) // readBody meets the error again
	}
	r.triedToHold = true
	return r.heldWhole
}

// Forward implements proto.Request.
func (s *session) Forward() error {
	r, ex := s.Requests, s.current
	if changes := s.web.RequestChanges(&ex.Exchange, ex.Request.header); changes != nil {
		r.ReplaceHead(len(ex.Request.head), editHead([]byte(ex.Request.head), changes))
	}
	if ex.Repeats() {
		ex.Request.again = bytes.Clone(r.Parsed())
	}
	if !s.Expect(ex) {
		return proto.ErrHungUp
	}
	ex.Sent()
	r.Mode = proto.Passing
	err := s.readBody(ex)
	if err == nil && ex.Request.again != nil {
		s.AwaitReplies() // the copy goes out on this connection, ahead of later requests
	}
	return err
}

// readBody lets the recorder pass or drop the request's body.
func (s *session) readBody(ex *exchange) error {
	if request := ex.Request; request.Body != http.NoBody {
		var notes web.BodyNotes
		notes.See(request.heldBody)
		request.heldBody = nil
		err := relay.Consume(request.Body, notes.See)
		ex.Record.Update(notes.Write)
		if err != nil {
			return err
		}
	}
	s.Requests.EndMessage()
	return nil
}

// Answer implements proto.Request. It waits until earlier requests have their replies.
func (s *session) Answer(answer toxics.Answer) error {
	ex, request := s.current, s.current.Request
	// A client that waits for 100 Continue may or may not go on to send the body.
	closing := request.Close || request.awaitsContinue() || strings.EqualFold(answer.Header.Get("Connection"), "close")
	s.AwaitReplies()
	web.Answered(&ex.Exchange, answer, "")
	err := s.Client.Send(formatAnswer(answer, &request.Request, closing))
	s.Requests.Mode = proto.Dropping
	if err == nil && !request.awaitsContinue() {
		err = s.readBody(ex)
	}
	if err != nil || closing {
		s.HangUp(journal.Done)
		return proto.ErrHungUp
	}
	return nil
}

func formatAnswer(answer toxics.Answer, request *http.Request, closing bool) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "HTTP/1.1 %d %s\r\n", answer.Status, http.StatusText(answer.Status))
	_ = answer.Header.WriteSubset(&out, map[string]bool{"Connection": true})
	if closing {
		out.WriteString("Connection: close\r\n")
	} else if request.ProtoMinor == 0 {
		out.WriteString("Connection: keep-alive\r\n")
	}
	if web.StatusHasBody(answer.Status) {
		fmt.Fprintf(&out, "Content-Length: %d\r\n", len(answer.Body))
	}
	out.WriteString("\r\n")
	if web.StatusHasBody(answer.Status) && request.Method != http.MethodHead {
		out.WriteString(answer.Body)
	}
	return out.Bytes()
}
