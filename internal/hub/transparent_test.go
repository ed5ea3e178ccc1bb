package hub

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
)

const (
	chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	expectHead  = "PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 7\r\n\r\n"
	continue100 = "HTTP/1.1 100 Continue\r\n\r\n"
	oddChunks   = "1\r\na\r\n00B;ext=1\r\nhello world\r\n2\r\n\r\n\r\n0\r\nx-sum: 1\r\nX-SUM: 2\r\n\r\n"
)

// A dialogue's turns start with > for the client or < for the server. Each must
// arrive before the next is sent, so a link that held anything back would stall.
var dialogues = map[string]struct {
	turns    []string
	statuses []int // of the requests in the journal
	note     string
}{
	"odd header case and order": {turns: []string{
		">GET //a/../b?x=%zz;y HTTP/1.1\r\nzZ:  1 \r\nhOsT:a\r\nFolded: a\r\n b\r\n\r\n",
		"<HTTP/1.1 200 Fine, thanks\r\nzz:1\r\ncontent-LENGTH:  2\r\nAa: \r\n\r\nhi"}, statuses: []int{200}},
	"repeated headers": {turns: []string{
		">GET / HTTP/1.1\r\nA: 1\r\nHost: a\r\nA: 2\r\na: 1\r\n\r\n",
		"<HTTP/1.1 200 OK\r\nSet-Cookie: a\r\nContent-Length: 0\r\nSet-Cookie: b\r\n\r\n"}, statuses: []int{200}},
	"bare line feeds": {turns: []string{">\r\nGET / HTTP/1.1\nHost: a\n\n", "<HTTP/1.1 200 OK\nContent-Length: 1\n\nx"}, statuses: []int{200}},
	"chunks and trailers": {turns: []string{
		">POST / HTTP/1.1\r\nHost: a\r\nTrailer: x-sum\r\nTransfer-Encoding: chunked\r\n\r\n" + oddChunks,
		"<" + chunkedHead + oddChunks, ">" + getRoot, "<" + okReply}, statuses: []int{200, 200}},
	"a reply byte by byte": {turns: append([]string{">" + getRoot}, byteByByte("<", chunkedHead+oddChunks)...), statuses: []int{200}},
	"HEAD":                 {turns: []string{">HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", "<" + okHead, ">" + getRoot, "<" + okReply}, statuses: []int{200, 200}},
	"204 and 304": {turns: []string{
		">" + getRoot, "<HTTP/1.1 204 No Content\r\n\r\n",
		">" + getRoot, "<HTTP/1.1 304 Not Modified\r\nContent-Length: 10\r\n\r\n",
		">" + getRoot, "<" + okReply}, statuses: []int{204, 304, 200}},
	"100-continue": {turns: []string{">" + expectHead, "<" + continue100, ">payload", "<HTTP/1.1 103 Early Hints\r\n\r\n", "<" + okReply}, statuses: []int{200}},
	"100-continue refused": {turns: []string{
		">" + expectHead, "<HTTP/1.1 417 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"}, statuses: []int{417}},
	"pipelining": {turns: []string{
		">" + getRoot + "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n" + "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi",
		"<" + okReply + okHead + "HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n"}, statuses: []int{200, 200, 201}},
	"a reply before the upload ends": {turns: []string{
		">POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 6\r\n\r\nab", "<" + okHead + "01234", ">cd", "<56789", ">ef",
		">" + getRoot, "<" + okReply}, statuses: []int{200, 200}},
	"HTTP/1.0": {turns: []string{">GET / HTTP/1.0\r\n\r\n", "<HTTP/1.0 200 OK\r\n\r\nuntil", "< the close"}, statuses: []int{200}},
	"WebSocket": {turns: []string{
		">GET /ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
		"<HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x02hi",
		">\x81\x82\x00\x00\x00\x00yo", "<\x89\x00", ">GET"}, statuses: []int{101}},
	"an upgrade that is declined": {turns: []string{
		">GET / HTTP/1.1\r\nHost: a\r\nUpgrade: h2c\r\n\r\n", "<" + okReply, ">" + getRoot, "<" + okReply}, statuses: []int{200, 200}},
	"CONNECT": {turns: []string{">CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\n", "<HTTP/1.1 200 OK\r\n\r\n", ">\x16\x03", "<\x16\x03"}, statuses: []int{200}},
	"server-sent events": {turns: []string{
		">" + getRoot, "<HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
		"<9\r\ndata: 1\n\n\r\n", "<9\r\ndata: 2\n\n", "<\r\n0\r\n\r\n"}, statuses: []int{200}},
	"a client that is not HTTP":  {turns: []string{">\x16\x03\x01", "<\x16\x03\x03", ">more"}, note: "not HTTP/1"},
	"a line that is not HTTP":    {turns: []string{">PING\r\n", "<+PONG\r\n"}, note: "not HTTP/1"},
	"a server that is not HTTP":  {turns: []string{">" + getRoot, "<-ERR what\r\n", "<more"}, statuses: []int{0}, note: "not HTTP/1"},
	"a server that speaks first": {turns: []string{"<220 hello\r\n"}, note: "answer no request"},
	"a head over the limit": {turns: []string{
		">GET / HTTP/1.1\r\nBig: " + strings.Repeat("x", 2*proto.MaxHead) + "\r\n\r\n", "<" + okReply}, note: "over 1 MiB"},
}

func byteByByte(side, text string) (turns []string) {
	for _, b := range text {
		turns = append(turns, side+string(b))
	}
	return turns
}

func play(client, server *peer, turns []string) {
	for _, turn := range turns {
		if turn[0] == '>' {
			client.tell(server, turn[1:])
		} else {
			server.tell(client, turn[1:])
		}
	}
	server.halfClose()
	client.expectFIN()
	client.halfClose()
	server.expectFIN()
}

func TestAnHTTPLinkChangesNoByte(t *testing.T) {
	t.Parallel()
	// The last two take the paths that faults use, without changing any data.
	routes := map[string][]string{
		"link":          nil,
		"staged link":   {"latency: 1ms", "latency: {latency: 1ms, stream: upstream}"},
		"delaying link": {"delay: 1ms"},
	}
	for name, d := range dialogues {
		t.Run(name+"/direct", func(t *testing.T) {
			l := listen(t)
			play(dialPeer(t, l.Addr().String()), acceptPeer(t, l), d.turns)
		})
		for route, faults := range routes {
			t.Run(name+"/"+route, func(t *testing.T) {
				r := newRig(t, "http")
				for _, fault := range faults {
					r.inject(fault)
				}
				client, server := r.connect()
				play(client, server, d.turns)
				r.awaitIdle()

				var statuses []int
				var notes string
				for _, e := range r.entries() {
					notes += e.Note
					if e.IsRequest() {
						statuses = append(statuses, e.Status)
						assert.Equal(t, journal.Done, e.End)
					}
				}
				assert.Equal(t, d.statuses, statuses)
				assert.Contains(t, notes, d.note)
				assert.Equal(t, d.note == "", notes == "", notes)
			})
		}
	}
}

func TestAnUpstreamsEndingArrivesAsItWas(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		for _, staged := range []bool{false, true} {
			if staged {
				r.inject("latency: 1ms")
			}
			for _, sent := range []string{"", okHead[:12], okHead + "012", okReply} {
				for _, reset := range []bool{false, true} {
					client, server := r.connect()
					client.tell(server, getRoot)
					server.send(sent)
					if reset {
						server.abort()
						client.expect(sent)
						client.expectRST()
					} else {
						require.NoError(t, server.Close())
						client.expect(sent)
						client.expectFIN()
					}
					_ = client.Close()
				}
			}
		}
		r.awaitIdle()
		assert.Equal(t, journal.UpstreamReset, r.ended(1).End)
	})
}

func TestAClientsResetReachesTheUpstream(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		client.tell(server, getRoot)
		client.abort()
		server.expectRST()
		assert.Equal(t, journal.ClientLeft, r.ended(0).End)
	})
}

func TestAFailedUploadKeepsItsReply(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		client.tell(server, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n")
		client.flood()
		server.send(okReply)
		server.abort()
		client.expect(okReply)
		r.awaitIdle()
	})
}

func TestBytesThatAreNotHTTPAreCountedAndNotQuoted(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	id := r.inject("status: 503")
	client, server := r.connect()
	const sent = "AUTH hunter2\r\n" + getRoot
	client.tell(server, sent)
	assert.EqualValues(t, len(sent), r.status().Unparsed)
	assert.Zero(t, r.hits(id))
	assert.Contains(t, r.entries()[0].Note, "request faults no longer apply")
	assert.NotContains(t, r.entries()[0].Note, "hunter2")
}

// Not parallel, since it reads the allocations of the whole process.
func TestAGibibytePassesInConstantMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 1 GiB each way")
	}
	const size, blockSize = 1 << 30, 1 << 20
	r := newRig(t, "http")
	client, server := r.connect()
	block, got := []byte(noise(1, blockSize)), make([]byte, blockSize)
	pour := func(from, to *peer, head string) {
		from.tell(to, fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n", head, size))
		go func() {
			for range size / blockSize {
				_, _ = from.Write(block) // the reader reports a failure
			}
		}()
		for range size / blockSize {
			from.extend()
			to.extend()
			_, err := io.ReadFull(to, got)
			require.NoError(t, err)
			require.True(t, string(got) == string(block), "the body changed")
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	pour(client, server, "POST / HTTP/1.1\r\nHost: a")
	pour(server, client, "HTTP/1.1 200 OK")
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
	t.Logf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	assert.Equal(t, [2]int64{size, size}, [2]int64{r.ended(0).BytesUp, r.ended(0).BytesDown})
}
