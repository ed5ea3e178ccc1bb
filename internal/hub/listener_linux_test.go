//go:build !portable

package hub

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/relay"
)

func TestALinkThatIsDownKeepsItsPort(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	roundTrip(r.connect())
	id := r.inject("down: true")
	_, err := relay.ListenTCP(r.addr)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	r.clear(id)
	roundTrip(r.connect())
}
