//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// TestSweep gives each script an upstream, as $UP and $UP_ADDR, that lists the peer beta at any path.
func TestSweep(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		require.Empty(t, os.Getenv("FAULTPROXY_NO_SKIP"), "curl is not installed, and FAULTPROXY_NO_SKIP is set")
		t.Skip("curl is not installed")
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/sweep",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `["beta"]`) }))
			env.Defer(upstream.Close)
			env.Setenv("UP", upstream.URL)
			env.Setenv("UP_ADDR", upstream.Listener.Addr().String())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}
