//go:build !portable

package hub

import (
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheLinksOwnRefusalsAreHits(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs CAP_NET_RAW")
	}
	closed := listen(t)
	require.NoError(t, closed.Close())
	for _, host := range []string{"127.0.0.1:0", ":0"} {
		r := newRig(t, "tcp", "listen: '"+host+"'")
		id := r.inject("down: true")
		blockingConnect := func(addr string) {
			fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
			require.NoError(t, err)
			defer syscall.Close(fd)
			require.Error(t, syscall.Connect(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(netip.MustParseAddrPort(addr).Port())}))
		}
		blockingConnect(closed.Addr().String())
		blockingConnect(r.addr)
		status, err := r.hub.Clear(id)
		require.NoError(t, err)
		assert.EqualValues(t, 1, status.Hits)
	}
}
