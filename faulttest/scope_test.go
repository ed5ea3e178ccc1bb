package faulttest_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
	"github.com/faultproxy/faultproxy/internal/api"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func statusFrom(t testing.TB, client *http.Client, url string) int {
	reply, err := client.Get(url)
	require.NoError(t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func ExampleLink_Scope() {
	inTest(func(t testing.TB) {
		shared := faulttest.NewLink(t, newServer(t))
		mine := shared.Scope(t)
		mine.Inject(t, faulttest.Status(503))
		fmt.Println("mine:", statusFrom(t, mine.Client(), shared.URL()))
		fmt.Println("others:", get(t, shared.URL()))
		fmt.Println("calls:", len(mine.Calls("")), "of", len(shared.Calls("")))
	})
	// Output:
	// mine: 503
	// others: 200 hello
	// calls: 1 of 2
}

// runningServer serves a link "cp" and a profile "gone". Its URL carries its token.
func runningServer(t *testing.T) (*hub.Hub, string) {
	links := hub.New(1, journal.New(journal.DefaultSize))
	t.Cleanup(links.Close)
	var config hub.Config
	require.NoError(t, config.Upstream.UnmarshalText([]byte(newServer(t))))
	_, err := links.Open("cp", config)
	require.NoError(t, err)
	server := httptest.NewServer(api.New(api.Options{
		Hub: links, Token: "sesame", Log: slog.New(slog.DiscardHandler),
		Profiles: map[string][]toxics.Fault{"gone": {toxics.New("cp", &toxics.Status{Code: 410})}},
	}))
	t.Cleanup(server.Close)
	return links, "http://:sesame@" + server.Listener.Addr().String()
}

func TestScopesShareAServersLinkAndLeaveNothing(t *testing.T) {
	hub, url := runningServer(t)
	t.Run("two scopes", func(t *testing.T) {
		top := faulttest.Connect(t, url)
		a, b := top.Scope(t), top.Scope(t)
		a.Apply(t, "gone")
		b.Link("cp").Inject(t, faulttest.Status(503))
		assert.Equal(t, 410, statusFrom(t, a.Client(), top.URL("cp")+"/a"))
		assert.Equal(t, 503, statusFrom(t, b.Client(), top.URL("cp")+"/b"))
		assert.Equal(t, "200 hello", get(t, top.URL("cp")))
		calls := a.Link("cp").Calls("")
		require.Len(t, calls, 1)
		assert.Equal(t, "/a", calls[0].Target)
	})
	assert.Contains(t, failuresOf(func(t testing.TB) {
		faulttest.Connect(t, url).Scope(t).Link("cp").Inject(t, faulttest.Down())
	}), "takes only request faults")
	assert.Contains(t, failuresOf(func(t testing.TB) { faulttest.Connect(t, url).Scope(t).Apply(t, "gone") }), "never fired")
	assert.Empty(t, hub.Scopes())
	assert.Empty(t, hub.Faults())
}

func TestWithServerTakesProfilesFromTheFileAndLinksFromTheServer(t *testing.T) {
	hub, url := runningServer(t)
	top := faulttest.Start(t, "testdata/faultproxy.yaml", faulttest.WithServer(url))
	assert.Equal(t, "hello", top.Value("peer"))
	top.Apply(t, "not-found")
	assert.Equal(t, 404, statusFrom(t, http.DefaultClient, top.URL("cp")+"/peers"))
	require.Len(t, hub.Faults(), 1)
	assert.NotZero(t, hub.Faults()[0].Expires, "a fault on a server has a lease")
}
