package faulttest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
)

const topologyFile = "testdata/faultproxy.yaml"

func TestFaultsReachTheClient(t *testing.T) {
	const ok = "200 hello"
	busy := faulttest.Status(503).WithBody("busy")
	for _, c := range []struct {
		fault faulttest.Fault
		want  [3]string
	}{
		{busy.WithBody("other").First(1), [3]string{"503 other", ok, ok}},
		{busy.After(2), [3]string{ok, ok, "503 busy"}},
		{busy.Every(2), [3]string{ok, "503 busy", ok}},
		{busy.OnHeader("X-Tenant", "al*").On("GET /1"), [3]string{ok, "503 busy", ok}},
		{busy.OnHeader("X-Tenant", "beta").On("GET /1").Optional(), [3]string{ok, ok, ok}},
		{faulttest.Body("bye").First(1), [3]string{"200 bye", ok, ok}},
		{faulttest.Truncate(2).First(1), [3]string{"200 he (cut)", ok, ok}},
		{faulttest.Reset().First(1), [3]string{"no reply", ok, ok}},
	} {
		link := faulttest.NewLink(t, newServer(t))
		link.Inject(t, c.fault)
		for i, want := range c.want {
			assert.Equal(t, want, get(t, fmt.Sprint(link.URL(), "/", i)), "%s, request %d", c.fault, i)
		}
		assert.Len(t, link.Calls(""), 3)
		assert.Len(t, link.Calls("GET /1"), 1)
	}
}

func TestAFaultEndsWithTheTestThatInjectedIt(t *testing.T) {
	link := faulttest.NewLink(t, newServer(t))
	t.Run("reset", func(t *testing.T) {
		link.Inject(t, faulttest.Reset())
		assert.Equal(t, "no reply", get(t, link.URL()))
	})
	assert.Equal(t, "200 hello", get(t, link.URL()))
}

func TestAFaultThatNeverFiredListsWhatDidCross(t *testing.T) {
	failures := failuresOf(func(t testing.TB) {
		link := faulttest.NewLink(t, newServer(t))
		link.Inject(t, faulttest.Reset().On("GET /peer"))
		get(t, link.URL()+"/peers?token=sesame")
	})
	assert.Contains(t, failures, "never fired")
	assert.Contains(t, failures, "GET /peers?token=*** -> ")
}

func TestMistakesFailTheTest(t *testing.T) {
	inject := func(faults ...faulttest.Fault) func(testing.TB) {
		return func(t testing.TB) { faulttest.NewLink(t, newServer(t)).Inject(t, faults...) }
	}
	tcpLink := func(t testing.TB) *faulttest.Link {
		return faulttest.NewLink(t, strings.TrimPrefix(newServer(t), "http://"))
	}
	for want, test := range map[string]func(testing.TB){
		"given no fault":          inject(),
		"GET peers":               inject(faulttest.Reset().On("GET peers")),
		"Jitter on a reset fault": inject(faulttest.Reset().Jitter(time.Second)),
		"probability":             inject(faulttest.Reset().Probability(2).Optional()),
		"42":                      inject(faulttest.Status(42).Optional()),
		"TCP":                     func(t testing.TB) { tcpLink(t).Inject(t, faulttest.Status(500).Optional()) },
		"sees no requests":        func(t testing.TB) { tcpLink(t).Calls("") },
		"PUT peers":               func(t testing.TB) { faulttest.NewLink(t, newServer(t)).Calls("PUT peers") },
		"never fired":             func(t testing.TB) { faulttest.Start(t, topologyFile).Apply(t, "not-found") },
		`unknown profile "gone"`:  func(t testing.TB) { faulttest.Start(t, topologyFile).Apply(t, "gone") },
		`unknown link "db"`:       func(t testing.TB) { faulttest.Start(t, topologyFile).Link("db") },
		`unknown service "app"`:   func(t testing.TB) { faulttest.Start(t, topologyFile).Logs("app") },
		`unknown variant "bug"`:   func(t testing.TB) { faulttest.Start(t, topologyFile, faulttest.WithVariant("bug")) },
	} {
		assert.Contains(t, failuresOf(test), want)
	}
}

func TestStartRunsTheSetupOfTheVariant(t *testing.T) {
	top := faulttest.Start(t, topologyFile, faulttest.WithVariant("renamed"))
	assert.Equal(t, "gamma", top.Value("peer"))
	assert.Empty(t, top.Link("cp").Calls(""))
}

func TestRunRunsOnlyTheCasesOfAProfile(t *testing.T) {
	var first, second atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/first", func(http.ResponseWriter, *http.Request) { first.Add(1) })
	mux.HandleFunc("/second", func(http.ResponseWriter, *http.Request) { second.Add(1) })
	server := httptest.NewServer(mux)
	defer server.Close()
	file := filepath.Join(t.TempDir(), "r.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
links: {api: {upstream: "`+server.URL+`"}}
profiles: {slow: [{link: api, delay: 1ms}]}
cases:
  first: {steps: [{inject: slow}, {http: "${api.url}/first", expect: {status: 200}}]}
  second: {steps: [{http: "${api.url}/second", expect: {status: 200}}]}`), 0o600))
	faulttest.Run(t, file, faulttest.WithProfile("slow"))
	faulttest.Run(t, file)
	assert.Equal(t, [2]int64{2, 1}, [2]int64{first.Load(), second.Load()})
}
