package link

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
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// httpSession relays HTTP/1. net/http finds where each message ends, and the
// original bytes are forwarded.
type httpSession struct{ *session[*httpRequest] }

type httpExchange = exchange[*httpRequest]

type httpRequest struct {
	http.Request           // a plain one has no Header until header is called
	head                   string
	heldBody               []byte // what a fault has read of the body already
	heldWhole, triedToHold bool
	room                   allowance
	again                  []byte // the whole request, if it is to be sent twice
	continued              bool   // the link has sent 100 Continue
}

// parseRequest leaves head to the caller.
func parseRequest(r *bufio.Reader) (*httpRequest, error) {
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
	return &httpRequest{Request: *request}, nil
}

func (r *httpRequest) header() http.Header {
	if r.Header == nil {
		parsed, _ := parseRequest(bufio.NewReaderSize(strings.NewReader(r.head), len(r.head))) // a plain head always parses
		r.Header = parsed.Header
	}
	return r.Header
}

func relayHTTP(c *conn, upstream *socket) {
	s := httpSession{newSession[*httpRequest](c, httpBuffer)}
	s.readReplies = s.relayReplies
	s.attach(upstream)
	upgrading := false
	s.relayRequests(func() error {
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

func (s httpSession) readRequest(upgrading bool) (*httpRequest, error) {
	r := s.requests
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	if upgrading {
		s.awaitReplies() // only the reply tells whether these bytes are HTTP
	}
	if s.isOpaque() {
		return nil, errors.New("the upstream's reply was not")
	}
	if request := readPlainRequest(r.Reader); request != nil {
		return request, nil
	}
	r.check = startsRequest
	defer func() { r.check = nil }()
	// RFC 9112 lets blank lines come before a request.
	for next, _ := r.Peek(1); len(next) > 0 && (next[0] == '\r' || next[0] == '\n'); next, _ = r.Peek(1) {
		_, _ = r.Discard(1)
	}
	request, err := parseRequest(r.Reader)
	if err == nil {
		request.head = string(r.parsed())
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
func (s httpSession) handle(request *httpRequest) error {
	_, headers, _ := strings.Cut(strings.TrimLeft(request.head, "\r\n"), "\n")
	ex := &httpExchange{request: request}
	ex.record = s.beginRequest(journal.Entry{Method: request.Method, Target: request.RequestURI, RawHeaders: headers})
	request.room = s.allowance(s.ctx, ex.record)
	defer request.room.release()
	if faults := s.link.faultsOnRequests(); len(faults) > 0 {
		ex.plan = toxics.Decide(faults, &toxics.Call{
			Method: request.Method, Target: request.RequestURI, Header: request.header,
			Body: func() []byte { return s.bodyToMatch(s.holdBody(ex), request.heldBody) },
		})
	}
	if ex.plan != nil {
		s.setHeld()
	}
	switch {
	case ex.plan != nil && !s.obstruct(ex):
		return errHungUp
	case ex.plan != nil && ex.plan.Fate == toxics.Answered:
		return s.answer(ex)
	}
	return s.forward(ex)
}

func (r *httpRequest) awaitsContinue() bool {
	return !r.continued && r.Body != http.NoBody && strings.EqualFold(r.Header.Get("Expect"), "100-continue")
}

// holdBody reads the request's body without forwarding it, and reports whether all of it could be held.
func (s httpSession) holdBody(ex *httpExchange) bool {
	r := ex.request
	if !r.triedToHold && r.room.grow(r.ContentLength) {
		if r.awaitsContinue() {
			s.awaitReplies()
			_ = s.front.write([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
			r.continued = true
		}
		s.requests.holdBody()
		r.heldBody, r.heldWhole, _ = r.room.hold(r.Body, r.ContentLength) // readBody meets the error again
	}
	r.triedToHold = true
	return r.heldWhole
}

// bodyToMatch counts a body that is not whole among what the faults could not see.
func (c *conn) bodyToMatch(whole bool, body []byte) []byte {
	if !whole {
		c.link.traffic.unparsed.Add(int64(max(len(body), 1)))
		return nil
	}
	return body
}

func (s httpSession) forward(ex *httpExchange) error {
	r := s.requests
	if changes := s.requestChanges(ex.plan, ex.request.header); changes != nil {
		r.replaceHead(len(ex.request.head), editHead([]byte(ex.request.head), changes))
	}
	if ex.plan != nil && ex.plan.Repeat != nil {
		s.keepForRepeat(ex)
	}
	if !s.connect(ex) {
		return errHungUp
	}
	ex.record.Update(func(e *journal.Entry) { e.Forwarded++ })
	r.mode = passing
	err := s.readBody(ex)
	if err == nil && ex.request.again != nil {
		s.awaitReplies() // the copy goes out on this connection, ahead of later requests
	}
	return err
}

// readBody lets the recorder pass or drop the request's body.
func (s httpSession) readBody(ex *httpExchange) error {
	if request := ex.request; request.Body != http.NoBody {
		var notes bodyNotes
		notes.see(request.heldBody)
		request.heldBody = nil
		_, err := consume(request.Body, notes.see)
		ex.record.Update(notes.write)
		if err != nil {
			return err
		}
	}
	s.requests.endMessage()
	return nil
}

// answer replies in the upstream's place, once earlier requests have their replies.
func (s httpSession) answer(ex *httpExchange) error {
	request, answer := ex.request, ex.plan.Answer
	// A client that waits for 100 Continue may or may not go on to send the body.
	closing := request.Close || request.awaitsContinue() || strings.EqualFold(answer.Header.Get("Connection"), "close")
	s.awaitReplies()
	ex.record.Update(func(e *journal.Entry) {
		e.Status, e.BytesDown, e.RetryAfter = answer.Status, int64(len(answer.Body)), retryAfter(answer.Header)
	})
	ex.record.Finish(journal.Done)
	err := s.front.write(formatAnswer(answer, &request.Request, closing))
	if s.requests.mode = dropping; err == nil && !request.awaitsContinue() {
		err = s.readBody(ex)
	}
	if err != nil || closing {
		s.hangUp(journal.Done)
		return errHungUp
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
	if statusHasBody(answer.Status) {
		fmt.Fprintf(&out, "Content-Length: %d\r\n", len(answer.Body))
	}
	out.WriteString("\r\n")
	if statusHasBody(answer.Status) && request.Method != http.MethodHead {
		out.WriteString(answer.Body)
	}
	return out.Bytes()
}

func statusHasBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}
