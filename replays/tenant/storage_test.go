package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

// In these tests the servers' errors are real. storage-faults.yaml covers a bad network.

func parseURL(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

// loseCommitReplies relays to a database. While the count is above zero, it
// takes one off and closes a connection in place of the reply to its COMMIT.
func loseCommitReplies(t *testing.T, database string) (relayed string, count *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	u, count := parseURL(t, database), new(atomic.Int32)
	upstream := u.Host
	var relays sync.WaitGroup
	t.Cleanup(relays.Wait)
	closeWithTest(t, listener)
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", upstream)
			if !assert.NoError(t, err) {
				return
			}
			closeWithTest(t, server)
			relays.Go(func() { _, _ = io.Copy(server, client) })
			relays.Go(func() {
				defer client.Close()
				for buffer := make([]byte, 4096); ; {
					n, err := server.Read(buffer)
					if err != nil || bytes.Contains(buffer[:n], []byte("COMMIT\x00")) && count.Load() > 0 && count.Add(-1) >= 0 {
						return
					}
					_, _ = client.Write(buffer[:n])
				}
			})
		}
	})
	u.Host = listener.Addr().String()
	return u.String(), count
}

func closeWithTest(t *testing.T, c io.Closer) {
	context.AfterFunc(t.Context(), func() { _ = c.Close() })
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	database := testservers.Postgres(t)
	admin, err := pgx.Connect(t.Context(), database)
	require.NoError(t, err)
	defer admin.Close(t.Context())
	sql := func(statement string) {
		_, err := admin.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	rowsNamed := func(name string) (n int) {
		require.NoError(t, admin.QueryRow(t.Context(), "SELECT count(*) FROM workspaces WHERE name = $1", name).Scan(&n))
		return n
	}

	t.Run("files", func(t *testing.T) { start(t, echo, env{"DATABASE_URL": database}).checkFiles() })

	t.Run("a failed registration is undone", func(t *testing.T) {
		start(t, reply("{}"), env{"DATABASE_URL": database}).expect("POST /workspaces", `{"name":"undone"}`, http.StatusBadGateway, "wrong_shape")
		assert.Zero(t, rowsNamed("undone"))
	})

	t.Run("a lost reply to COMMIT", func(t *testing.T) {
		relayed, lose := loseCommitReplies(t, database)
		for name, rows := range map[bug]int{"": 1, writeTwice: 2} {
			f := start(t, echo, env{"DATABASE_URL": relayed, "TENANT_BUG": string(name)})
			lose.Store(1)
			f.create(`{"name":"lost` + string(name) + `"}`)
			assert.Zero(t, lose.Load())
			assert.Equal(t, rows, rowsNamed("lost"+string(name)))
		}
		f := start(t, echo, env{"DATABASE_URL": relayed})
		lose.Store(2)
		f.expect("POST /workspaces", `{"name":"in doubt"}`, http.StatusBadGateway, "may have been stored")
		assert.Equal(t, 1, rowsNamed("in doubt"))
	})

	t.Run("an ended session is replaced", func(t *testing.T) {
		f := start(t, echo, env{"DATABASE_URL": database})
		sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
		f.create(`{"name":"after"}`)
	})

	t.Run("a lock is a timeout", func(t *testing.T) {
		f := start(t, echo, env{"DATABASE_URL": database, "STORAGE_DEADLINE": "1s"})
		sql("BEGIN; LOCK workspaces")
		defer sql("ROLLBACK")
		f.expect("GET /workspaces", "", http.StatusGatewayTimeout, "the database timed out")
	})

	t.Run("a failed query is no empty list", func(t *testing.T) {
		f, buggy := start(t, echo, env{"DATABASE_URL": database}), start(t, echo, env{"DATABASE_URL": database, "TENANT_BUG": string(emptyOnDBError)})
		sql("ALTER TABLE workspaces RENAME TO away")
		defer sql("ALTER TABLE away RENAME TO workspaces")
		f.expect("GET /workspaces", "", http.StatusServiceUnavailable, "the database answered SQLSTATE 42P01")
		assert.Contains(t, f.log.String(), "dependency=database cause=bad_statement")
		buggy.expect("GET /workspaces", "", http.StatusOK, "[]")
	})

	t.Run("a refused COMMIT is not in doubt", func(t *testing.T) {
		f := start(t, echo, env{"DATABASE_URL": database})
		sql("DELETE FROM workspaces; ALTER TABLE workspaces ADD CONSTRAINT once UNIQUE (name) INITIALLY DEFERRED")
		defer sql("ALTER TABLE workspaces DROP CONSTRAINT once")
		f.create(`{"name":"twin"}`)
		f.expect("POST /workspaces", `{"name":"twin"}`, http.StatusServiceUnavailable, "SQLSTATE 23505")
		assert.NotContains(t, f.log.String(), "may have been stored")
	})

	t.Run("a wrong password is named and not shown", func(t *testing.T) {
		cfg, err := loadConfig(env{"CP_UPSTREAM_URL": "http://127.0.0.1:1", "DATABASE_URL": strings.Replace(database, "@", "hunter2@", 1)}.get)
		require.NoError(t, err)
		_, err = openStore(t.Context(), cfg)
		require.ErrorContains(t, err, "28P01")
		assert.Equal(t, "unauthorized", storeFailure(err).Cause)
		assert.NotContains(t, err.Error(), "hunter2")
	})
}

func TestRedis(t *testing.T) {
	t.Parallel()
	addr := parseURL(t, testservers.Redis(t, "--requirepass", "right")).Host
	admin := redis.NewClient(&redis.Options{Addr: addr, Password: "right"})
	defer admin.Close()
	set := func(name, value string) { require.NoError(t, admin.ConfigSet(t.Context(), name, value).Err()) }
	f := start(t, echo, env{"REDIS_URL": "redis://:right@" + addr})
	files := "/workspaces/" + f.checkFiles() + "/files"
	assert.NotContains(t, f.log.String(), "dependency=cache")

	set("maxmemory", "1")
	f.expect("GET "+files+"/B.bin", "", http.StatusOK, "b")
	assert.Contains(t, f.log.String(), `the cache answered OOM" dependency=cache cause=out_of_memory`)
	set("maxmemory", "0")

	primary := parseURL(t, testservers.Redis(t))
	require.NoError(t, admin.Do(t.Context(), "REPLICAOF", primary.Hostname(), primary.Port()).Err())
	f.expect("POST "+files, f.form("files", "B.bin", "new"), http.StatusServiceUnavailable, `"dependency":"cache","cause":"read_only"`)

	wrong := start(t, echo, env{"REDIS_URL": "redis://:hunter2@" + addr})
	wrong.expect("POST /workspaces/"+wrong.create(`{"name":"a"}`).ID+"/files", wrong.form("files", "a", "a"), http.StatusServiceUnavailable, "unauthorized")
	assert.NotContains(t, wrong.log.String(), "hunter2")
}

func TestABadStorageURLIsNamedAndNotShown(t *testing.T) {
	_, err := loadConfig(env{"DATABASE_URL": "postgres://a:hunter2@b:port/c", "REDIS_URL": "redis://a:hunter2@b:port"}.get)
	require.ErrorContains(t, err, "DATABASE_URL")
	require.ErrorContains(t, err, "REDIS_URL")
	assert.NotContains(t, err.Error(), "hunter2")
}
