package hub

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestPostgresURLsWorkThroughALinkWithEachDriver(t *testing.T) {
	t.Parallel()
	testservers.Python(t, "psycopg", "asyncpg")
	cert, key := issuePEM(t, "127.0.0.1")
	server, err := url.Parse(testservers.PostgresWithTLS(t, cert+key))
	require.NoError(t, err)
	setup := newDBRig(t, server.String())
	// From now on the server takes no session in the clear.
	require.NoError(t, setup.simple(setup.pgx(server.String(), pgx.QueryExecModeExec), effectTables+`;
		DO $$ BEGIN EXECUTE format('COPY (SELECT ''hostssl all all all scram-sha-256'') TO %L', current_setting('hba_file')); END $$;
		SELECT pg_reload_conf(), pg_sleep(0.2)`))
	ca := pemFile(t, privateCA.PEM())
	at := func(host, query string) string {
		return fmt.Sprintf("postgres://%s@%s/postgres?%s", server.User, host, query)
	}
	for _, c := range []struct{ upstream, settings string }{
		{at(server.Host, ""), ""},
		{at(server.Host, ""), "tls: true"},
		{at(server.Host, "ssl=true"), ""},
		{at(server.Host, "channel_binding=require"), ""},
		{at(server.Host, "sslmode=verify-full&sslrootcert="+ca), ""},
		{at(server.Host, "sslmode=require&channel_binding=require&sslrootcert="+ca), "tls: true"},
		{at("localhost:"+server.Port(), "sslmode=verify-ca&sslrootcert="+ca), ""},
		{at("elsewhere.invalid:1", "host=127.0.0.1&port="+server.Port()), ""},
		{at("", "host=127.0.0.1&port="+server.Port()), ""},
	} {
		t.Run(c.upstream[strings.Index(c.upstream, "?"):]+" "+c.settings, func(t *testing.T) {
			r := newDBRig(t, c.upstream, c.settings)
			assert.Empty(t, r.python("psycopg_pipeline(1), asyncpg_one_row()"))
			assert.Equal(t, 2, r.effects("INSERT").Least)
		})
	}
	t.Run("another CA", func(t *testing.T) {
		r := newDBRig(t, at(server.Host, "sslmode=verify-ca&sslrootcert="+pemFile(t, certs.Stranger().PEM())))
		_, err := pgx.Connect(r.ctx, r.linked)
		require.Error(t, err)
		assert.Contains(t, r.ended(0).Note, "the upstream's certificate")
	})
}

func TestPostgresURLsThatALinkCannotServeAreRefused(t *testing.T) {
	for text, want := range map[string]string{"postgres:///shop?host=/var/run/postgresql": "Unix socket", "postgres://a/shop?host=a,b": "several servers"} {
		assert.ErrorContains(t, new(Upstream).UnmarshalText([]byte(text)), want)
	}
	config := decode[Config](t, "postgres://db/shop?sslmode=verify-full&sslrootcert="+filepath.Join(os.TempDir(), "ca.pem"))
	assert.True(t, config.NamesFiles(), "so the API refuses it")
}
