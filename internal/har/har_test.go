package har

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ask returns the status and the body with which a tape answers a request such as "POST /a BODY".
func ask(t *testing.T, p *Player, request string) string {
	t.Helper()
	parts := strings.SplitN(request+" ", " ", 3)
	r, err := http.NewRequest(parts[0], "http://api.test"+parts[1], strings.NewReader(strings.TrimSpace(parts[2])))
	require.NoError(t, err)
	reply, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return p.For(new(Visit)).Dial(ctx)
	}}).RoundTrip(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.Status[:4] + string(body)
}

func play(t *testing.T, tape *Tape) *Player {
	p, err := NewPlayer(tape, Leeway{})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func TestOnlyWhatVariesFromRunToRunIsIgnored(t *testing.T) {
	for recorded, requests := range map[string]map[string]bool{
		"GET /users/17?page=2&sort=a":                    {"GET /users/17?sort=a&page=2": true, "GET /users/17?page=3&sort=a": false, "GET /users/18?page=2&sort=a": false, "PUT /users/17?page=2&sort=a": false},
		"GET /users/123456789":                           {"GET /users/987654321": false},
		"GET /a?since=2027-01-02T03:04:05Z&_=1&token=aa": {"GET /a?since=2027-02-03T04%3A05%3A06Z&_=2&token=bb": true},
		`POST /q {"query":"a","at":1799000000,"nonce":"x"}`: {
			`POST /q {"nonce": "y", "at": 1799000999, "query": "a"}`: true, `POST /q {"query":"b","at":1799000000,"nonce":"x"}`: false,
		},
	} {
		parts, tape := strings.SplitN(recorded+" ", " ", 3), new(Tape)
		tape.Add(&Exchange{Method: parts[0], Host: "api.test", Target: parts[1], Body: []byte(strings.TrimSpace(parts[2])), Reply: Reply{Status: http.StatusOK}})
		for request, fits := range requests {
			assert.Regexp(t, map[bool]string{true: "^200", false: "^501 .*The nearest"}[fits], ask(t, play(t, tape), request), request)
		}
	}
}

func TestFilesThatOthersSaved(t *testing.T) {
	tape, err := Load("testdata/browser.har")
	require.NoError(t, err)
	p := play(t, tape)
	assert.Equal(t, "200 first", ask(t, p, "GET /twice"))
	assert.Equal(t, "200 second", ask(t, p, "GET /twice"))
	assert.Equal(t, "200 from the cache", ask(t, p, "GET /cached"))
	assert.Equal(t, "201 ", ask(t, p, "POST /upload any body"))
	assert.Contains(t, ask(t, p, "GET /dropped"), "without its content")
	assert.Contains(t, ask(t, p, "GET /blocked"), "no entry")

	tape, err = Load("testdata/mitmproxy.har")
	require.NoError(t, err)
	assert.Equal(t, "200 \x00\x01\xfe\xff", ask(t, play(t, tape), "GET /binary"))
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "not JSON",
		"{\n\"log\": {\n,":            "x.har:3: this is not JSON",
		`{"entries": []}`:             "no log.entries",
		`{"log": {"entries": 3}}`:     "log.entries cannot be a JSON number",
		`{"log": {"entries": [{}]}}`:  "entry 1: its request needs a method and a url",
		"\ufeff{\"log\": {\"a\": 1}}": "no log.entries",
	} {
		path := filepath.Join(t.TempDir(), "x.har")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatCannotBeReadIsNotSaved(t *testing.T) {
	tape := new(Tape)
	tape.Add(&Exchange{Method: http.MethodGet, Host: "api.test", Target: "/", Reply: Reply{
		Status: http.StatusOK, Header: http.Header{"Content-Encoding": {"br"}}, Body: []byte("stored as it is: hunter2"),
	}})
	text, _, err := tape.HAR("1")
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter2")
	assert.Contains(t, string(text), `"_end": "missing"`)
}

// FuzzRecorder holds that no traffic, however broken, makes reading a recording panic.
func FuzzRecorder(f *testing.F) {
	f.Add([]byte("GET /a HTTP/1.1\r\nHost: a\r\n\r\n"), []byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"))
	f.Add([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x03\x01\x05\x00\x00\x00\x01\x82\x86\x84"), []byte("\x00\x00\x01\x01\x05\x00\x00\x00\x01\x88"))
	f.Fuzz(func(t *testing.T, sent, received []byte) {
		recorder, tape := new(Recorder), new(Tape)
		tap := recorder.NewTap(Destination{To: "a:80"})
		tap.Sent(sent)
		tap.Received(received, io.EOF)
		require.NoError(t, recorder.AddTo(tape))
		_, _, err := tape.HAR("1")
		require.NoError(t, err)
	})
}

func TestFilesAreSavedAsTheyCameAndAnswersAreMasked(t *testing.T) {
	const code = "def f(password=None): pass\n"
	tape, same := new(Tape), map[string]string{"application/zip": "PK\x00\xff Pw=\x01abcdefgh", "text/x-python": code}
	add := func(contentType, body string) {
		tape.Add(&Exchange{Method: http.MethodGet, Host: "api.test", Target: "/" + contentType, Reply: Reply{
			Status: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: []byte(body),
		}})
	}
	for contentType, body := range same {
		add(contentType, body)
	}
	add("application/json", `{"password":73737373,"token":"abc"}`)
	text, changed, err := tape.HAR("1")
	require.NoError(t, err)
	assert.Equal(t, 1, changed)
	path := filepath.Join(t.TempDir(), "x.har")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	tape, err = Load(path)
	require.NoError(t, err)
	for contentType, body := range same {
		assert.Equal(t, "200 "+body, ask(t, play(t, tape), "GET /"+contentType))
	}
	assert.Equal(t, `200 {"password":0,"token":"***"}`, ask(t, play(t, tape), "GET /application/json"))
}

func TestAGRPCReadNeverGetsTheReplyToAnother(t *testing.T) {
	call := func(method, key string) *Exchange {
		return &Exchange{Method: http.MethodPost, Target: "/kv.KV/" + method, Header: http.Header{"Content-Type": {"application/grpc"}}, Body: []byte("\x00\x00\x00\x00\x01" + key)}
	}
	tape := new(Tape)
	tape.Add(call("Range", "a"), call("Put", "a"))
	assert.Len(t, tape.fitting(call("Range", "a"), false), 1)
	assert.Empty(t, tape.fitting(call("Range", "b"), false))
	assert.Len(t, tape.fitting(call("Put", "b"), false), 1)
}
