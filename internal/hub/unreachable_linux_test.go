//go:build !portable

package hub

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func expectConnectToStall(t *testing.T, addr string) {
	t.Helper()
	_, err := net.DialTimeout("tcp", addr, 100*time.Millisecond)
	require.ErrorContains(t, err, "i/o timeout")
}

func TestUnreachableStallsConnectUntilItIsCleared(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		id := r.inject("unreachable: true")
		expectConnectToStall(t, r.addr)
		expectConnectToStall(t, r.addr)
		client.send(getRoot)
		server.expectSilence()

		r.clear(id)
		server.expect(getRoot)
		roundTrip(r.connect())
		assert.EqualValues(t, 2, r.status().Connections, "what filled the backlog is no client")
	})
}

func TestDownOutranksUnreachable(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	unreachable, down := r.inject("unreachable: true"), r.inject("down: true")
	_, err := net.DialTimeout("tcp", r.addr, testTimeout)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	r.clear(down)
	expectConnectToStall(t, r.addr)
	r.clear(unreachable)
	roundTrip(r.connect())
}

func TestUnreachableInQuickSuccession(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	for range 20 {
		r.clear(r.inject("unreachable: true"))
	}
	roundTrip(r.connect())
	assert.EqualValues(t, 1, r.status().Connections)
}
