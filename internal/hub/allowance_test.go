package hub

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http2"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestLargeBodiesWaitTheirTurnToBeHeld(t *testing.T) {
	t.Parallel()
	upstream := serveWeb(t, nil, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	body := []byte(`{"pad":"` + strings.Repeat("x", 2*proto.FreeToHold) + `","kind":"x"}`)
	for _, version := range []int{1, 2} {
		r := h2Way{}.open(t, upstream)
		require.True(t, r.hub.held.TryAcquire(MaxHeld-toxics.MaxHeldBody))
		fault := r.inject("match: {json: {$.kind: x}}, status: 500")
		require.True(t, r.hub.held.TryAcquire(toxics.MaxHeldBody))
		var clients sync.WaitGroup
		for _, sent := range []io.Reader{bytes.NewReader(body), io.MultiReader(bytes.NewReader(body)), strings.NewReader(`{"kind":"x"}`)} {
			clients.Go(func() {
				if reply, err := webClient(t, version).Post("http://"+r.addr, "", sent); assert.NoError(t, err) {
					assert.Equal(t, 500, reply.StatusCode)
					_ = reply.Body.Close()
				}
			})
		}
		eventually(t, "all have arrived", func() bool { return len(r.entries()) == 3 })
		r.awaitHit(fault)
		assert.Equal(t, 1, r.hits(fault), "only the small one needs no room")
		r.hub.held.Release(toxics.MaxHeldBody)
		clients.Wait()
		eventually(t, "all the room is given back", func() bool { return r.hub.held.TryAcquire(toxics.MaxHeldBody) })
	}
}

func TestHeldStreamsStopTheirSenderOnceTheHubIsFull(t *testing.T) {
	t.Parallel()
	r := h2Way{}.open(t, serveWeb(t, nil, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	fault, client := r.inject("delay: 1h"), webClient(t, 2)
	r.hub.shared.Queued.Add(relay.MaxQueued)
	var clients sync.WaitGroup
	for i := range 20 {
		clients.Go(func() {
			if reply, err := client.Post("http://"+r.addr, "", bytes.NewReader(make([]byte, http2.StreamWindow))); assert.NoError(t, err) {
				_ = reply.Body.Close()
			}
		})
		eventually(t, "the stream is held", func() bool { return r.hits(fault) > i })
	}
	eventually(t, "the window is used", func() bool { return r.hub.shared.Queued.Load() >= relay.MaxQueued+http2.ConnectionWindow })
	assert.Less(t, r.hub.shared.Queued.Load(), int64(relay.MaxQueued+2*http2.ConnectionWindow))
	r.clear(fault)
	clients.Wait()
	eventually(t, "all is accounted for", func() bool { return r.hub.shared.Queued.Load() == relay.MaxQueued })
}
