package http1

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var plainOrNot = map[string]bool{
	"GET /a?b=%zz HTTP/1.1\r\nHost: a\r\nconnection: x, Close\r\n\r\nGET":                                    true,
	"POST /a HTTP/1.1\r\ncontent-length:  02 \r\n\r\nabc":                                                    true,
	"HTTP/1.1 429 Slow\r\nContent-Type:\r\nContent-Type: b\r\nRetry-After: 3\r\nContent-Length: 1\r\n\r\n{}": true,
	"HTTP/1.1 200\r\nContent-Type: a/b\r\nContent-Length: 0\r\n\r\n":                                         true,

	"GET /%zz HTTP/1.1\r\n\r\n":                                                false,
	"GET /a b HTTP/1.1\r\n\r\n":                                                false,
	"GET / HTTP/1.0\r\n\r\n":                                                   false,
	"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n":                             false,
	"GET / HTTP/1.1\r\nA: b\r\n Content-Length: 1\r\n\r\nx":                    false,
	"GET / HTTP/1.1\nA: b\n\n":                                                 false,
	"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n":                             false,
	"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nx":    false,
	"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx":      false,
	"POST / HTTP/1.1\r\nContent-Length: +1\r\n\r\nx":                           false,
	"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nxx":                           false,
	"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n":           false,
	"HTTP/1.1 304 Not Modified\r\nContent-Length: 1\r\n\r\nH":                  false,
	"HTTP/1.1 103 Early Hints\r\nContent-Length: 0\r\n\r\n":                    false,
	"HTTP/1.1 200 OK\r\n\r\nuntil the close":                                   false,
	"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip\r\n\r\nx": false,
}

func filled(message string) *bufio.Reader {
	r := bufio.NewReader(strings.NewReader(message))
	_, _ = r.Peek(1)
	return r
}

// agreesWithNetHTTP reports whether the message is plain.
func agreesWithNetHTTP(t *testing.T, message, method string) (plain bool) {
	all := func(r io.Reader) string {
		text, err := io.ReadAll(r)
		require.NoError(t, err)
		return string(text)
	}
	quick, full := filled(message), filled(message)
	if got := readPlainRequest(quick); got != nil {
		want, err := parseRequest(full)
		require.NoError(t, err)
		assert.Equal(t, want.Method+" "+want.RequestURI, got.Method+" "+got.RequestURI)
		assert.Equal(t, want.Close, got.Close)
		assert.Equal(t, want.ProtoMinor, got.ProtoMinor)
		assert.Equal(t, want.ContentLength, got.ContentLength)
		assert.Equal(t, want.Body == http.NoBody, got.Body == http.NoBody)
		assert.Equal(t, want.Header, got.header())
		assert.Equal(t, all(want.Body), all(got.Body))
		plain = true
	} else if got, ok := readPlainReply(quick, method); ok {
		want, err := http.ReadResponse(full, &http.Request{Method: method})
		require.NoError(t, err)
		defer want.Body.Close()
		assert.Equal(t, want.StatusCode, got.status)
		assert.Equal(t, want.Header.Get("Content-Type"), string(got.contentType))
		assert.Equal(t, want.Header.Get("Retry-After"), string(got.retryAfter))
		assert.Equal(t, all(want.Body), string(got.body))
		plain = true
	}
	assert.Equal(t, all(full), all(quick), "what follows the message")
	return plain
}

func TestOnlyPlainMessagesSkipTheParser(t *testing.T) {
	for message, plain := range plainOrNot {
		assert.Equal(t, plain, agreesWithNetHTTP(t, message, http.MethodGet), "%q", message)
	}
}

func FuzzPlainMessages(f *testing.F) {
	for message := range plainOrNot {
		f.Add(message, http.MethodGet)
		f.Add(message, http.MethodHead)
	}
	f.Fuzz(func(t *testing.T, message, method string) { agreesWithNetHTTP(t, message, method) })
}
