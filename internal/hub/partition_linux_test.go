//go:build !portable

package hub

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (p *peer) keepAlive() {
	require.NoError(p.t, p.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 2}))
}

func TestKeepaliveNoticesAPartitionAndNotABlackhole(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]error{"partition": syscall.ETIMEDOUT, "blackhole": os.ErrDeadlineExceeded} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "tcp")
			client, server := r.connect()
			for range 20 { // by then acknowledgements are delayed, and the last is still owed
				roundTrip(client, server)
			}
			id := r.inject(fault + ": true")
			for _, p := range []*peer{client, server} {
				p.keepAlive()
				require.NoError(t, p.SetDeadline(time.Now().Add(5*time.Second)))
			}
			client.expectEnd(want)
			server.expectEnd(want)
			if fault == "partition" {
				assert.Equal(t, 1, r.hits(id))
				r.clear(id)
				r.awaitIdle()
			}
		})
	}
}

func TestAPartitionThatHealsLosesNothing(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		id := r.inject("partition: true")
		client.send(getRoot)
		server.expectSilence()
		_, err := net.DialTimeout("tcp", r.addr, 100*time.Millisecond)
		require.ErrorContains(t, err, "timeout")
		r.clear(id)
		server.expect(getRoot)
		server.tell(client, okReply)
	})
}

func TestKeepaliveCuresAnIdleDrop(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	r.inject("idle_drop: 2s")
	client, server := r.connect()
	client.keepAlive()
	time.Sleep(3 * time.Second)
	roundTrip(client, server)
}
