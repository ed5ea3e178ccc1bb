package serve

import (
	"context"
	"io"
	"log/slog"
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/api"
)

// The test holds the port, so a bind fails: the error tells which came first, and nothing listens beyond loopback.
func TestBeyondLoopbackNeedsATokenOrNoAuth(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere a wildcard bind may share a port that is held on loopback")
	}
	held, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer held.Close()
	_, port, _ := net.SplitHostPort(held.Addr().String())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	start := func(host, token string, noAuth bool) error {
		return Run(ctx, Options{Options: api.Options{Host: host, Token: token, Log: slog.New(slog.DiscardHandler)}, Port: port, NoAuth: noAuth, Out: io.Discard})
	}
	for _, host := range []string{"0.0.0.0", "::", ""} {
		assert.ErrorContains(t, start(host, "", false), "set FAULTPROXY_TOKEN, or pass --no-auth", host)
	}
	assert.ErrorContains(t, start("0.0.0.0", "sesame", false), "address already in use")
	assert.ErrorContains(t, start("0.0.0.0", "", true), "address already in use")
	assert.ErrorContains(t, start("127.0.0.1", "", false), "address already in use")
}
