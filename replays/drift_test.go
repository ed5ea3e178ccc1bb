package replays_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeletedProductionVariableIsCaughtTwice(t *testing.T) {
	skipUnlessSelected(t, "")
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "faultproxy")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", binary, "../cmd/faultproxy").CombinedOutput()
	require.NoError(t, err, "%s", out)
	faultproxy := func(args ...string) (string, int) {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Env = append(os.Environ(), "GITHUB_ACTIONS=", "GITHUB_STEP_SUMMARY=") // these failures are not the job's
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	harness, err := filepath.Abs("faultproxy.yaml")
	require.NoError(t, err)
	drifted := filepath.Join(t.TempDir(), "faultproxy.yaml")
	changes := fmt.Appendf(nil, "extends: %q\nservices: {tenant: {env: {SECRETS_ENCRYPTION_KEY: null}}}\n", harness)
	require.NoError(t, os.WriteFile(drifted, changes, 0o600))

	text, exit := faultproxy("check", ".")
	assert.Equal(t, 0, exit, text)
	assert.Contains(t, text, "tenant has the variables of production.env")

	text, exit = faultproxy("check", drifted)
	assert.Equal(t, 1, exit, text)
	assert.Contains(t, text, "drift: tenant lacks SECRETS_ENCRYPTION_KEY")
	assert.NotContains(t, text, "placeholder")

	text, exit = faultproxy("run", "buildinfo-stale-image.yaml", "--topology", drifted)
	assert.Equal(t, 2, exit, text)
	assert.Contains(t, text, "ended before it was ready (exit 1)")
	assert.Contains(t, text, "SECRETS_ENCRYPTION_KEY must be set when TENANT_ENV is production")
}
