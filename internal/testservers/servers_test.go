package testservers

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPostgresAsksForItsScramPassword(t *testing.T) {
	url := Postgres(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var stored string
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT rolpassword FROM pg_authid WHERE rolname = current_user").Scan(&stored))
	assert.Contains(t, stored, "SCRAM-SHA-256")
	_, err = pgx.Connect(t.Context(), strings.Replace(url, "@", "wrong@", 1))
	assert.ErrorContains(t, err, "28P01")
}

func TestRedisAnswers(t *testing.T) {
	options, err := redis.ParseURL(Redis(t))
	require.NoError(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	assert.Equal(t, "PONG", client.Ping(t.Context()).Val())
}

func TestAMissingProgramSkipsOrFails(t *testing.T) {
	for noSkip, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRedisAnswers$", "-test.v")
		cmd.Env = append(os.Environ(), "PATH="+t.TempDir(), "FAULTPROXY_NO_SKIP="+noSkip)
		out, _ := cmd.CombinedOutput()
		assert.Contains(t, string(out), want)
		assert.Contains(t, string(out), "needs redis-server")
	}
}
