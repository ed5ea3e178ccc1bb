package link

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABusyConnectionMissesNothing(t *testing.T) {
	const trips = 40
	for name, then := range map[string]func(t *testing.T, r *rig, client, server *peer){
		"a reset behind data": func(_ *testing.T, _ *rig, client, server *peer) {
			server.send(okReply)
			server.abort()
			client.expectResetAfterAnyData()
		},
		"a close behind data": func(_ *testing.T, _ *rig, client, server *peer) {
			client.send(getRoot)
			client.halfClose()
			server.expect(getRoot)
			server.expectFIN()
		},
		"more than fits at once": func(_ *testing.T, _ *rig, client, server *peer) {
			client.tell(server, getRoot)
			server.tell(client, "HTTP/1.1 200 OK\r\n\r\n"+noise(1, 32<<20))
		},
		"a new fault": func(t *testing.T, r *rig, client, server *peer) {
			r.inject("latency: 30ms")
			assert.GreaterOrEqual(t, roundTrip(client, server), 30*time.Millisecond)
		},
		"a pause, and the counts": func(_ *testing.T, r *rig, client, server *peer) {
			client.expectSilence()
			server.expectSilence()
			roundTrip(client, server)
			eventually(r.t, "each byte is counted once", func() bool {
				s, up, down := r.status(), int64((trips+1)*len(getRoot)), int64((trips+1)*len(okReply))
				return s.FromClient == up && s.ToUpstream == up && s.FromUpstream == down && s.ToClient == down
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, r *rig) {
				client, server := r.connect()
				for range trips {
					roundTrip(client, server)
				}
				then(t, r, client, server)
			})
		})
	}
}

func (p *peer) expectResetAfterAnyData() {
	_, err := io.Copy(io.Discard, p)
	require.ErrorIs(p.t, err, syscall.ECONNRESET)
}
