package hub

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestGoClientsRetryAfterAGoAwayAndStreamsInFlightFinish(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		r, client := way.open(t, serveWeb(t, way.serverTLS(t), mirror)), webClient(t, 2)
		url := web.Scheme(way.front) + "://" + r.addr
		body, upload := io.Pipe()
		inFlight, err := client.Post(url, "", body)
		require.NoError(t, err)
		defer inFlight.Body.Close()
		r.inject("goaway: true, first: 1")
		assert.Equal(t, "200 ", fetchText(client, url))
		_, _ = io.WriteString(upload, "late")
		require.NoError(t, upload.Close())
		echo, err := io.ReadAll(inFlight.Body)
		require.NoError(t, err)
		assert.Equal(t, "late", string(echo))

		first, refused, retry := r.ended(0), r.ended(1), r.ended(2)
		assert.True(t, refused.Forwarded == 0 && refused.Conn == first.Conn && retry.Conn != first.Conn, "%v", r.entries())
		eventually(t, "the drained connection closes", func() bool { return r.status().Open == 1 })
	})
}

func TestGRPCRetriesAfterAGoAway(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		_, r, client := openGRPC(t, way)
		_, chatWorks := openChat(t, client)
		id := r.inject("goaway: {code: internal_error}, connections: open")
		assert.Equal(t, []string{"a"}, callRPC(t.Context(), client, "Get", "a").replies)
		chatWorks()
		assert.Equal(t, 1, r.hits(id))
		assert.EqualValues(t, 2, r.status().Connections)
	})
}

func TestGoAwayLeavesHTTP1Alone(t *testing.T) {
	t.Parallel()
	r := h2Way{}.open(t, serveWeb(t, nil, mirror))
	id := r.inject("goaway: true")
	assert.Equal(t, "200 ", fetchText(webClient(t, 1), "http://"+r.addr))
	assert.Zero(t, r.hits(id))
}

func TestAFaultAnswersForAnUpstreamThatIsNotRunning(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		port, claim, err := service.ReservePort()
		require.NoError(t, err)
		defer claim.Close()
		upstream := fmt.Sprint("127.0.0.1:", port)
		r := way.open(t, upstream)
		url := web.Scheme(way.front) + "://" + r.addr
		r.inject("match: GET /a, status: 503")
		r.inject("match: POST, grpc_status: ABORTED")
		assert.Equal(t, codes.Aborted, callRPC(t.Context(), dialGRPC(t, r.addr, way.front), "Get", "a").code)
		clients := []*http.Client{webClient(t, 1), webClient(t, 2)}
		for _, client := range clients {
			before := len(r.entries())
			assert.Regexp(t, "reset|EOF|broken pipe", fetchText(client, url+"/b"), "a write may be what meets the reset")
			assert.Equal(t, journal.Unreachable, r.ended(before).End)
			assert.Zero(t, r.ended(before).Forwarded)
			assert.Equal(t, "503 Service Unavailable\n", fetchText(client, url+"/a"))
		}

		listener, err := net.Listen("tcp", upstream)
		require.NoError(t, err)
		serveWebOn(t, listener, way.serverTLS(t), mirror)
		connections := r.status().Connections
		for _, client := range clients {
			assert.Equal(t, "200 ", fetchText(client, url+"/b"))
		}
		assert.Equal(t, connections, r.status().Connections, "the open connections reach it once it runs")
	})
}

func TestALinkPassesH2spec(t *testing.T) {
	t.Parallel()
	h2spec := testservers.Program(t, "h2spec")
	upstream := serveWeb(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "some text")
	})
	host, port, _ := net.SplitHostPort(h2Way{}.open(t, upstream).addr)
	out, _ := exec.Command(h2spec, "-h", host, "-p", port).CombinedOutput()
	_, failures, _ := strings.Cut(string(out), "Failures:")
	// A link leaves a client that does not start with the preface to HTTP/1.
	assert.Contains(t, failures, "Sends invalid connection preface")
	assert.Contains(t, failures, "145 tests, 144 passed")
}
