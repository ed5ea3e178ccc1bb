package http1

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/faultproxy/faultproxy/internal/proto/web"
)

// Most messages are plain: HTTP/1.1, with a stated length, and whole in the first
// read. Finding the end of one needs none of the maps that net/http's parser
// builds. Anything else is left to that parser, which a fuzz test holds this file to.

// plainHead is what the link needs of a plain message.
type plainHead struct {
	size                    int // with the blank line
	length                  int // of the body; -1 if not stated
	closes                  bool
	contentType, retryAfter []byte
}

// scanPlain reads the headers after the first line. It reports false for any message that is not plain.
func scanPlain(message []byte) (first []byte, head plainHead, plain bool) {
	first, rest, plain := cutLine(message)
	head.length = -1
	for hosts := 0; plain; {
		var line []byte
		line, rest, plain = cutLine(rest)
		if !plain || len(line) == 0 {
			break
		}
		name, value, named := bytes.Cut(line, []byte(":"))
		value = bytes.Trim(value, " ")
		is := func(known string) bool { return len(name) == len(known) && strings.EqualFold(string(name), known) }
		switch {
		case !named || !isToken(name), is("Transfer-Encoding"), is("Expect"), is("Upgrade"):
			plain = false
		case is("Content-Length"):
			length, err := strconv.ParseUint(string(value), 10, 16)
			head.length, plain = int(length), err == nil && head.length < 0
		case is("Connection"):
			head.closes = head.closes || httpguts.HeaderValuesContainsToken([]string{string(value)}, "close")
		case is("Host"):
			hosts++
			plain = hosts == 1
		case is("Content-Type") && head.contentType == nil:
			head.contentType = line[len(name)+1:]
		case is("Retry-After") && head.retryAfter == nil:
			head.retryAfter = line[len(name)+1:]
		}
	}
	head.size = len(message) - len(rest)
	return first, head, plain && head.length <= len(rest)
}

// cutLine takes a line of printable ASCII that ends in CRLF.
func cutLine(text []byte) (line, rest []byte, found bool) {
	for i, c := range text {
		if c < ' ' || c > '~' {
			rest, found = bytes.CutPrefix(text[i:], []byte("\r\n"))
			return text[:i], rest, found
		}
	}
	return nil, nil, false
}

func isToken(text []byte) bool {
	for _, c := range text {
		if !httpguts.IsTokenRune(rune(c)) {
			return false
		}
	}
	return len(text) > 0
}

// readPlainRequest reads the head of a plain request. For any other it reads nothing, and returns nil.
func readPlainRequest(r *bufio.Reader) *clientRequest {
	message, _ := r.Peek(r.Buffered())
	first, head, plain := scanPlain(message)
	first, current := bytes.CutSuffix(first, []byte(" HTTP/1.1"))
	method, target, _ := bytes.Cut(first, []byte(" "))
	path, _, _ := bytes.Cut(target, []byte("?"))
	if !plain || !current || !isToken(method) || string(method) == http.MethodConnect ||
		!bytes.HasPrefix(path, []byte("/")) || bytes.IndexByte(path, '%') >= 0 || bytes.IndexByte(target, ' ') >= 0 {
		return nil
	}
	request := &clientRequest{head: string(message[:head.size])}
	request.Method, request.RequestURI = request.head[:len(method)], request.head[len(method)+1:len(first)]
	request.ProtoMinor, request.Close, request.Body = 1, head.closes, http.NoBody
	if head.length > 0 {
		request.ContentLength, request.Body = int64(head.length), io.NopCloser(io.LimitReader(r, int64(head.length)))
	}
	_, _ = r.Discard(head.size)
	return request
}

// plainReply is a whole reply. Its slices last until the reader is next used.
type plainReply struct {
	plainHead
	status int
	body   []byte
}

// readPlainReply reads a plain, final reply that has a body. For any other it reads nothing.
func readPlainReply(r *bufio.Reader, method string) (reply plainReply, plain bool) {
	message, _ := r.Peek(r.Buffered())
	first, head, plain := scanPlain(message)
	first, current := bytes.CutPrefix(first, []byte("HTTP/1.1 "))
	code, _, _ := bytes.Cut(first, []byte(" "))
	status, _ := strconv.Atoi(string(code))
	if !plain || !current || len(code) != 3 || status < http.StatusOK || !web.StatusHasBody(status) || head.length < 0 ||
		method == http.MethodHead || method == http.MethodConnect {
		return reply, false
	}
	head.contentType, head.retryAfter = bytes.Trim(head.contentType, " "), bytes.Trim(head.retryAfter, " ")
	_, _ = r.Discard(head.size + head.length)
	return plainReply{head, status, message[head.size:][:head.length]}, true
}
