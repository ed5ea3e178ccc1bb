package evidence_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestARefusedCertificateIsKnownThoughTheLinkLearnsOfItLate(t *testing.T) {
	links := hub.New(1, journal.New(100))
	defer links.Close()
	require.NoError(t, links.StartCapturing(hub.Capturing{Opened: []string{"*"}}))
	window, err := evidence.WatchLinks(t.Context(), links.Control())
	require.NoError(t, err)
	upstream := httptest.NewTLSServer(nil)
	defer upstream.Close()
	entrance, err := links.Admit(hub.Call{
		Origin: toxics.Origin{To: "example.com:443"}, Real: relay.Dialled(upstream.Listener.Addr().String()), Roots: x509.NewCertPool,
	})
	require.NoError(t, err)

	door, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer door.Close()
	client, err := net.Dial("tcp", door.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	captured, err := door.Accept()
	require.NoError(t, err)
	entrance.Accept(captured.(*net.TCPConn), nil)

	refused := make(chan struct{})
	var handshake sync.WaitGroup
	defer handshake.Wait()
	handshake.Go(func() {
		_ = tls.Client(client, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error {
			close(refused)
			time.Sleep(100 * time.Millisecond) // stands for a link that is slow to read the refusal
			return errors.New("pinned")
		}}).Handshake()
	})
	<-refused
	window.Settle(t.Context())
	assert.NotEmpty(t, links.Links()[0].Captured.Unopened)
}
