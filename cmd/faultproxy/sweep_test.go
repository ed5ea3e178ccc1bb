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

func listBeta(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/refused":
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Query().Has("empty"):
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Path == "/list.xml":
		w.Header().Set("Content-Type", "application/xml")
		_, _ = io.WriteString(w, "<peer>beta</peer>")
	default:
		_, _ = io.WriteString(w, `["beta"]`)
	}
}

// TestSweep gives each script an upstream, as $UP and $UP_ADDR, that lists the peer beta at most paths.
func TestSweep(t *testing.T) {
	testservers.Need(t, "curl")
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/sweep",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			upstream := httptest.NewServer(http.HandlerFunc(listBeta))
			env.Defer(upstream.Close)
			env.Setenv("UP", upstream.URL)
			env.Setenv("UP_ADDR", upstream.Listener.Addr().String())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}
