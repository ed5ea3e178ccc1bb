package sweep_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestOtherProtocols(t *testing.T) {
	t.Parallel()
	verdicts := func(t *testing.T, upstream, script string, only ...string) map[string]report.Grade {
		target, err := sweep.FromCommand(&replayfile.Loader{Env: service.Snapshot()}, []string{"URL=" + upstream}, []string{"sh", "-c", script}, 0)
		require.NoError(t, err)
		supervisor := new(service.Supervisor)
		defer supervisor.Close()
		got := map[string]report.Grade{}
		for _, c := range sweepTarget(t, supervisor, target, sweep.Options{Deadline: time.Minute, Only: only}).Cases {
			got[c.Swept.Call+": "+c.Label()] = c.Grade()
		}
		return got
	}
	t.Run("Postgres", func(t *testing.T) {
		testservers.Need(t, "psql")
		db := testservers.Postgres(t)
		const (
			create = `psql -qX "$URL" -c 'CREATE TABLE IF NOT EXISTS t (n int)' 2>/dev/null; `
			insert = "SQL INSERT INTO t VALUES (?)"
			plain  = `psql -qX "$URL" -c "INSERT INTO t VALUES ($$)"`
			within = `psql -qX "$URL" -v ON_ERROR_STOP=1 -c BEGIN -c "INSERT INTO t VALUES ($$)" -c COMMIT`
		)
		assert.Equal(t, map[string]report.Grade{insert + ": lost-reply once": report.Duplicated, insert + ": 42501": report.Named},
			verdicts(t, db, create+plain+" || "+plain, insert, "lost-reply once", "42501 always"))
		assert.Equal(t, map[string]report.Grade{insert + ": lost-reply once": report.Named, "SQL COMMIT: lost-reply once": report.Duplicated},
			verdicts(t, db, create+within+" || "+within, insert, "SQL COMMIT", "lost-reply once"), "only a commit makes the first try count")
		assert.Equal(t, map[string]report.Grade{insert + ": 53200": report.Silent}, verdicts(t, db, create+plain+" 2>/dev/null; echo saved", insert, "53200 always"))
	})
	t.Run("Redis", func(t *testing.T) {
		testservers.Need(t, "redis-cli")
		cache := testservers.Redis(t)
		const push = `redis-cli -u "$URL" RPUSH "jobs:$$" a >/dev/null`
		assert.Equal(t, map[string]report.Grade{"RPUSH jobs:*: OOM": report.Silent, "RPUSH jobs:*: lost-reply once": report.Duplicated},
			verdicts(t, cache, push+" || "+push+"; echo queued", "OOM always", "lost-reply once"))
	})
	t.Run("gRPC", func(t *testing.T) {
		testservers.Need(t, "curl")
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			_, _ = w.Write([]byte("\x00\x00\x00\x00\x02hi"))
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		}))
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		defer server.Close()
		call := func(method string) string {
			return `curl -s --http2-prior-knowledge -H 'Content-Type: application/grpc' -d '' "http://$URL/shop.Shop/` + method + `" | wc -c; `
		}
		assert.Equal(t, map[string]report.Grade{"POST /shop.Shop/GetItem: UNAVAILABLE": report.Silent}, verdicts(t, "h2c://"+server.Listener.Addr().String(), call("GetItem"), "UNAVAILABLE always"))
	})
}
