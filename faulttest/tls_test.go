package faulttest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/faultproxy/faultproxy/faulttest"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestServicesAndProbesTrustTheThrowawayCA(t *testing.T) {
	t.Parallel()
	testservers.Need(t, "sh", "curl", "python3")
	faulttest.Run(t, "testdata/tls/trust.yaml")
}

// serveHTTP2 serves HTTP/2 with TLS or without.
func serveHTTP2(t *testing.T, handler http.Handler, secure bool) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	t.Cleanup(server.Close)
	server.EnableHTTP2 = secure
	if secure {
		server.StartTLS()
		return server
	}
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	return server
}

func TestAScopesClientReachesTLSAndH2CLinks(t *testing.T) {
	t.Parallel()
	secure, plain := serveHTTP2(t, http.NotFoundHandler(), true), serveHTTP2(t, http.NotFoundHandler(), false)
	for _, link := range []*faulttest.Link{
		faulttest.NewLink(t, secure.URL, faulttest.WithUpstreamCA(secure.Certificate())),
		faulttest.NewLink(t, "h2c://"+plain.Listener.Addr().String()),
	} {
		scope := link.Scope(t)
		scope.Inject(t, faulttest.Status(503))
		reply, err := scope.Client().Get(link.URL())
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, "HTTP/2.0 503", fmt.Sprint(reply.Proto, " ", reply.StatusCode))
	}
}

func TestAGRPCClientOverTLS(t *testing.T) {
	t.Parallel()
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	link := faulttest.NewLink(t, "h2c://"+serveHTTP2(t, server, false).Listener.Addr().String(), faulttest.WithTLS(true))
	conn, err := grpc.NewClient(link.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(link.TLSConfig())))
	require.NoError(t, err)
	defer conn.Close()
	client := healthpb.NewHealthClient(conn)

	link.Inject(t, faulttest.GRPCStatus(codes.Unavailable).On("/*/Check").First(1), faulttest.GRPCStatus(codes.Aborted).AfterMessages(1).On("/*/Watch"))
	for _, want := range []codes.Code{codes.Unavailable, codes.OK} {
		_, err := client.Check(t.Context(), nil)
		assert.Equal(t, want, status.Code(err), err)
	}
	watch, err := client.Watch(t.Context(), nil)
	require.NoError(t, err)
	for _, want := range []codes.Code{codes.OK, codes.Aborted} {
		_, err := watch.Recv()
		assert.Equal(t, want, status.Code(err), err)
	}
	calls := link.Calls("POST /grpc.health.v1.Health/Check")
	require.Len(t, calls, 2)
	assert.Equal(t, []string{"UNAVAILABLE", "OK"}, []string{calls[0].Code, calls[1].Code})
}
