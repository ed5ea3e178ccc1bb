//go:build !portable

package link

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestALinkThatIsDownKeepsItsPort(t *testing.T) {
	t.Parallel()
	r := newRig(t, toxics.TCP)
	roundTrip(r.connect())
	id := r.inject("down: true")
	_, err := listenTCP(r.addr)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	r.clear(id)
	roundTrip(r.connect())
}
