package browsertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A test that a script did not run means something only if scripts can.
func TestScriptsRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a page #1.html")
	require.NoError(t, os.WriteFile(path, []byte(`<script>document.title = "ran"</script>`), 0o600))
	assert.Equal(t, "ran", Eval[string](OpenFile(t, path), "document.title"))
}

func TestWithoutABrowser(t *testing.T) {
	for noSkip, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestScriptsRun$", "-test.v")
		cmd.Env = append(os.Environ(), "PATH="+t.TempDir(), "FAULTPROXY_NO_SKIP="+noSkip)
		out, _ := cmd.CombinedOutput()
		assert.Contains(t, string(out), want)
		assert.Contains(t, string(out), "needs chromium")
	}
}
