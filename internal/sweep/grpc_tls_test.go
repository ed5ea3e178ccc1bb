package sweep_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
)

// With HEALTH_ADDR set, the test binary is a gRPC client that trusts what its environment says.
func init() {
	if addr := os.Getenv("HEALTH_ADDR"); addr != "" {
		os.Exit(checkHealth(addr, os.Getenv("SWALLOW") == "true"))
	}
}

func checkHealth(addr string, swallow bool) (exit int) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var reply *healthpb.HealthCheckResponse
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(credentials.NewTLS(nil)))
	if err == nil {
		reply, err = healthpb.NewHealthClient(conn).Check(ctx, nil)
	}
	if err != nil && !swallow {
		fmt.Println(err)
		return 1
	}
	fmt.Println("serving:", reply.GetStatus() == healthpb.HealthCheckResponse_SERVING)
	return 0
}

func TestAGRPCClientOverTLSIsSwept(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	self, err := os.Executable()
	require.NoError(t, err)
	supervisor := new(service.Supervisor)
	defer supervisor.Close()

	only := []string{"refused", "expired-cert"}
	for _, fault := range []string{"UNAUTHENTICATED", "NOT_FOUND", "RESOURCE_EXHAUSTED", "INTERNAL", "UNAVAILABLE", "reset", "lost-reply", "cut-body"} {
		only = append(only, fault+" always")
	}
	for swallow, want := range map[bool]report.Grade{false: report.Named, true: report.Silent} {
		file := filepath.Join(t.TempDir(), "health.yaml")
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
links: {api: {upstream: "h2c://%s", tls: true}}
probe: {run: [%q], env: {HEALTH_ADDR: "${api.addr}", SWALLOW: %t, GORACE: atexit_sleep_ms=0}}
healthy: {contains: "serving: true"}
`, listener.Addr(), self, swallow), 0o600))
		target, err := sweep.FromReplay(&replayfile.Loader{Env: service.Snapshot()}, file, "")
		require.NoError(t, err)
		cases := sweepTarget(t, supervisor, target, sweep.Options{Deadline: time.Minute, Only: only}).Cases
		assert.Len(t, cases, len(only))
		drained := sweepTarget(t, supervisor, target, sweep.Options{Deadline: time.Minute, Only: []string{"goaway"}}).Cases
		require.Len(t, drained, 1)
		assert.Equal(t, report.Tolerated, drained[0].Grade(), drained[0].Explain())
		for _, c := range cases {
			assert.Equal(t, want, c.Grade(), "%s\n%s", c.Name(), c.Explain())
		}
	}
}
