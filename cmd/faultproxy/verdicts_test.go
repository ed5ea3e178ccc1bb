//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// TestVerdicts gives each script an upstream as $UP, whose /next is the URL of a further page, and an address for a server as $SERVER.
func TestVerdicts(t *testing.T) {
	testservers.Need(t, "curl")
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/verdicts",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "serving": awaitServer},
		Setup: func(env *testscript.Env) error {
			var upstream *httptest.Server
			upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/next" {
					fmt.Fprint(w, upstream.URL+"/page")
				} else {
					fmt.Fprint(w, `["beta"]`)
				}
			}))
			env.Defer(upstream.Close)
			port, claim, err := service.ReservePort()
			if err != nil {
				return err
			}
			env.Defer(func() { _ = claim.Close() })
			env.Setenv("UP", upstream.URL)
			env.Setenv("PORT", fmt.Sprint(port))
			env.Setenv("SERVER", fmt.Sprint("http://127.0.0.1:", port))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

func awaitServer(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("curl", "-fsS", "--retry", "20", "--retry-connrefused", "--retry-delay", "1", ts.Getenv("SERVER")+"/healthz"))
}

func TestSignalsInARowDoNotCostTheReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	replay := `cases: {a: {steps: [{run: "true", expect: {exit: 0}}]}, b: {steps: [{run: sleep 60, expect: {exit: 0}}]}}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "r.yaml"), []byte(replay), 0o600))
	cmd := exec.Command("faultproxy", "run", "r.yaml", "--out", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GITHUB_ACTIONS=")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, out.Close(), "and neither does a reader that leaves")
	for range 200 {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		time.Sleep(50 * time.Microsecond)
	}
	_ = cmd.Wait()
	assert.Equal(t, 2, cmd.ProcessState.ExitCode())
	reports, err := report.Read([]string{dir})
	require.NoError(t, err)
	require.NotEmpty(t, reports[0].Cases)
	assert.Equal(t, report.Pass, reports[0].Cases[0].Verdict)
}

func TestTemporaryFoldersSuitAUserWhoIsNotRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testservers.Lacks(t, "root, to drop it")
	}
	testservers.Need(t, "setpriv")
	const nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	dir, err := os.MkdirTemp("", "faultproxy-test")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.NoError(t, os.Chmod(dir, 0o777))
	program, err := os.Open(testservers.Program(t, "faultproxy"))
	require.NoError(t, err)
	defer program.Close()
	install := exec.Command("sh", "-c", "cat >faultproxy && chmod 755 faultproxy && mkdir -m 777 tmp") // our own writing could leave it busy for exec
	install.Dir, install.Stdin = dir, io.Reader(program)
	require.NoError(t, install.Run())
	for as, step := range map[string]string{"": nobody + "touch ${tmp}/mine", nobody: "sh -c 'mkdir -p ${tmp}/a/b; chmod -R a-w ${tmp}'"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "r.yaml"), fmt.Appendf(nil, "steps: [{run: %q, expect: {exit: 0}}]", step), 0o644))
		args := strings.Fields(as + "./faultproxy run r.yaml")
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+filepath.Join(dir, "tmp"), "GITHUB_ACTIONS=")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		left, _ := filepath.Glob(filepath.Join(dir, "tmp", "faultproxy-*"))
		assert.Empty(t, left)
	}
}
