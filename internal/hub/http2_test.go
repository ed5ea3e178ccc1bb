package hub

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/faultproxy/faultproxy/internal/journal"
	linkhttp2 "github.com/faultproxy/faultproxy/internal/proto/http2"
	"github.com/faultproxy/faultproxy/internal/proto/web"
)

// mirror sends a request's body back as it comes, and its headers and trailers too.
func mirror(w http.ResponseWriter, r *http.Request) {
	w.Header()["Date"], w.Header()["X-Many"] = nil, r.Header["X-Many"]
	w.Header().Set("X-Target", r.RequestURI)
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		w.(http.Flusher).Flush()
		var n int
		n, err = r.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
	w.Header().Set(http.TrailerPrefix+"X-Sum", r.Trailer.Get("X-Sum"))
}

func TestHTTP2ThroughALinkEqualsDirect(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		upstream := serveWeb(t, way.serverTLS(t), mirror)
		r, client := way.open(t, upstream), webClient(t, 2)
		call := func(base, method string, size int) string {
			request, err := http.NewRequest(method, base+"//a/../b%2F?c=%zz", io.MultiReader(strings.NewReader(noise(1, size))))
			require.NoError(t, err)
			request.Header["X-Many"], request.Trailer = []string{"b", "", strings.Repeat("long", linkhttp2.FrameSize)}, http.Header{"X-Sum": {"7"}}
			reply, err := client.Do(request)
			require.NoError(t, err)
			defer reply.Body.Close()
			body, err := io.ReadAll(reply.Body)
			require.NoError(t, err)
			return fmt.Sprint(reply.Proto, reply.Status, sha256.Sum256(body), reply.Trailer, reply.Header)
		}
		for method, size := range map[string]int{"POST": 3 * linkhttp2.StreamWindow, "PUT": 1, "DELETE": 0} {
			direct := call(web.Scheme(way.back)+"://"+upstream, method, size)
			require.Contains(t, direct, "X-Sum:[7]")
			assert.True(t, direct == call(web.Scheme(way.front)+"://"+r.addr, method, size), method)
		}
	})
}

func TestCurlSpeaksHTTP2ThroughALink(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("0123456789", linkhttp2.StreamWindow/4)
	upload := "@" + pemFile(t, body)
	for _, c := range []struct {
		way           h2Way
		flag, version string
	}{
		{h2Way{}, "--http2-prior-knowledge", "2"},
		{h2Way{}, "--http2", "1.1"}, // Go's server declines the upgrade
		{h2Way{true, true}, "--http2", "2"},
		{h2Way{true, true}, "--http1.1", "1.1"},
		{h2Way{true, false}, "--http2", "2"},
		{h2Way{true, false}, "--http1.1", "1.1"},
		{h2Way{false, true}, "--http2-prior-knowledge", "2"},
		{h2Way{false, true}, "--http1.1", "1.1"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := c.way.open(t, serveWeb(t, c.way.serverTLS(t), func(w http.ResponseWriter, r *http.Request) {
				whole, _ := io.ReadAll(r.Body)
				_, _ = w.Write(whole)
			}))
			post := func() string {
				return runCurl(t, c.flag, "--data-binary", upload, "-w", " %{http_version} %{http_code}", web.Scheme(c.way.front)+"://"+r.addr)
			}
			assert.Equal(t, "BODY "+c.version+" 200", strings.Replace(post(), body, "BODY", 1))
			r.inject("status: 503")
			assert.Equal(t, "Service Unavailable\n "+c.version+" 503", post())
		})
	}
}

func TestAFaultOnOneStreamSparesTheOthers(t *testing.T) {
	const whole, reset = `^200 {"id":1,"n":2}$`, "INTERNAL_ERROR"
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		var served atomic.Int32
		r := way.open(t, serveWeb(t, way.serverTLS(t), func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				mirror(w, r)
				return
			}
			served.Add(1)
			fmt.Fprint(w, `{"id":1,"n":2}`)
		}))
		client, base := webClient(t, 2), web.Scheme(way.front)+"://"+r.addr
		client.Timeout = 4 * testTimeout
		source, say := io.Pipe()
		defer say.Close()
		open, err := client.Post(base, "", source)
		require.NoError(t, err)
		defer open.Body.Close()
		othersWork := func() {
			_, err := io.WriteString(say, "a")
			require.NoError(t, err)
			_, err = io.ReadFull(open.Body, make([]byte, 1))
			require.NoError(t, err)
			require.Regexp(t, whole, fetchText(client, base+"/other"))
		}
		for _, c := range []struct {
			fault, want string
			served      int32
			end         journal.End
		}{
			{"delay: 1h", whole, 1, journal.Done},
			{"hang: true", reset, 0, journal.Cut},
			{"hang: 1ms", reset, 0, journal.Cut},
			{"reset: true", reset, 0, journal.Reset},
			{"drop_reply: true", reset, 1, journal.Cut},
			{"duplicate: true", whole, 2, journal.Done},
			{"status: {code: 503, headers: {Connection: close}}", "^503 Service Unavailable\n$", 0, journal.Done},
			{"status: 204", "^204 $", 0, journal.Done},
			{"rate_limit: 1/h", "^429", 0, journal.Done},
			{"body: other", "^200 other$", 1, journal.Done},
			{"edit: {remove: $.id}", `^200 {"n":2}$`, 1, journal.Done},
			{"truncate: 50%", `^200 {"id":1 .*` + reset, 1, journal.Cut},
			{"stall: 50%", whole, 1, journal.Done},
			{"drip: 1B/s", whole, 1, journal.Done},
		} {
			id := r.inject("match: /target, " + c.fault)
			if strings.HasPrefix(c.fault, "rate_limit") {
				require.Regexp(t, whole, fetchText(client, base+"/target"))
			}
			served.Store(0)
			entry, got := len(r.entries()), make(chan string, 1)
			go func() { got <- fetchText(client, base+"/target") }()
			r.awaitHit(id)
			othersWork()
			r.clear(id)
			assert.Regexp(t, c.want, <-got, c.fault)
			assert.Equal(t, c.served+1, served.Load(), c.fault)
			assert.Equal(t, c.end, r.ended(entry).End, c.fault)
			othersWork()
		}
		assert.EqualValues(t, 1, r.status().Connections)
	})
}

func TestMatchingAnHTTP2BodyAnswersExpectContinue(t *testing.T) {
	t.Parallel()
	r := h2Way{}.open(t, serveWeb(t, nil, mirror))
	r.inject("match: {json: {$.n: 1}}, status: {code: 409, body: taken}")
	for body, want := range map[string]string{`{"n":1}`: "taken", `{"n":2}`: `{"n":2}`} {
		request, err := http.NewRequest(http.MethodPost, "http://"+r.addr, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Expect", "100-continue")
		reply, err := webClient(t, 2).Do(request)
		require.NoError(t, err)
		got, _ := io.ReadAll(reply.Body)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, want, string(got))
	}
}

func TestHTTP1sOwnHeadersStayOutOfHTTP2(t *testing.T) {
	t.Parallel()
	upstream := serveWeb(t, nil, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	r := openRig(t, 1, fmt.Sprintf("{upstream: 'h2c://%s', rewrite: {headers: {Connection: close}}}", upstream))
	r.inject("edit: {headers: {Keep-Alive: timeout=5}}")
	assert.Equal(t, "hello", runCurl(t, "--http2-prior-knowledge", "http://"+r.addr))
}

func TestTheJournalSaysWhenAnUpstreamLacksHTTP2(t *testing.T) {
	t.Parallel()
	r := newRig(t, "h2c")
	failed := make(chan string)
	go func() { failed <- fetchText(webClient(t, 2), "http://"+r.addr) }()
	acceptPeer(t, r.upstream).send("HTTP/1.1 400 Bad Request\r\n\r\n")
	assert.NotRegexp(t, "^400|Timeout", <-failed)
	assert.Contains(t, r.ended(0).Note, "write it as http://")
}

func TestOnlyPingsThatTheUpstreamWouldExpectReachIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "h2c")
	front, back := r.connect()
	client, server := http2.NewFramer(front, front), http2.NewFramer(back, back)
	front.tell(back, http2.ClientPreface)
	require.NoError(t, server.WriteSettings())
	require.NoError(t, client.WriteSettings())
	nextPing := func(from *http2.Framer) string {
		for {
			frame, err := from.ReadFrame()
			require.NoError(t, err)
			if ping, ok := frame.(*http2.PingFrame); ok {
				return fmt.Sprint(ping.Data[0], ping.IsAck())
			}
		}
	}
	id := r.inject("hang: true")
	const getSlash = "\x82\x86\x84" // from HPACK's static table
	require.NoError(t, client.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte(getSlash), EndHeaders: true, EndStream: true}))
	r.awaitHit(id)
	require.NoError(t, client.WritePing(false, [8]byte{1}))
	assert.Equal(t, "1 true", nextPing(client), "the upstream knows of no stream to keep alive")

	require.NoError(t, client.WriteRSTStream(1, http2.ErrCodeCancel))
	require.NoError(t, client.WritePing(false, [8]byte{2}))
	assert.Equal(t, "2 false", nextPing(server))
	require.NoError(t, server.WritePing(true, [8]byte{2}))
	assert.Equal(t, "2 true", nextPing(client))
}
