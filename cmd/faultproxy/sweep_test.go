//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

// TestSweep gives each script an upstream, as $UP and $UP_ADDR, that lists the peer beta at any path.
func TestSweep(t *testing.T) {
	testservers.Need(t, "curl")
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
