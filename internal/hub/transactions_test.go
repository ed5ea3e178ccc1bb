package hub

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// effects counts the statements or commands that start so and took effect, once all have settled.
func (r *dbRig) effects(start string) journal.Bounds {
	r.t.Helper()
	eventually(r.t, "every request settles", func() bool {
		return !slices.ContainsFunc(r.entries(), func(e journal.Entry) bool { return e.IsRequest() && !e.Settled() })
	})
	var tally journal.Tally
	for _, e := range r.entries() {
		if e.Parts == nil && strings.HasPrefix(strings.TrimPrefix(e.Call(), "SQL "), start) {
			tally.Add("", e.Effects())
		}
		for _, part := range e.Parts {
			if strings.HasPrefix(part.Text, start) {
				tally.Add("", []journal.Effect{part.Effect})
			}
		}
	}
	return tally.Bounds
}

const effectTables = `CREATE TABLE t (i int); CREATE TABLE parent (i int PRIMARY KEY);
	CREATE TABLE child (i int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)`

// requireEffectsAreTheRows holds the journal to what the database has, and empties that.
func (r *dbRig) requireEffectsAreTheRows(want int) {
	r.t.Helper()
	effects := r.effects("INSERT")
	deleted, err := r.pgx(r.direct, pgx.QueryExecModeExec).Exec(r.ctx, "DELETE FROM t")
	require.NoError(r.t, err)
	require.EqualValues(r.t, want, deleted.RowsAffected(), "rows")
	require.Equal(r.t, journal.Bounds{Least: want, Most: want}, effects)
}

func TestPostgresEffectsAreWhatTheServerCommitted(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)
	setup := newDBRig(t, server)
	require.NoError(t, setup.simple(setup.pgx(server, pgx.QueryExecModeExec), effectTables))
	expand := strings.NewReplacer("WRITE", "INSERT INTO t VALUES (1)", "FAIL", "SELECT 1/0", "DEFER", "INSERT INTO child VALUES (9)").Replace
	// Requests are divided by commas.
	for script, rows := range map[string]int{
		"WRITE": 1, "BEGIN,WRITE,COMMIT": 1, "BEGIN,WRITE": 0, "BEGIN,WRITE,ABORT,WRITE": 1, "BEGIN,WRITE,FAIL,COMMIT": 0,
		"DEFER": 0, "BEGIN,WRITE,SAVEPOINT a,DEFER,COMMIT": 0,
		"BEGIN,WRITE,SAVEPOINT a,WRITE,FAIL,ROLLBACK TO a,WRITE,END":                         2,
		`BEGIN,SAVEPOINT a,WRITE,SAVEPOINT "B",WRITE,RELEASE "B",ROLLBACK TO A,COMMIT`:       0,
		"BEGIN,SAVEPOINT a,WRITE,SAVEPOINT a,WRITE,ROLLBACK TO SAVEPOINT a,COMMIT":           1,
		"BEGIN,WRITE,COMMIT AND CHAIN,WRITE,ROLLBACK AND CHAIN,WRITE,COMMIT AND CHAIN,WRITE": 2,
		"BEGIN; WRITE; COMMIT": 1, "BEGIN; WRITE; ROLLBACK": 0, "WRITE; WRITE": 2, "WRITE; FAIL; WRITE": 0, "WRITE; DEFER": 0,
		"WRITE;; COMMIT; WRITE; FAIL": 1, "WRITE; BEGIN; WRITE,ROLLBACK": 0, "BEGIN; WRITE; SAVEPOINT a; WRITE; ROLLBACK TO a; COMMIT": 1,
		"BEGIN; WRITE; SELECT '; COMMIT' /* ; */; ROLLBACK":                                                                             0,
		"CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END; WRITE; COMMIT; WRITE; ROLLBACK": 1,
	} {
		for name, send := range pgProtocols {
			if name == "extended" && strings.Contains(script, ";") {
				continue
			}
			t.Run(name+" "+script, func(t *testing.T) {
				r := newDBRig(t, server)
				conn := r.pgx(r.linked, pgx.QueryExecModeExec)
				for request := range strings.SplitSeq(expand(script), ",") {
					_ = send(r, conn, request)
				}
				require.NoError(t, conn.Close(r.ctx))
				r.requireEffectsAreTheRows(rows)
			})
		}
	}
}

func TestPostgresStatementsThatOnlyNameOrHideAWrite(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)
	setup := newDBRig(t, server)
	require.NoError(t, setup.simple(setup.pgx(server, pgx.QueryExecModeExec), "CREATE TABLE t (s text)"))
	for sql, want := range map[string]struct {
		effect journal.Effect
		nested bool
	}{
		"EXPLAIN INSERT INTO t VALUES ('a')":                       {journal.DidNot, false},
		"EXPLAIN (ANALYZE) INSERT INTO t VALUES ('a')":             {journal.Happened, false},
		"PREPARE p AS INSERT INTO t VALUES ('a')":                  {journal.DidNot, false},
		"DO $$ BEGIN INSERT INTO t VALUES ('a'); END $$":           {journal.Happened, true},
		`INSERT INTO t VALUES ('C:\'); INSERT INTO t VALUES ('a')`: {journal.Happened, true},
		`INSERT INTO t VALUES ('C:\');`:                            {journal.Happened, false},
	} {
		r := newDBRig(t, server)
		require.NoError(t, r.simple(r.pgx(r.linked, pgx.QueryExecModeExec), sql))
		r.effects("")
		assert.Equal(t, []journal.Effect{want.effect}, r.entries()[0].Effects(), sql)
		assert.Equal(t, want.nested, r.entries()[0].Nested, sql)
	}
}

func TestARedisSetThatStoredNothingIsNoEffect(t *testing.T) {
	t.Parallel()
	onBothRESPs(t, "SET", testservers.Redis(t), func(t *testing.T, r *dbRig, protocol int) {
		client, key := r.redis(r.linked, protocol), fmt.Sprint("k", protocol)
		for _, command := range []string{"SET KEY v XX", "SET KEY v GET", "SET KEY v NX"} {
			_ = client.Process(r.ctx, redisCommand(r, strings.Replace(command, "KEY", key, 1)))
		}
		assert.Equal(t, journal.Bounds{Least: 1, Most: 1}, r.effects("SET"))
	})
}

// pythonClient runs one of its functions on a link's URL.
const pythonClient = `
import asyncio, sys, asyncpg, psycopg
url, insert = sys.argv[2], "INSERT INTO t VALUES (1 / %s::int)"
def psycopg_pipeline(*values):
    with psycopg.connect(url, autocommit=True) as c, c.pipeline():
        for v in values: c.execute(insert, [v])
def psycopg_waits_before_sync():
    with psycopg.connect(url, autocommit=True) as c, c.pipeline():
        c.execute(insert + " RETURNING i", [1]).fetchone()
def psycopg_nested():
    with psycopg.connect(url, autocommit=True) as c, c.transaction():
        c.execute(insert, [1])
        with c.transaction():
            c.execute(insert, [1])
            raise psycopg.Rollback
async def in_asyncpg(work): await work(await asyncpg.connect(url))
def asyncpg_batch(*values): asyncio.run(in_asyncpg(lambda c: c.executemany(insert % "$1", [(v,) for v in values])))
def asyncpg_one_row(): asyncio.run(in_asyncpg(lambda c: c.fetchrow(insert % "$1" + " RETURNING i", 1)))
try: eval(sys.argv[1])
except (psycopg.Error, asyncpg.PostgresError, OSError) as e: print(type(e).__name__, e)
`

func (r *dbRig) python(call string) string {
	return r.run("", testservers.Python(r.t, "psycopg", "asyncpg"), "-c", pythonClient, call, r.linked)
}

func TestPostgresEffectsUnderPythonsDrivers(t *testing.T) {
	t.Parallel()
	testservers.Python(t, "psycopg", "asyncpg")
	server := testservers.Postgres(t)
	setup := newDBRig(t, server)
	require.NoError(t, setup.simple(setup.pgx(server, pgx.QueryExecModeExec), effectTables))
	for _, c := range []struct {
		call      string
		loseReply bool
		rows      int
	}{
		{"psycopg_pipeline(1, 1)", false, 2}, {"psycopg_pipeline(1, 0, 1)", false, 0}, {"psycopg_nested()", false, 1},
		{"asyncpg_batch(1, 1, 1)", false, 3}, {"asyncpg_batch(1, 1, 0)", false, 0}, {"asyncpg_one_row()", false, 1},
		{"asyncpg_one_row()", true, 1}, {"psycopg_waits_before_sync()", true, 0},
	} {
		t.Run(c.call, func(t *testing.T) {
			r := newDBRig(t, server)
			if c.loseReply {
				r.inject("match: {sql: ^INSERT}, drop_reply: true")
			}
			r.python(c.call)
			r.requireEffectsAreTheRows(c.rows)
			assert.Equal(t, c.loseReply && c.rows == 0, strings.Contains(r.shown(), "rolled back"))
		})
	}
}

func TestPostgresEffectIsUnknownIfTheServerNeverSays(t *testing.T) {
	t.Parallel()
	r := newDBRig(t, testservers.Postgres(t))
	conn := r.pgx(r.linked, pgx.QueryExecModeExec)
	go func() { _ = r.simple(conn, "SELECT pg_sleep(5)") }()
	eventually(t, "the statement is sent", func() bool { return len(r.entries()) > 0 && r.entries()[0].Effect == journal.Pending })
	r.inject("down: true")
	assert.Equal(t, journal.Bounds{Most: 1}, r.effects("SELECT"))
	<-conn.PgConn().CleanupDone()
}

func TestRedisEffectsAreWhatExecRan(t *testing.T) {
	t.Parallel()
	server := testservers.Redis(t)
	for name, c := range map[string]struct {
		commands string // OTHER is sent on another connection
		fault    string
		want     int
	}{
		"committed":             {"MULTI,INCR n,INCR n,INCR n,EXEC", "", 3},
		"a watched key changed": {"WATCH w,OTHER,MULTI,INCR n,EXEC,INCR n", "", 1},
		"discarded":             {"MULTI,INCR n,DISCARD", "", 0},
		"left open":             {"MULTI,INCR n", "", 0},
		"refused in the queue":  {"MULTI,INCR n,NOSUCH,EXEC", "", 0},
		"one result fails":      {"LPUSH l a,MULTI,LRANGE l 0 -1,INCR l,INCR n,EXEC", "", 1},
		"its reply is lost":     {"MULTI,INCR n,EXEC", "match: {command: EXEC}, drop_reply: true", 1},
		"it is refused":         {"MULTI,INCR n,EXEC", "match: {command: EXEC}, redis_error: READONLY", 0},
		"sent twice":            {"INCR n", "match: {command: INCR}, duplicate: true", 2},
	} {
		onBothRESPs(t, name, server, func(t *testing.T, r *dbRig, protocol int) {
			direct, client := r.redis(server, protocol), r.redis(r.linked, protocol)
			if c.fault != "" {
				r.inject(c.fault)
			}
			conn := client.Conn()
			for command := range strings.SplitSeq(c.commands, ",") {
				if command == "OTHER" {
					direct.Incr(r.ctx, "w")
				} else {
					_ = conn.Process(r.ctx, redisCommand(r, command))
				}
			}
			_, _ = conn.Close(), client.Close()
			assert.Equal(t, journal.Bounds{Least: c.want, Most: c.want}, r.effects("INCR"))
			n, _ := direct.Get(r.ctx, "n").Int()
			assert.Equal(t, c.want, n)
		})
	}
}

func redisCommand(r *dbRig, line string) *redis.Cmd {
	var args []any
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
	}
	return redis.NewCmd(r.ctx, args...)
}

func TestRedisKeysAreTheServersOwn(t *testing.T) {
	t.Parallel()
	r := newDBRig(t, testservers.Redis(t))
	direct, client := r.redis(r.direct, 2), r.redis(r.linked, 2)
	for line := range strings.SplitSeq("BITOP AND a b c,ZUNIONSTORE a 2 b c WEIGHTS 1 2,ZINTERSTORE a 1 b,ZDIFFSTORE a 2 b c,ZRANGESTORE a b 0 -1,"+
		"LCS a b LEN,SORT a BY store LIMIT 0 1 STORE b,GEORADIUS a 0 0 1 km STORE b,GEOSEARCHSTORE a b FROMMEMBER m BYRADIUS 1 km,HSET a f v", ",") {
		want, err := direct.CommandGetKeys(r.ctx, redisCommand(r, line).Args()...).Result()
		require.NoError(t, err, line)
		_ = client.Process(r.ctx, redisCommand(r, line))
		last := r.entries()[len(r.entries())-1]
		assert.ElementsMatch(t, want, append([]string{last.Target}, last.Others...), line)
	}
	r.inject("match: {key: hunter2}, redis_error: LOADING")
	assert.ErrorContains(t, client.Do(r.ctx, "AUHT", "hunter2").Err(), "LOADING", "a fault still matches it")
	assert.NotContains(t, r.shown(), "hunter2")
}

func TestTheJournalTellsWritesApartByTheirValues(t *testing.T) {
	t.Parallel()
	// Of each three writes, only the first two hold the same value.
	check := func(t *testing.T, r *dbRig, method string) {
		r.calls()
		var sums []uint32
		for _, e := range r.entries() {
			if strings.HasPrefix(e.Call(), method) {
				sums = append(sums, e.BodySum)
			}
		}
		require.Len(t, sums, 3)
		assert.Equal(t, sums[0], sums[1])
		assert.NotEqual(t, sums[0], sums[2])
	}
	long := strings.Repeat("x", 40_000)
	values := []string{long + "a", long + "a", long + "b"}
	t.Run("Redis", func(t *testing.T) {
		r := newDBRig(t, testservers.Redis(t))
		client := r.redis(r.linked, 3)
		for _, value := range values {
			require.NoError(t, client.LPush(r.ctx, "log", value).Err())
		}
		check(t, r, "LPUSH")
	})
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
		t.Run(mode.String(), func(t *testing.T) {
			r := newDBRig(t, testservers.Postgres(t))
			conn := r.pgx(r.linked, mode)
			r.exec(conn, "CREATE TEMP TABLE log (s text)")
			for _, value := range values {
				_, err := conn.Exec(r.ctx, "INSERT INTO log VALUES ($1)", value)
				require.NoError(t, err)
			}
			check(t, r, "SQL INSERT")
		})
	}
}
