package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// dbRig is a link in front of a real Postgres or Redis server.
type dbRig struct {
	*rig
	t              *testing.T
	ctx            context.Context
	direct, linked string // URLs
}

func newDBRig(t *testing.T, server string, more ...string) *dbRig {
	t.Helper()
	settings := fmt.Sprintf("{upstream: '%s', %s}", server, strings.Join(more, ", "))
	r, config := openRig(t, 1, settings), decode[Config](t, settings)
	ctx, cancel := context.WithTimeout(context.Background(), 4*testTimeout)
	t.Cleanup(cancel)
	// This runs once the test's clients have closed.
	t.Cleanup(func() {
		r.awaitIdle()
		require.Zero(t, r.status().Unparsed)
		for _, e := range r.entries() {
			require.NotEmpty(t, e.End, "%v is still open", e)
			require.NotContains(t, e.Note, "passed on")
			require.NotContains(t, e.Note, "internal error")
		}
	})
	return &dbRig{r, t, ctx, server, config.URL(r.addr)}
}

// run returns what a client program prints.
func (r *dbRig) run(input, program string, args ...string) string {
	r.t.Helper()
	command := exec.CommandContext(r.ctx, testservers.Program(r.t, program), args...)
	command.Stdin, command.Env = strings.NewReader(input), []string{"LC_ALL=C", "HOME=" + r.t.TempDir()}
	out, err := command.CombinedOutput()
	require.NoError(r.t, err, "%.2000s", out)
	return string(out)
}

// calls lists the journal's requests once all have ended, as in "GET k -> OK".
func (r *dbRig) calls() (calls []string) {
	r.t.Helper()
	eventually(r.t, "every request ends", func() bool {
		return !slices.ContainsFunc(r.entries(), func(e journal.Entry) bool { return e.IsRequest() && e.End == "" })
	})
	for _, e := range r.entries() {
		if e.IsRequest() {
			calls = append(calls, strings.TrimPrefix(e.Call(), "SQL ")+" -> "+e.Outcome())
		}
	}
	return calls
}

// shown is all that the hub tells of the link.
func (r *dbRig) shown() string {
	text, err := json.Marshal(r.entries())
	require.NoError(r.t, err)
	return string(text) + r.status().Upstream + r.status().URL
}

func (r *dbRig) pgx(url string, mode pgx.QueryExecMode) *pgx.Conn {
	r.t.Helper()
	config, err := pgx.ParseConfig(url)
	require.NoError(r.t, err)
	config.DefaultQueryExecMode = mode
	conn, err := pgx.ConnectConfig(r.ctx, config)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close(r.ctx); <-conn.PgConn().CleanupDone() })
	return conn
}

func (r *dbRig) exec(conn *pgx.Conn, statements ...string) {
	r.t.Helper()
	for _, sql := range statements {
		_, err := conn.Exec(r.ctx, sql)
		require.NoError(r.t, err, sql)
	}
}

// value returns the one value that a query gives, as text.
func (r *dbRig) value(conn *pgx.Conn, sql string) (value string) {
	r.t.Helper()
	require.NoError(r.t, conn.QueryRow(r.ctx, "SELECT coalesce(("+sql+")::text, '')").Scan(&value))
	return value
}

// extended runs a statement in the extended protocol, which Exec avoids when there are no arguments.
func (r *dbRig) extended(conn *pgx.Conn, sql string) error {
	return conn.PgConn().ExecParams(r.ctx, sql, nil, nil, nil, nil).Read().Err
}

func (r *dbRig) simple(conn *pgx.Conn, sql string) error {
	return conn.PgConn().Exec(r.ctx, sql).Close()
}

var pgProtocols = map[string]func(*dbRig, *pgx.Conn, string) error{"simple": (*dbRig).simple, "extended": (*dbRig).extended}

func requireSQLState(t *testing.T, want string, err error) (message string) {
	t.Helper()
	var failure *pgconn.PgError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, want, failure.Code)
	return failure.Message
}
