package hub

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestPostgresFaults(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)
	// start gives a session through a link and one beside it, and an empty table.
	start := func(t *testing.T) (r *dbRig, conn, direct *pgx.Conn) {
		r = newDBRig(t, server)
		direct = r.pgx(r.direct, pgx.QueryExecModeExec)
		r.exec(direct, "DROP TABLE IF EXISTS t", "CREATE TABLE t (n int)")
		return r, r.pgx(r.linked, pgx.QueryExecModeCacheStatement), direct
	}
	const rows = "SELECT string_agg(n::text, ',' ORDER BY n) FROM t"
	stateOf := func(conn *pgx.Conn) string {
		return fmt.Sprint("SELECT state FROM pg_stat_activity WHERE pid = ", conn.PgConn().PID())
	}

	for protocol, send := range pgProtocols {
		t.Run("pg_error fails the real transaction, "+protocol, func(t *testing.T) {
			r, conn, direct := start(t)
			r.inject(`match: {sql: 'values \(2\)'}, pg_error: 40P01`)
			r.exec(conn, "BEGIN", "INSERT INTO t VALUES (1)", "SAVEPOINT s")
			require.Equal(t, "deadlock detected", requireSQLState(t, "40P01", send(r, conn, "INSERT INTO t VALUES (2)")))
			require.Equal(t, byte('E'), conn.PgConn().TxStatus())
			require.Equal(t, "idle in transaction (aborted)", r.value(direct, stateOf(conn)))
			requireSQLState(t, "25P02", send(r, conn, "SELECT 1"))
			r.exec(conn, "ROLLBACK TO s", "INSERT INTO t VALUES (3)", "COMMIT")
			require.Equal(t, "1,3", r.value(direct, rows))
			require.Equal(t, []string{"INSERT INTO t VALUES (?) -> 40P01", "SELECT ? -> 25P02", "ROLLBACK TO s -> OK"}, r.calls()[3:6])
		})

		for _, c := range []struct {
			fault, fails, outcome, rows string
			lives                       bool
		}{
			{"delay: 1h", "", "OK", "1", true},
			{"pg_error: 40001", "SQLSTATE 40001", "40001", "", true},
			{"pg_error: {code: 57P01, fatal: true}", "FATAL: terminating connection", "57P01", "", false},
			{"hang: 1h", "EOF", "closed by the link", "", false},
			{"reset: true", syscall.ECONNRESET.Error(), "reset by the link", "", false},
			{"drop_reply: true", "EOF", "closed by the link", "1", false},
		} {
			t.Run(c.fault+" on COMMIT, "+protocol, func(t *testing.T) {
				r, conn, direct := start(t)
				id, done := r.inject("match: 'sql: ^commit', "+c.fault), make(chan error, 1)
				r.exec(conn, "BEGIN", "INSERT INTO t VALUES (1)")
				go func() { done <- send(r, conn, "/* why */ COMMIT;") }()
				r.awaitHit(id)
				if strings.HasSuffix(c.fault, "1h") {
					require.Empty(t, r.value(direct, rows))
					require.Empty(t, done)
					r.clear(id)
				}
				if err := <-done; c.fails == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, c.fails)
				}
				require.Equal(t, "COMMIT -> "+c.outcome, r.calls()[2])
				if c.lives {
					require.Equal(t, byte('I'), conn.PgConn().TxStatus())
					require.Equal(t, c.rows, r.value(conn, rows))
				} else {
					eventually(t, "the real session ends", func() bool { return r.value(direct, stateOf(conn)) == "" })
				}
				require.Equal(t, c.rows, r.value(direct, rows))
			})
		}

		t.Run("drop_reply outside a transaction waits for the commit, "+protocol, func(t *testing.T) {
			r, conn, direct := start(t)
			// The notice sends the statement's reply ahead of a slow commit.
			r.exec(direct, "CREATE OR REPLACE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'now'; PERFORM pg_sleep(0.3); RETURN NULL; END $$",
				"CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()")
			r.inject("drop_reply: true")
			require.ErrorContains(t, send(r, conn, "INSERT INTO t VALUES (1)"), "EOF")
			require.Equal(t, "1", r.value(direct, rows))
		})
	}

	t.Run("in a failed transaction, only its end takes the fault's error", func(t *testing.T) {
		r, conn, _ := start(t)
		r.exec(conn, "BEGIN")
		r.inject("pg_error: 53200")
		for _, step := range [][2]string{{"SELECT 1", "53200"}, {"SELECT 1", "25P02"}, {"ROLLBACK", "53200"}, {"COMMIT", "53200"}} {
			requireSQLState(t, step[1], r.simple(conn, step[0]))
		}
		require.Equal(t, byte('I'), conn.PgConn().TxStatus())
	})

	t.Run("the END of a function's body is no commit", func(t *testing.T) {
		r, conn, _ := start(t)
		r.exec(conn, "BEGIN")
		r.inject("pg_error: 42501")
		requireSQLState(t, "42501", r.simple(conn, "CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; END"))
		require.Equal(t, byte('E'), conn.PgConn().TxStatus())
	})

	t.Run("statements prepared before the fault match", func(t *testing.T) {
		r, conn, direct := start(t)
		insert := func(n int) error { _, err := conn.Exec(r.ctx, "INSERT INTO t VALUES ($1)", n); return err }
		require.NoError(t, insert(1))
		r.exec(conn, "PREPARE Add (int) AS INSERT INTO t VALUES ($1)")
		id := r.inject("match: {sql: ^insert into t}, pg_error: 23505")
		requireSQLState(t, "23505", insert(2))
		requireSQLState(t, "23505", r.simple(conn, "EXECUTE add(3)"))
		require.Equal(t, "1", r.value(conn, rows))
		r.clear(id)
		require.NoError(t, insert(4))
		require.Equal(t, "1,4", r.value(direct, rows))
	})

	t.Run("statements still match after a DEALLOCATE that failed", func(t *testing.T) {
		r, conn, _ := start(t)
		r.value(conn, rows)
		r.inject("pg_error: 53200")
		requireSQLState(t, "53200", r.simple(conn, "DEALLOCATE ALL"))
		requireSQLState(t, "53200", conn.QueryRow(r.ctx, "SELECT coalesce(("+rows+")::text, '')").Scan(new(string)))
	})

	for _, c := range []struct{ fault, sql, fails, rows string }{
		{"pg_error: 53100", "COPY t FROM STDIN", "53100", ""},
		{"drop_reply: true", "COPY t FROM STDIN", "EOF", "1,2"},
		{"drop_reply: true", "SELECT 1; COPY t FROM STDIN", "EOF", ""},
	} {
		t.Run(c.fault+" on "+c.sql, func(t *testing.T) {
			r, conn, direct := start(t)
			r.inject(c.fault)

			if c.rows == "" { // as libpq does, wait to be asked
				require.ErrorContains(t, r.simple(conn, c.sql), c.fails)
			} else {
				_, err := conn.PgConn().CopyFrom(r.ctx, strings.NewReader("1\n2\n"), c.sql)
				require.ErrorContains(t, err, c.fails)
			}
			require.Equal(t, c.rows, r.value(direct, rows))
		})
	}

	t.Run("in any pipeline, pg_error is as a real error", func(t *testing.T) {
		r := newDBRig(t, server)
		id := r.inject("match: {sql: 'values .pg_temp.doomed'}, pg_error: 40001")
		play := func(url, doom string) (seen []string) {
			conn := r.pgx(url, pgx.QueryExecModeExec)
			r.exec(conn, "CREATE TEMP TABLE t (n int)", "CREATE FUNCTION pg_temp.doomed() RETURNS int LANGUAGE plpgsql AS $$ BEGIN "+doom+"; END $$")
			for seed := range uint64(300) {
				seen = append(seen, fmt.Sprint(seed, playPipeline(r, conn, rand.New(rand.NewPCG(seed, 0)))))
			}
			return seen
		}
		want, got := play(r.direct, "RAISE SQLSTATE '40001'"), play(r.linked, "RETURN -1")
		for i := range want {
			require.Equal(t, want[i], got[i])
		}
		require.Greater(t, r.hits(id), 100)
		for _, call := range r.calls() {
			require.Regexp(t, `-> (OK|\d\d[0-9A-Z]{3})$`, call)
		}
	})
}

// playPipeline sends random messages all at once, and returns what the server said and what it kept.
func playPipeline(r *dbRig, conn *pgx.Conn, random *rand.Rand) (seen []string) {
	const last = "SELECT 'last'"
	statements := []string{
		"BEGIN", "COMMIT", "ROLLBACK", "", "SELECT 1/0", "SELEC", "SELECT generate_series(1, 3)", "SET application_name = 'a'",
		"INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (pg_temp.doomed())", "INSERT INTO t VALUES (pg_temp.doomed())", "COPY t FROM STDIN", "COPY t TO STDOUT",
	}
	wire := conn.PgConn().Frontend()
	send := func(messages ...pgproto3.FrontendMessage) {
		for _, m := range messages {
			wire.Send(m)
			seen = append(seen, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
	for range 1 + random.IntN(8) {
		sql, way := statements[random.IntN(len(statements))], random.IntN(5)
		seen = append(seen, sql+":")
		switch way {
		case 0:
			send(&pgproto3.Query{String: sql})
		case 1:
			send(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 2}, &pgproto3.Flush{})
		default:
			send(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{})
		}
		if way > 2 {
			send(&pgproto3.Sync{})
		}
		if strings.HasSuffix(sql, "STDIN") {
			send(&pgproto3.CopyData{Data: []byte([]string{"2\n", "bad\n"}[random.IntN(2)])})
			send([]pgproto3.FrontendMessage{&pgproto3.CopyDone{}, &pgproto3.CopyFail{}}[random.IntN(2)])
		}
	}
	send(&pgproto3.Sync{}, &pgproto3.Query{String: "COMMIT"}, &pgproto3.Query{String: "WITH d AS (DELETE FROM t RETURNING n) SELECT sum(n) FROM d"}, &pgproto3.Query{String: last})
	require.NoError(r.t, wire.Flush())
	for ending := false; ; {
		message, err := conn.PgConn().ReceiveMessage(r.ctx)
		require.NoError(r.t, err, seen)
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			seen = append(seen, m.Code)
		case *pgproto3.DataRow:
			seen, ending = append(seen, string(m.Values[0])), string(m.Values[0]) == "last"
		case *pgproto3.ReadyForQuery:
			seen = append(seen, "ready:"+string(m.TxStatus))
			if ending {
				return seen
			}
		default:
			seen = append(seen, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}
