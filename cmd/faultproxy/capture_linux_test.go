package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// isolate runs a test again in namespaces of its own, and reports whether this is that run. It then has
// no way out but to the test host, whose CA is in the file that is returned.
func isolate(t *testing.T) (ca string, inside bool) {
	testservers.Need(t, "unshare", "nsenter", "ip", "mount", "curl")
	if os.Getenv("ISOLATED_TEST") == "" {
		if os.Geteuid() != 0 || exec.Command("unshare", "-nm", "true").Run() != nil {
			testservers.Lacks(t, "root, to make network namespaces")
		}
		_, scripts, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
		again := exec.Command("unshare", "-nm", os.Args[0], "-test.run=^"+t.Name()+"$/"+scripts, "-test.timeout=9m")
		again.Env = append(os.Environ(), "ISOLATED_TEST=1")
		out, err := again.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return "", false
	}
	dir, err := os.MkdirTemp("", "outside")
	require.NoError(t, errors.Join(err, os.Chmod(dir, 0o755)))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	host := exec.Command("sh", "-c", `read ready; ip link set lo up; ip link set far up; ip addr add `+outsideV4+`/24 dev far; ip addr add `+outsideV6+`/64 dev far nodad; exec outside-host "$0"`, dir+"/ca.pem")
	host.Stderr, host.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	start, err := host.StdinPipe()
	require.NoError(t, errors.Join(err, host.Start()))
	t.Cleanup(func() { _, _ = host.Process.Kill(), host.Wait() })
	out, err := exec.Command("sh", "-ec", `ip link set lo up; ip link add near type veth peer name far netns $1; ip link set near up
		ip addr add 203.0.113.1/24 dev near; ip addr add 2001:db8::1/64 dev near nodad
		echo nameserver `+outsideV4+` >"$0/resolv.conf"; mount --bind "$0/resolv.conf" /etc/resolv.conf`, dir, strconv.Itoa(host.Process.Pid)).CombinedOutput()
	require.NoError(t, errors.Join(err, start.Close()), "%s", out)
	ca = filepath.Join(dir, "ca.pem")
	require.Eventually(t, func() bool {
		return exec.Command("curl", "-fsm2", "--cacert", ca, "https://v6.example.com").Run() == nil
	}, time.Minute, 50*time.Millisecond)
	return ca, true
}

// TestCapture gives each script the test host, which the usual variables trust.
func TestCapture(t *testing.T) {
	t.Parallel()
	ca, inside := isolate(t)
	if !inside {
		return
	}
	dirs := []string{"testdata/capture/any"}
	if capture.WhyByProxy() == nil {
		dirs = append(dirs, "testdata/capture")
	}
	var scripts []string
	for _, dir := range dirs {
		found, _ := filepath.Glob(dir + "/*.txtar")
		scripts = append(scripts, found...)
	}
	goEnv, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Files: scripts,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "needs": needs},
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CA"} {
				env.Setenv(name, ca)
			}
			env.Setenv("GOCACHE", strings.TrimSpace(string(goEnv)))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("CHECKOUT", checkout)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[testingKey{}] = env.T()
			return nil
		},
	})
}

type testingKey struct{}

// needs skips a script unless some programs are installed. python:a,b sets $PYTHON to an interpreter with those modules.
func needs(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testingKey{}).(testing.TB)
	for _, name := range args {
		if modules, isPython := strings.CutPrefix(name, "python:"); isPython {
			ts.Setenv("PYTHON", testservers.Python(t, strings.Split(modules, ",")...))
		} else {
			ts.Setenv("PATH", ts.Getenv("PATH")+":"+filepath.Dir(testservers.Program(t, name)))
		}
	}
}
