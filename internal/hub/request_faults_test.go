package hub

import (
	"bufio"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
)

const (
	getBad   = "GET /bad HTTP/1.1\r\nHost: a\r\n\r\n"
	reply503 = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 20\r\n\r\nService Unavailable\n"
)

// faulted opens a connection through an HTTP link that has one fault.
func faulted(t *testing.T, fault string) (r *rig, id string, client, server *peer) {
	t.Helper()
	t.Parallel()
	r = newRig(t, "http")
	client, server = r.connect()
	return r, r.inject(fault), client, server
}

func TestDelayHoldsThenForwards(t *testing.T) {
	r, id, client, server := faulted(t, "delay: 60ms")
	assert.GreaterOrEqual(t, roundTrip(client, server), 60*time.Millisecond)
	assert.Equal(t, 1, r.hits(id))
	assert.Equal(t, []string{"delay"}, r.ended(0).Faults)
}

func TestDelayForwardsForAClientThatHalfClosed(t *testing.T) {
	r, id, client, server := faulted(t, "delay: 1h")
	client.send(getRoot)
	client.halfClose()
	r.awaitHit(id)
	server.expectSilence()
	r.clear(id)
	server.expect(getRoot)
	server.expectFIN()
	server.tell(client, okReply)
}

func TestDelayOutlivesAnIdleClose(t *testing.T) {
	r, id, client, server := faulted(t, "delay: 1h")
	client.send(getRoot)
	r.awaitHit(id)
	server.halfClose()
	server.expectFIN()
	client.expectSilence()
	r.clear(id)
	server = acceptPeer(t, r.upstream)
	server.expect(getRoot)
	play(client, server, []string{"<" + okReply})
	r.awaitIdle()
}

func TestHangOutlivesAnIdleCloseAndEndsWhenCleared(t *testing.T) {
	r, id, client, server := faulted(t, "hang: true")
	client.send(getRoot)
	r.awaitHit(id)
	server.halfClose()
	server.expectFIN()
	client.expectSilence()
	r.clear(id)
	client.expectFIN()
	assert.Equal(t, journal.Cut, r.ended(0).End)
}

func TestHangEndsWhenTheClientLeaves(t *testing.T) {
	r, id, client, server := faulted(t, "hang: 1h")
	client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n" + noise(1, 100_000))
	r.awaitHit(id)
	require.NoError(t, client.Close())
	server.expectFIN()
	assert.Equal(t, journal.ClientLeft, r.ended(0).End)
	assert.Zero(t, r.ended(0).Forwarded)
	r.awaitIdle()
}

func TestHangClosesWhenItsTimeIsUp(t *testing.T) {
	r, _, client, server := faulted(t, "hang: 60ms")
	client.send(getRoot)
	client.expectFIN()
	server.expectFIN()
	assert.GreaterOrEqual(t, r.ended(0).Duration(), 60*time.Millisecond)
}

func TestResetKeepsTheRequestFromTheUpstream(t *testing.T) {
	r, id, client, server := faulted(t, "reset: true, match: /bad")
	roundTrip(client, server)
	assert.Zero(t, r.hits(id))
	client.send(getBad)
	client.expectRST()
	server.expectRST()
	assert.Equal(t, journal.Reset, r.ended(1).End)
	assert.Equal(t, 1, r.hits(id))
}

func TestDropReplyLetsTheUpstreamAct(t *testing.T) {
	r, id, client, server := faulted(t, "drop_reply: true")
	client.tell(server, getRoot)
	assert.Zero(t, r.hits(id))
	server.send(okReply)
	client.expectFIN()
	e := r.ended(0)
	assert.Equal(t, []int{1, 200, 0, 1}, []int{e.Forwarded, e.Upstream, e.Status, r.hits(id)})
	assert.Equal(t, journal.Cut, e.End)
}

func TestStatusWaitsItsTurnInAPipeline(t *testing.T) {
	r, id, client, server := faulted(t, "status: 503, match: /bad")
	client.send(getRoot + "POST /bad HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi" + getRoot)
	server.expect(getRoot)
	client.expectSilence()
	server.send(okReply)
	server.expect(getRoot)
	server.send(okReply)
	client.expect(okReply + reply503 + okReply)
	assert.Equal(t, []int{503, 0, 1}, []int{r.ended(1).Status, r.ended(1).Forwarded, r.hits(id)})
}

func TestStatusFraming(t *testing.T) {
	t.Parallel()
	const head = "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
	const closing = head + "Connection: close\r\nContent-Length: 7\r\n\r\n" + `{"a":1}`
	for request, want := range map[string]string{
		"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n": head + "Content-Length: 7\r\n\r\n",
		"GET / HTTP/1.0\r\n\r\n":             closing,
		expectHead:                           closing,
	} {
		r := newRig(t, "http")
		r.inject("status: {code: 429, headers: {Retry-After: '1'}, body: {a: 1}}")
		client, _ := r.connect()
		client.send(request)
		client.expect(want)
		if want == closing {
			client.expectFIN()
		} else {
			client.expectSilence()
		}
	}
}

func TestAClosingAnswerThatCannotBeSentEndsTheConnection(t *testing.T) {
	r, _, client, _ := faulted(t, "status: 503")
	hold := r.inject("latency: 1h")
	client.send("GET / HTTP/1.0\r\n\r\n")
	r.awaitHit(hold)
	client.abort()
	r.clear(hold)
	r.awaitIdle()
}

func TestMatchingABodyBehindExpect(t *testing.T) {
	r, id, client, server := faulted(t, "status: 503, match: {json: {$.a: 1}}")
	client.send(expectHead)
	client.expect(continue100)
	client.send(`{"a":2}`)
	server.expect(expectHead + `{"a":2}`)
	server.send(continue100[:10])
	client.expectSilence()
	server.send(continue100[10:] + okReply)
	client.expect(okReply)
	assert.Zero(t, r.hits(id))

	client.send(expectHead + `{"a":1}`)
	client.expect(continue100 + reply503)
}

func TestFaultsOnReplies(t *testing.T) {
	t.Parallel()
	const chunked = chunkedHead + "4\r\n0123\r\n6\r\n456789\r\n0\r\nX-Sum: 1\r\n\r\n"
	const noContent, two = "HTTP/1.1 204 No Content\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno"
	for name, c := range map[string]struct {
		fault, reply, want string
		hits               int
		closes             bool
	}{
		"body":                    {"body: no", okReply, two, 1, false},
		"body of chunks":          {"body: no", chunked, two, 1, false},
		"body that was gzip":      {"body: no", "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx", two, 1, false},
		"body of a 204":           {"body: no", noContent, noContent, 0, false},
		"truncate by share":       {"truncate: 50%", okReply, okHead + "01234", 1, true},
		"truncate by size":        {"truncate: 0B", okReply, okHead, 1, true},
		"truncate chunks":         {"truncate: 30%", chunked, chunkedHead + "3\r\n012\r\n", 1, true},
		"truncate at the end":     {"truncate: 10B", okReply, okReply, 0, false},
		"truncate a 204":          {"truncate: 50%", noContent, noContent, 0, false},
		"stall at the end":        {"stall: 10B", okReply, okReply, 0, false},
		"drip":                    {"drip: 200B/s", okReply, okReply, 1, false},
		"drip keeps the trailers": {"drip: 200B/s", chunked, chunkedHead + "a\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n", 1, false},
		"drip a 204":              {"drip: 1B/s", noContent, noContent, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			r, id, client, server := faulted(t, c.fault+", first: 1")
			client.tell(server, getRoot)
			server.send(c.reply)
			client.expect(c.want)
			if c.closes {
				client.expectFIN()
				assert.Equal(t, journal.Cut, r.ended(0).End)
			} else {
				roundTrip(client, server)
				assert.Equal(t, journal.Done, r.ended(0).End)
			}
			assert.Equal(t, c.hits, r.hits(id))
		})
	}
}

func TestDripPacesTheBodyUntilCleared(t *testing.T) {
	r, id, client, server := faulted(t, "drip: 100B/s")
	assert.GreaterOrEqual(t, roundTrip(client, server), 100*time.Millisecond)
	r.clear(id)

	id = r.inject("drip: 1B/s")
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 3600\r\n\r\n"
	client.tell(server, getRoot)
	server.send(head + noise(1, 3600))
	client.expect(head)
	r.awaitHit(id)
	r.clear(id)
	client.expect(noise(1, 3600))
}

func TestAStalledReplyGoesOnOnceCleared(t *testing.T) {
	r, id, client, server := faulted(t, "stall: 50%")
	client.tell(server, getRoot)
	server.send(okReply)
	client.expect(okHead + "01234")
	client.expectSilence()
	r.clear(id)
	client.expect("56789")
	assert.Equal(t, journal.Done, r.ended(0).End)
	roundTrip(client, server)
}

func TestAStallEndsWhenTheClientLeaves(t *testing.T) {
	r, _, client, server := faulted(t, "stall: 2B")
	client.tell(server, getRoot)
	server.send(okReply)
	client.expect(okHead + "01")
	require.NoError(t, client.Close())
	assert.Equal(t, journal.ClientLeft, r.ended(0).End)
	r.awaitIdle()
}

func TestReplyFaultsApplyInOrder(t *testing.T) {
	r, _, client, server := faulted(t, "body: abcd")
	r.inject("truncate: 50%")
	client.tell(server, getRoot)
	server.send(okReply)
	client.expect("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nab")
	client.expectFIN()
	assert.Equal(t, []string{"body", "truncate"}, r.ended(0).Faults)
}

func TestAClearedFaultSparesARequestThatWasStillWaiting(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"delay: 1h", "status: 503", "hang: true", "reset: true", "drop_reply: true", "body: no", "truncate: 1B"} {
		r := newRig(t, "http")
		client, server := r.connect()
		hold, id := r.inject("delay: 1h"), r.inject(fault)
		client.send(getRoot)
		r.awaitHit(hold)
		r.clear(id, hold)
		server.expect(getRoot)
		server.tell(client, okReply)
		assert.Equal(t, []string{"delay"}, r.ended(0).Faults, fault)
	}
}

func TestRewriteTouchesOnlyItsHeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http", "rewrite: {host: tenant.test, forwarded: true, headers: {X-Env: ci}}")
	client, server := r.connect()
	const sent = "POST / HTTP/1.1\r\nhOST: a\r\nodd:1\r\nX-Forwarded-For: 192.0.2.1\r\nx-env: a\r\n b\r\nX-Env: c\r\nContent-Length: 2\r\n\r\nhi"
	const want = "POST / HTTP/1.1\r\nhOST: tenant.test\r\nodd:1\r\nX-Forwarded-For: 192.0.2.1, 127.0.0.1\r\nx-env: ci\r\nContent-Length: 2\r\n" +
		"X-Forwarded-Host: tenant.test\r\nX-Forwarded-Proto: http\r\nX-Real-IP: 127.0.0.1\r\n\r\nhi"
	client.send(sent + sent)
	server.expect(want + want)
}

func TestAStubAnswersItsRoutesAndMeetsFaults(t *testing.T) {
	t.Parallel()
	r := openRig(t, 1, "stub: {GET /: canvas, GET /users/*: {status: 201, json: {id: 1}}}")
	client := dialPeer(t, r.addr)
	replies := bufio.NewReader(client)
	get := func(path string) string {
		client.send("GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n")
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return reply.Status[:4] + reply.Header.Get("Content-Type") + " " + string(body)
	}
	assert.Equal(t, "200 text/plain; charset=utf-8 canvas", get("/"))
	assert.Equal(t, `201 application/json {"id":1}`, get("/users/7"))
	assert.Regexp(t, `(?s)^501 .*links\.api\.stub.*GET /other:`, get("/other"))
	r.inject("body: broken")
	assert.Equal(t, "201 application/json broken", get("/users/7"))
}

func TestABaggageScopeTouchesOnlyItsOwnRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	_, err := r.hub.OpenScope(decode[control.ScopeSpec](t, "{name: mine, baggage: true, faults: [{link: api, status: 503}]}"))
	require.NoError(t, err)
	client, server := r.connect()
	roundTrip(client, server)
	const scoped = "GET / HTTP/1.1\r\nHost: a\r\nBaggage: faultproxy=mine\r\n\r\n"
	client.send(scoped)
	client.expect(reply503)
	closed, err := r.hub.CloseScope("mine")
	require.NoError(t, err)
	assert.EqualValues(t, 1, closed.Faults[0].Hits)
	client.tell(server, scoped)
}

func TestACloseThatEndsAReplyIsNotAnIdleClose(t *testing.T) {
	r, id, client, server := faulted(t, "delay: 1h, match: /bad")
	client.send(getRoot + getBad)
	server.expect(getRoot)
	r.awaitHit(id)
	server.tell(client, "HTTP/1.1 200 OK\r\n\r\nuntil the close")
	server.halfClose()
	client.expectFIN()
}

func TestFromPicksClientsByAddress(t *testing.T) {
	r := openRig(t, 1, "{stub: {GET /: hello}}")
	status := func() int {
		reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + r.addr)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	r.inject("from: 10.0.0.0/8, reset_peer: true")
	r.inject("from: 127.0.0.2, status: 500")
	assert.Equal(t, http.StatusOK, status())
	r.inject("from: 127.0.0.0/8, status: 503")
	assert.Equal(t, http.StatusServiceUnavailable, status())
}
