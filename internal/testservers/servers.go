package testservers

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/service"
)

//go:embed postgres.sh
var postgresScript string

// Postgres starts a server that lasts as long as the test, and returns its URL.
// It asks for a SCRAM password and has no TLS. Options are the server's, such as "-c", "work_mem=1MB".
func Postgres(t testing.TB, options ...string) string {
	t.Helper()
	return PostgresWithTLS(t, "", options...)
}

// PostgresWithTLS is Postgres that also offers TLS, given a certificate and its key in one PEM text.
func PostgresWithTLS(t testing.TB, pair string, options ...string) string {
	t.Helper()
	Need(t, "initdb", "postgres")
	password := rand.Text()
	addr := Start(t, "ready to accept connections", func(dir, port string) []string {
		return append([]string{"env", "PGUSER=tester", "PGPASSWORD=" + password, "TLS_PAIR=" + pair, "sh", "-c", postgresScript, "postgres.sh", dir, port}, options...)
	})
	return fmt.Sprintf("postgres://tester:%s@%s/postgres?sslmode=disable", password, addr)
}

// Redis starts a server that lasts as long as the test, and returns its URL.
// Options are the server's, such as "--requirepass", "secret".
func Redis(t testing.TB, options ...string) string {
	t.Helper()
	Need(t, "redis-server")
	return "redis://" + Start(t, "Ready to accept connections", func(dir, port string) []string {
		return append([]string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", dir, "--save", ""}, options...)
	})
}

// Start runs a server under a supervisor, so that it ends even if the test's process is killed.
func Start(t testing.TB, readyLine string, command func(dir, port string) []string) (addr string) {
	t.Helper()
	port, claim, err := service.ReservePort()
	require.NoError(t, err)
	t.Cleanup(func() { _ = claim.Close() })
	supervisor := new(service.Supervisor)
	t.Cleanup(supervisor.Close)
	dir, err := supervisor.TempDir("server", service.Private)
	require.NoError(t, err)
	addr = fmt.Sprintf("127.0.0.1:%d", port)
	server, err := supervisor.NewService(service.Spec{
		Name: "at " + addr, Addr: addr, Ready: service.Ready{Log: readyLine},
		Command: service.Command{Args: command(dir, strconv.Itoa(port)), Dir: dir, Env: service.Snapshot().Clean(nil, nil)},
	})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	require.NoError(t, server.Start(t.Context()))
	return addr
}
