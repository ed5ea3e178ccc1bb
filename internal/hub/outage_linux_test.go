//go:build !portable

package hub

import (
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDownCountsWhatMeetsIt(t *testing.T) {
	t.Parallel()
	// On an address of its own, since a connect that blocks is known only by that.
	r := openRig(t, 1, "{stub: {/: ok}, listen: '127.0.0.22:0'}")
	pooled, err := net.Dial("tcp", r.addr)
	require.NoError(t, err)
	defer pooled.Close()
	eventually(t, "the connection is open", func() bool { return r.status().Open == 1 })
	fault := r.inject("down: true")
	r.awaitIdle()
	assert.Zero(t, r.hits(fault))
	assert.Equal(t, "down", r.status().Refusing)
	awaitHits := func(n int) { eventually(t, "it is counted", func() bool { return r.hits(fault) == n }) }

	_, err = pooled.Write([]byte(getRoot))
	require.NoError(t, err)
	awaitHits(1)

	_, err = net.Dial("tcp", r.addr)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	awaitHits(2)

	blocking, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	to := netip.MustParseAddrPort(r.addr)
	require.Error(t, syscall.Connect(blocking, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))
	require.NoError(t, syscall.Close(blocking))
	awaitHits(3)
}
