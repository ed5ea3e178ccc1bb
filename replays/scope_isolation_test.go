package replays_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
)

// A neighbour is one of several tests that share the cp link.
type neighbour struct {
	fault int // the status that it injects, if any
	cause string
	calls int
}

var neighbours = []neighbour{{404, "not_registered", 1}, {401, "unauthorized", 1}, {500, "server_error", 3}, {0, "beta", 1}}

// checkIsolated looks up peers in a scope, and checks that it met n's fault and saw n's calls alone.
func (n neighbour) checkIsolated(t *testing.T, verdict assert.TestingT, top *faulttest.Topology, scope *faulttest.Scope) {
	t.Helper()
	assert.Contains(verdict, lookUpPeersWith(t, top, scope.Client()).body, n.cause)
	assert.Len(verdict, scope.Link("cp").Calls(peerLookups), n.calls)
}

func TestParallelScopesSeeOnlyTheirOwnFaults(t *testing.T) {
	skipUnlessSelected(t, "")
	t.Parallel()
	top := faulttest.Start(t, "faultproxy.yaml", faulttest.WithVariant(*variant))
	// Every fault is in place before any lookup, however few tests may run at once.
	for _, n := range neighbours {
		scope := top.Scope(t)
		if n.fault != 0 {
			scope.Link("cp").Inject(t, faulttest.Status(n.fault).On(peerLookups))
		}
		t.Run(n.cause, func(t *testing.T) {
			t.Parallel()
			n.checkIsolated(t, t, top, scope)
			assert.Equal(t, http.StatusOK, lookUpPeers(t, top).status, "a request in no scope")
		})
	}
}

type complaints []string

func (c *complaints) Errorf(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

func TestTheIsolationCheckNoticesALeak(t *testing.T) {
	skipUnlessSelected(t, "")
	t.Parallel()
	top := faulttest.Start(t, "faultproxy.yaml")
	bystander := neighbour{0, "beta", 1}

	var strayCall, strayFault complaints
	shared := top.Scope(t)
	lookUpPeersWith(t, top, shared.Client())
	bystander.checkIsolated(t, &strayCall, top, shared)
	top.Apply(t, "peer-404") // on the whole link
	bystander.checkIsolated(t, &strayFault, top, top.Scope(t))

	require.Len(t, strayCall, 1)
	assert.Contains(t, strayCall[0], "should have 1 item(s), but has 2")
	require.Len(t, strayFault, 1)
	assert.Contains(t, strayFault[0], "not_registered")
}

const endingVariable = "SCOPE_ISOLATION_ENDING"

// A test that really fails or panics needs a process of its own.
func TestAScopeEndsWithItsTest(t *testing.T) {
	if ending := os.Getenv(endingVariable); ending != "" {
		endInAScope(t, ending)
		return
	}
	skipUnlessSelected(t, "")
	t.Parallel()
	for ending, exit := range map[string]int{"pass": 0, "fail": 1, "panic": 2} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), endingVariable+"="+ending)
		out, _ := child.CombinedOutput()
		assert.Equal(t, exit, child.ProcessState.ExitCode(), "%s: %s", ending, out)
		assert.Contains(t, string(out), "during: 503\nafter: 404\n", ending)
	}
}

// endInAScope prints what a scope's client gets during a subtest, and after it. The upstream answers 404.
func endInAScope(t *testing.T, ending string) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(upstream.Close)
	link := faulttest.NewLink(t, upstream.URL)
	var client *http.Client
	status := func() int {
		reply, err := client.Get(link.URL())
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		return reply.StatusCode
	}
	var during int
	t.Cleanup(func() { fmt.Printf("during: %d\nafter: %d\n", during, status()) })
	t.Run(ending, func(sub *testing.T) {
		scope := link.Scope(sub)
		// The fault has no cleanup of its own, so only the scope's end can take it away.
		scope.Inject(outliving{t}, faulttest.Status(http.StatusServiceUnavailable))
		client = scope.Client()
		during = status()
		switch ending {
		case "fail":
			sub.FailNow()
		case "panic":
			panic("on purpose")
		}
	})
}

// outliving is a test that never cleans up.
type outliving struct{ testing.TB }

func (outliving) Cleanup(func()) {}

func TestTheEnvironmentIsReadOnceAndNeverWritten(t *testing.T) {
	skipUnlessSelected(t, "peer-404")
	t.Setenv("PEERS_DEADLINE", "7s")
	before := slices.Sorted(slices.Values(os.Environ()))
	top := faulttest.Start(t, "faultproxy.yaml", faulttest.WithVariant(*variant))
	scope := top.Scope(t)
	scope.Apply(t, "peer-404")
	assert.True(t, slices.Equal(before, slices.Sorted(slices.Values(os.Environ()))), "the environment was written")

	t.Setenv("PEERS_DEADLINE", "1ns")
	t.Setenv("CP_UPSTREAM_URL", top.URL("canvas"))

	assert.Equal(t, "7s", top.Value("env.PEERS_DEADLINE"))
	neighbours[0].checkIsolated(t, t, top, scope)
}
