// Package replays_test is the harness's gate: the YAML replays in this folder,
// and the replays written in Go. docs/harness.md describes them.
package replays_test

import (
	"context"
	"flag"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
)

var (
	profile = flag.String("profile", "", "run only what uses this profile of faultproxy.yaml")
	variant = flag.String("variant", "", "run the Go replays on this variant, to see them fail")
)

const peerLookups = "GET /registry/*/peers"

// TestReplays also rejects a -profile that the topology does not have.
func TestReplays(t *testing.T) {
	t.Parallel()
	faulttest.Run(t, "*.yaml", faulttest.WithProfile(*profile))
}

func TestLatencyWithinTheDeadlineSucceeds(t *testing.T) {
	top := startUnder(t, "slow-cp")

	got := lookUpPeers(t, top)

	assert.Equal(t, http.StatusOK, got.status)
	assert.Contains(t, got.body, top.Value("beta"))
	assert.GreaterOrEqual(t, got.took, 300*time.Millisecond)
	assert.Len(t, top.Link("cp").Calls(peerLookups), 1)
}

func TestLatencyPastTheDeadlineIsNamed(t *testing.T) {
	top := startUnder(t, "too-slow-cp")

	got := lookUpPeers(t, top)

	assertDiagnosis(t, top, got, http.StatusGatewayTimeout, "control plane timed out")
}

func TestHangIsGivenUpAtTheDeadline(t *testing.T) {
	top := startUnder(t, "peer-hang")

	got := lookUpPeers(t, top)

	assertDiagnosis(t, top, got, http.StatusGatewayTimeout, "control plane timed out")
	assert.GreaterOrEqual(t, got.took, peersDeadline(t, top))
	cp := top.Link("cp")
	require.Len(t, cp.Calls(peerLookups), 1)
	// The link may see the tenant leave a moment after the user has the reply.
	require.Eventually(t, func() bool { return cp.Calls(peerLookups)[0].End != "" }, 5*time.Second, 5*time.Millisecond)
	call := cp.Calls(peerLookups)[0]
	assert.Equal(t, "client_left", call.End)
	assert.Zero(t, call.Forwarded)
}

func TestNotFoundIsNamedAndNotRetried(t *testing.T) {
	top := startUnder(t, "peer-404")

	got := lookUpPeers(t, top)

	assertDiagnosis(t, top, got, http.StatusNotFound, "not registered")
	assert.Len(t, top.Link("cp").Calls(peerLookups), 1)
}

// startUnder gives t its own copy of the topology, with a profile applied.
func startUnder(t *testing.T, name string) *faulttest.Topology {
	t.Helper()
	skipUnlessSelected(t, name)
	t.Parallel()
	top := faulttest.Start(t, "faultproxy.yaml", faulttest.WithVariant(*variant))
	top.Apply(t, name)
	return top
}

// skipUnlessSelected skips a test when -profile names another profile than the one it uses.
func skipUnlessSelected(t *testing.T, uses string) {
	t.Helper()
	if *profile != "" && *profile != uses {
		t.Skipf("does not use the profile %s", *profile)
	}
}

func peersDeadline(t *testing.T, top *faulttest.Topology) time.Duration {
	t.Helper()
	deadline, err := time.ParseDuration(top.Value("env.PEERS_DEADLINE:-1s"))
	require.NoError(t, err)
	return deadline
}

type answer struct {
	status int
	body   string
	took   time.Duration
}

// lookUpPeers asks for alpha's peers through the edge, as a user would.
func lookUpPeers(t *testing.T, top *faulttest.Topology) answer {
	t.Helper()
	return lookUpPeersWith(t, top, http.DefaultClient)
}

func lookUpPeersWith(t *testing.T, top *faulttest.Topology, client *http.Client) answer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), peersDeadline(t, top)+5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, top.URL("edge")+"/workspaces/"+top.Value("alpha")+"/peers", nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer harness-token")
	req.Close = true

	began := time.Now()
	resp, err := client.Do(req)
	require.NoError(t, err, "the tenant gave no answer")
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp.StatusCode, string(body), time.Since(began)}
}

func assertDiagnosis(t *testing.T, top *faulttest.Topology, got answer, status int, cause string) {
	t.Helper()
	assert.Equal(t, status, got.status)
	assert.Contains(t, got.body, cause)
	assert.NotContains(t, got.body, "isolated")
	assert.Contains(t, top.Logs("tenant"), cause)
}
