package hub

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sizedReply(headers, body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s", headers, len(body), body)
}

func (p *peer) parsedReply() (status int, header http.Header, body string) {
	p.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(p), nil)
	require.NoError(p.t, err)
	defer reply.Body.Close()
	all, err := io.ReadAll(reply.Body)
	require.NoError(p.t, err)
	return reply.StatusCode, reply.Header, string(all)
}

func TestBlackholeHoldsDataAndClosesUntilCleared(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		client.tell(server, getRoot)
		id := r.inject("blackhole: true")
		server.send(okReply)
		client.send(getRoot)
		client.halfClose()
		r.awaitHit(id)
		client.expectSilence()
		server.expectSilence()
		r.clear(id)
		client.expect(okReply)
		server.expect(getRoot)
		server.expectFIN()
	})
}

func TestBlackholeInOneDirectionHoldsABareClose(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("blackhole: {stream: downstream}")
		client, server := r.connect()
		client.tell(server, getRoot)
		server.halfClose()
		client.expectSilence()
		r.awaitHit(id)
		r.clear(id)
		client.expectFIN()
	})
}

func TestDuplicateRepeatsTheBytesAndKeepsTheConnection(t *testing.T) {
	t.Parallel()
	const post = "POST / HTTP/1.1\r\nHost: a\r\n"
	for name, request := range map[string]string{
		"no body": getRoot,
		"body":    post + "Content-Length: 200000\r\n\r\n" + noise(1, 200000),
		"chunked": post + "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "http")
			id := r.inject("duplicate: true, first: 1")
			client, server := r.connect()
			const next, first = "GET /next HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
			go func() { _, _ = io.WriteString(client, request+next) }() // pipelined
			server.expect(request)
			server.send(first)
			server.expect(request)
			client.expectSilence()
			server.send("HTTP/1.1 103 Early Hints\r\n\r\n" + sizedReply("", "second"))
			client.expect(first)
			server.expect(next)
			server.tell(client, okReply)
			assert.Equal(t, []int{1, 2, 1}, []int{r.hits(id), r.ended(0).Forwarded, r.ended(1).Forwarded})
		})
	}
}

func TestDuplicateDialsAgainAfterConnectionClose(t *testing.T) {
	t.Parallel()
	for request, reply := range map[string]string{
		"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n": okReply,
		getRoot:                  sizedReply("Connection: close\r\n", "first"),
		"GET / HTTP/1.0\r\n\r\n": "HTTP/1.0 200 OK\r\n\r\nuntil the close",
	} {
		r := newRig(t, "http")
		r.inject("duplicate: true")
		client, server := r.connect()
		client.tell(server, request)
		server.send(reply)
		server.halfClose()
		again := acceptPeer(t, r.upstream)
		again.expect(request)
		again.send(sizedReply("", "second"))
		client.expect(reply)
		client.expectFIN()
	}
}

func TestDuplicateLeaksNothingOfAClosingSecondReply(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	r.inject("duplicate: true")
	client, server := r.connect()
	client.tell(server, getRoot)
	server.send(okReply)
	server.expect(getRoot)
	server.send(sizedReply("Connection: close\r\n", strings.Repeat("x", 20000)))
	server.halfClose()
	client.expect(okReply)
	client.expectFIN()
}

func TestEditChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	const before, after = `{"z":1.10,"id":7,"a":{"n":12345678901234567890,"s":"<é>"}}`, `{"z":1.10,"a":{"n":12345678901234567890,"s":"<é>","new":true}}`
	var zipped strings.Builder
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, before)
	require.NoError(t, zipper.Close())
	for name, c := range map[string]struct {
		reply, want string
		hits        int
	}{
		"sized":            {sizedReply("", before), after, 1},
		"gzip":             {sizedReply("Content-Encoding: gzip\r\n", zipped.String()), after, 1},
		"chunked":          {fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", before[:3], len(before)-3, before[3:]), after, 1},
		"not JSON":         {sizedReply("", "id: 7"), "id: 7", 0},
		"two values":       {sizedReply("", before+"\n"+before), before + "\n" + before, 0},
		"nothing selected": {sizedReply("", `{ "b": 1 }`), `{ "b": 1 }`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "http")
			id := r.inject("edit: {set: {$.a.new: true}, remove: $.id}, first: 1")
			client, server := r.connect()
			client.tell(server, getRoot)
			server.send(c.reply)
			_, header, body := client.parsedReply()
			assert.Equal(t, c.want, body)
			assert.Empty(t, header.Get("Content-Encoding"))
			assert.Equal(t, c.hits, r.hits(id))
			roundTrip(client, server)
		})
	}
}

func TestEditSetsAndRemovesHeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	r.inject("edit: {headers: {X-New: b}, remove_headers: [etag]}")
	client, server := r.connect()
	client.tell(server, getRoot)
	server.send(sizedReply("ETag: a\r\n", "text"))
	_, header, body := client.parsedReply()
	assert.Equal(t, http.Header{"X-New": {"b"}, "Content-Length": {"4"}}, header)
	assert.Equal(t, "text", body)
}

func TestRateLimitSharesOneQuotaBetweenConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	id := r.inject("rate_limit: 2/1h")
	roundTrip(r.connect())
	client, server := r.connect()
	roundTrip(client, server)
	assert.Zero(t, r.hits(id))
	client.send(getRoot)
	status, header, _ := client.parsedReply()
	assert.Equal(t, http.StatusTooManyRequests, status)
	assert.Regexp(t, `^(3600|35\d\d)$`, header.Get("Retry-After"))
	assert.Equal(t, 1, r.hits(id))
	server.expectSilence()
	r.clear(id)
	roundTrip(client, server)
}
