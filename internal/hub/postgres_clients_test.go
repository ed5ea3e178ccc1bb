package hub

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

const psqlScript = `
CREATE TEMP TABLE t (n int PRIMARY KEY, s text);
COPY t FROM STDIN;
1	one
2	\N
\.
COPY t FROM STDIN;
bad	row
\.
BEGIN; INSERT INTO t VALUES (1); SELECT 1; ROLLBACK;
SELECT 1 \; SELECT 2;
DO $$ BEGIN RAISE NOTICE 'hello'; END $$;
SELECT n, s FROM t \gdesc
COPY (SELECT *, md5(g::text) FROM t, generate_series(1, 2000) g) TO STDOUT;
\set FETCH_COUNT 1
SELECT * FROM t;
\lo_import /dev/null
\lo_unlink :LASTOID
`

func TestPostgresClients(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)

	t.Run("psql prints the same, however the bytes are cut", func(t *testing.T) {
		r := newDBRig(t, server)
		psql := func(url string) string { return r.run(psqlScript, "psql", "-Xq", url) }
		want := psql(r.direct)
		require.Contains(t, want, "NOTICE:  hello")
		require.Equal(t, want, psql(r.linked))
		require.Subset(t, r.calls(), []string{"COPY t FROM STDIN -> OK", "COPY t FROM STDIN -> 22P02", "INSERT INTO t VALUES (?) -> 23505", "SELECT ? -> 25P02"})
		r.inject("slicer: {average_size: 3B, size_variation: 1B, stream: upstream}")
		r.inject("slicer: 61B")
		require.Equal(t, want, psql(r.linked))
	})

	for _, mode := range []string{"simple", "extended", "prepared"} {
		t.Run("pgbench retries what fails, "+mode, func(t *testing.T) {
			r := newDBRig(t, server)
			r.run("", "pgbench", "-i", "-Idt", r.linked)
			id := r.inject("match: {sql: '^(update pgbench_branches|end)'}, pg_error: 40001, every: 7")
			r.exec(r.pgx(r.direct, pgx.QueryExecModeExec), "INSERT INTO pgbench_branches VALUES (1, 0)")
			out := r.run("", "pgbench", "-n", "-c3", "-t30", "--max-tries=50", "-M"+mode, r.linked)
			require.Contains(t, out, "actually processed: 90/90")
			require.Contains(t, out, fmt.Sprintf("total number of retries: %d\n", r.hits(id)))
			require.NotZero(t, r.hits(id))
			require.Equal(t, "(90,t)", r.value(r.pgx(r.direct, pgx.QueryExecModeExec),
				"SELECT (count(*), sum(delta) = (SELECT bbalance FROM pgbench_branches)) FROM pgbench_history"))
		})
	}

	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeSimpleProtocol} {
		t.Run("pgx gets the same with "+mode.String(), func(t *testing.T) {
			r := newDBRig(t, server)
			require.Equal(t, pgxWork(r, r.pgx(r.direct, mode)), pgxWork(r, r.pgx(r.linked, mode)))
		})
	}

	t.Run("a notification reaches an idle client, and one whose statement is held", func(t *testing.T) {
		r := newDBRig(t, server)
		listener, sender := r.pgx(r.linked, pgx.QueryExecModeExec), r.pgx(r.direct, pgx.QueryExecModeExec)
		r.exec(listener, "LISTEN news")
		r.inject("delay: 1h")
		for i := range 2 {
			r.exec(sender, "NOTIFY news, 'hello'")
			got, err := listener.WaitForNotification(r.ctx)
			require.NoError(t, err)
			require.Equal(t, "hello", got.Payload)
			if i == 0 {
				_, err = listener.PgConn().Conn().Write([]byte("Q\x00\x00\x00\x06;\x00"))
				require.NoError(t, err)
				r.awaitHit(r.hub.Faults()[0].ID)
			}
		}
		r.clear(r.hub.Faults()[0].ID)
	})

	t.Run("a running statement can be cancelled, and a held one cannot", func(t *testing.T) {
		r := newDBRig(t, server)
		conn, watcher := r.pgx(r.linked, pgx.QueryExecModeExec), r.pgx(r.direct, pgx.QueryExecModeExec)
		id, done := r.inject("delay: 1h"), make(chan error, 1)
		go func() { done <- r.simple(conn, "SELECT pg_sleep(60)") }()
		r.awaitHit(id)
		require.NoError(t, conn.PgConn().CancelRequest(r.ctx))
		r.clear(id)
		eventually(t, "the statement runs", func() bool {
			return r.value(watcher, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
		})
		require.NoError(t, conn.PgConn().CancelRequest(r.ctx))
		requireSQLState(t, "57014", <-done)
		require.Equal(t, []string{"SELECT pg_sleep(?) -> 57014"}, r.calls())
	})

	t.Run("no value or password is shown", func(t *testing.T) {
		r := newDBRig(t, server)
		conn := r.pgx(r.linked, pgx.QueryExecModeExec)
		r.exec(conn, "CREATE ROLE ann PASSWORD 'hunter2'", "ALTER ROLE ann\n  PASSWORD $$hunter2$$ -- hunter2")
		for _, sql := range []string{`ALTER ROLE ann PASSWORD "hunter2"`, "ALTER USER ann WITH PASSWORD my-hunter2", "SELECT 'hunter2'::int"} {
			require.ErrorContains(t, r.extended(conn, sql), "ERROR")
			require.ErrorContains(t, r.simple(conn, sql), "ERROR")
		}
		_, err := conn.Exec(r.ctx, "SELECT $1::text", "hunter2")
		require.NoError(t, err)
		parsed, _ := url.Parse(r.linked)
		password, _ := parsed.User.Password()
		_, err = pgx.Connect(r.ctx, strings.Replace(r.linked, password, "hunter2", 1))
		requireSQLState(t, "28P01", err)
		require.Subset(t, r.calls(), []string{"CREATE ROLE ann PASSWORD ? -> OK", "ALTER ROLE ann PASSWORD ? -> OK", "SELECT $1::text -> OK"})
		require.Contains(t, r.shown(), "SQLSTATE 28P01")
		require.NotContains(t, r.shown(), "hunter2")
		require.NotContains(t, r.shown(), password)
	})
}

// pgxWork uses COPY, a batch and messages larger than a link holds, and returns what it saw.
func pgxWork(r *dbRig, conn *pgx.Conn) (seen []string) {
	r.exec(conn, "CREATE TEMP TABLE t (n int, s text)")
	copied, err := conn.CopyFrom(r.ctx, pgx.Identifier{"t"}, []string{"n", "s"},
		pgx.CopyFromSlice(5000, func(i int) ([]any, error) { return []any{i, fmt.Sprint("row ", i)}, nil }))
	require.NoError(r.t, err)
	var out strings.Builder
	_, err = conn.PgConn().CopyTo(r.ctx, &out, "COPY t TO STDOUT")
	require.NoError(r.t, err)
	seen = append(seen, fmt.Sprint(copied), out.String())

	batch := new(pgx.Batch)
	for _, text := range []string{"", "it's", strings.Repeat("long ", 400_000)} {
		batch.Queue("SELECT $1::text || count(*) FROM t", text).QueryRow(func(row pgx.Row) error {
			seen = append(seen, "")
			return row.Scan(&seen[len(seen)-1])
		})
	}
	batch.Queue("SELECT 1 / (count(*) - 5000) FROM t")
	requireSQLState(r.t, "22012", conn.SendBatch(r.ctx, batch).Close())
	return append(seen, r.value(conn, "SELECT sum(n) FROM t"))
}

func TestPostgresTLS(t *testing.T) {
	t.Parallel()
	issued, err := certs.Stranger().Issue("127.0.0.1")
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	require.NoError(t, err)
	pair := certs.PEM(issued.Certificate...) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	plain := testservers.PostgresWithTLS(t, pair)
	secure, ca := strings.Replace(plain, "=disable", "=require", 1), filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, []byte(certs.Stranger().PEM()), 0o600))
	verified := "upstream_tls: {ca: '" + ca + "'}"

	t.Run("require verifies the upstream", func(t *testing.T) {
		r := newDBRig(t, secure)
		_, err := pgx.Connect(r.ctx, r.linked)
		require.Error(t, err)
		require.Contains(t, r.ended(0).Note, "the upstream's certificate")
	})
	for name, c := range map[string]struct {
		upstream, settings, query, serverSees string
		refused                               map[string]string // the error for each other query
	}{
		"neither side": {plain, "", "sslmode=disable", "f", map[string]string{"sslmode=require": "server does not support SSL"}},
		"the client":   {plain, "tls: true", "sslmode=require", "f", nil},
		"the upstream": {secure, verified, "sslmode=disable", "t", map[string]string{"sslmode=require": "server does not support SSL"}},
		"both sides": {secure, "tls: true, " + verified, "channel_binding=disable&sslmode=require", "t",
			map[string]string{"sslmode=require": "channel binding"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDBRig(t, c.upstream, c.settings)
			base, query, _ := strings.Cut(r.linked, "?")
			require.Equal(t, c.query, query)
			require.Equal(t, c.serverSees+"\n", r.run("", "psql", "-XAt", "-c", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", r.linked))
			r.inject("pg_error: 40001")
			requireSQLState(t, "40001", r.simple(r.pgx(r.linked, pgx.QueryExecModeExec), "SELECT 1"))
			for query, want := range c.refused {
				require.Contains(t, r.run("", "sh", "-c", `! "$0" -X "$1"`, testservers.Program(t, "psql"), base+"?"+query), want)
			}
		})
	}
}
