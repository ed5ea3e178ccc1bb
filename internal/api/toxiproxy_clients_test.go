//go:build linux

package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestToxiproxyGoClient(t *testing.T) {
	r := toxiNewRig(t)
	client := toxiproxy.NewClient(r.url)
	p, err := client.CreateProxy("user@db:1", toxiHost()+":0", r.upstream.Addr().String())
	require.NoError(t, err)
	r.listen = p.Listen
	r.works()
	_, err = client.CreateProxy(p.Name, "", p.Upstream)
	require.EqualError(t, err, "Create: HTTP 409: proxy already exists")

	_, err = p.AddToxic("", "latency", "", -1, toxiproxy.Attributes{"latency": 1})
	require.NoError(t, err)
	changed, err := p.UpdateToxic("latency_downstream", 0.5, toxiproxy.Attributes{"jitter": 2})
	require.NoError(t, err)
	want := toxiproxy.Toxic{Name: "latency_downstream", Type: "latency", Stream: "downstream", Toxicity: 0.5, Attributes: toxiproxy.Attributes{"latency": 1.0, "jitter": 2.0}}
	assert.Equal(t, want, *changed)

	require.NoError(t, p.Disable()) // posts a list of toxics that is stale
	assert.Equal(t, toxiproxy.Toxics{want}, p.ActiveToxics)
	assert.False(t, toxiAccepts(r.listen))
	require.NoError(t, p.RemoveToxic(want.Name))
	require.EqualError(t, p.RemoveToxic(want.Name), "HTTP 404: toxic not found")
	require.NoError(t, p.Enable())
	assert.Empty(t, p.ActiveToxics)

	populated, err := client.Populate([]toxiproxy.Proxy{{Name: p.Name, Listen: p.Listen, Upstream: p.Upstream}, {Name: "new", Upstream: p.Upstream}})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false}, []bool{populated[0].Enabled, populated[1].Enabled})
	require.NoError(t, client.ResetState())
	r.works()

	require.NoError(t, p.Delete())
	all, err := client.Proxies()
	require.NoError(t, err)
	require.Len(t, all, 2)
	assert.True(t, all["new"].Enabled)
	_, err = client.Proxy(p.Name)
	require.EqualError(t, err, "HTTP 404: proxy not found")
}

func TestToxiproxyGoClientCarriesATokenInItsURL(t *testing.T) {
	t.Parallel()
	api, _ := toxiServe(t, Options{Token: "sesame"})
	require.ErrorContains(t, toxiproxy.NewClient(api.url).ResetState(), "HTTP 401")
	require.NoError(t, toxiproxy.NewClient(strings.Replace(api.url, "//", "//any:sesame@", 1)).ResetState())
}

func TestToxiproxyCLI(t *testing.T) {
	t.Parallel()
	binary := toxiBuild(t, "github.com/Shopify/toxiproxy/v2/cmd/cli", "toxiproxy-cli")
	api, _ := toxiServe(t, Options{})
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	run := func(line, want string) error {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), binary, append([]string{"--host", api.url}, strings.Fields(line)...)...).CombinedOutput()
		assert.Regexp(t, want, string(out), line)
		return err
	}
	listen := toxiHost() + ":21000"
	proxied := toxiAPI{t, "http://" + listen}
	require.NoError(t, run("create -l "+listen+" -u "+upstream.URL+" p", "Created new proxy p"))
	require.NoError(t, run("toxic add -t latency -a latency=1 --upstream p", "Added upstream latency toxic 'latency_upstream'"))
	require.NoError(t, run("toxic update -n latency_upstream -a jitter=2 --toxicity 0.5 p", "Updated toxic"))
	require.NoError(t, run("inspect p", `type=latency\s+stream=upstream\s+toxicity=0.50\s+attributes=\[\s+jitter=2\s+latency=1\s+\]`))
	require.NoError(t, run("toxic add -n gone -t status -a code=404 -a match=/peers p", "Added downstream status toxic"))
	proxied.must(404, "GET", "/peers", "")
	proxied.get("/other")
	require.NoError(t, run("toxic remove -n gone p", "Removed toxic"))
	proxied.get("/peers")
	require.Error(t, run("toxic add -t latency -a latancy=1 p", `HTTP 400: .*latancy.*did you mean "latency"`))
	require.NoError(t, run("toggle p", "is now disabled"))
	require.NoError(t, run("list", `^p\s+`+listen+`\s+`+upstream.URL+`\s+disabled\s+1\n`))
	require.NoError(t, run("delete p", "Deleted proxy p"))
	require.Error(t, run("inspect p", "proxy not found"))
}

// toxiHTTP puts the proxy "p" in front of an HTTP server, and returns the count of requests that reach it.
func toxiHTTP(t *testing.T) (api, proxied toxiAPI, reached *atomic.Int32) {
	t.Parallel()
	reached = new(atomic.Int32)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		fmt.Fprint(w, `{"id":1}`)
	}))
	t.Cleanup(upstream.Close)
	api, _ = toxiServe(t, Options{})
	p := toxiDecode[proxy](t, api.must(201, "POST", "/proxies", `{"name":"p","upstream":"`+upstream.URL+`"}`))
	return api, toxiAPI{t, "http://" + p.Listen}, reached
}

func TestToxiproxyRoutesTakeOurKinds(t *testing.T) {
	for _, row := range []struct {
		kind, attributes string
		want             []string // the status and body of each request in turn
	}{
		{"status", `"code":404,"body":"gone","match":"GET /a/*","first":1`, []string{"404 gone", `200 {"id":1}`}},
		{"status", `"status":503,"body":"busy","every":2`, []string{`200 {"id":1}`, "503 busy"}},
		{"status", `"code":404,"match":{"method":"POST"}`, []string{`200 {"id":1}`}},
		{"body", `"text":"not json"`, []string{"200 not json"}},
		{"edit", `"set":{"$.id":2}`, []string{`200 {"id":2}`}},
		{"rate_limit", `"rate":"1/h"`, []string{`200 {"id":1}`, "429 Too Many Requests"}},
	} {
		t.Run(row.kind, func(t *testing.T) {
			api, proxied, _ := toxiHTTP(t)
			api.add("x", row.kind, "downstream", row.attributes)
			for _, want := range row.want {
				got := proxied.call("GET", "/a/b", "")
				assert.Equal(t, want, fmt.Sprint(got.status, " ", strings.TrimSpace(got.body)))
			}
		})
	}
}

func TestToxiproxyRoutesChangeAndExpireOurKinds(t *testing.T) {
	api, proxied, reached := toxiHTTP(t)
	api.add("x", "status", "downstream", `"code":404,"match":"/a"`)
	api.must(200, "PATCH", toxiToxics+"/x", `{"attributes":{"code":503}}`)
	proxied.must(503, "GET", "/a", "")
	assert.Zero(t, reached.Load())
	proxied.get("/b")
	api.remove("x")

	api.add("x", "status", "downstream", `"code":404,"for":20`)
	toxiAwait(t, "the toxic expires", func() bool { return api.get(toxiToxics) == "[]\n" })
	proxied.get("/a")
}

func TestToxiproxyRoutesRefuseAKindThatDoesNotFit(t *testing.T) {
	r := toxiNewRig(t)
	assert.Contains(t, r.must(400, "POST", toxiToxics, `{"type":"status","attributes":{"code":404}}`), "http://")
	assert.JSONEq(t, "[]", r.get(toxiToxics))
}

func TestToxiproxyStreamNarrowsABlackhole(t *testing.T) {
	r := toxiNewRig(t)
	client, server := r.connect()
	r.add("x", "blackhole", "Upstream", "")
	client.send("up")
	server.tell(client, "down")
	server.expectSilence()
	r.must(200, "POST", toxiToxics, `{"type":"blackhole"}`)
	server.send("down")
	client.expectSilence()
	r.must(204, "POST", "/reset", "")
	server.expect("up")
	client.expect("down")
}

func TestToxiproxyAttributesHaveItsUnits(t *testing.T) {
	r := toxiNewRig(t)
	for kind, row := range map[string][2]string{
		"latency":     {`"latency":1500,"jitter":2`, `"1.5s".*"2ms"`},
		"bandwidth":   {`"rate":3`, `"(3KB|3000B)/s"`},
		"slicer":      {`"average_size":7,"size_variation":2,"delay":3000`, `"7B".*"2B".*"3ms"`},
		"limit_data":  {`"bytes":5`, `"5B"`},
		"slow_close":  {`"delay":4`, `"4ms"`},
		"timeout":     {`"timeout":4`, `"4ms"`},
		"reset_peer":  {`"timeout":4`, `"4ms"`},
		"packet_loss": {`"loss_rate":0.25,"correlation":0.5`, `"25%".*"50%"`},
		"idle_drop":   {`"idle":1500`, `"1.5s"`},
	} {
		r.add("x", kind, "downstream", row[0])
		assert.Regexp(t, row[1], r.get("/v1/faults"), kind)
		r.remove("x")
	}
}

func TestToxiproxyPacketLoss(t *testing.T) {
	r := toxiNewRig(t)
	assert.Contains(t, r.must(200, "POST", toxiToxics, `{"name":"x","type":"packet_loss"}`), `"attributes":{"loss_rate":0.1,"correlation":0}`)
	r.must(400, "POST", toxiToxics+"/x", `{"attributes":{"loss_rate":10}}`)
	r.must(200, "POST", toxiToxics+"/x", `{"attributes":{"loss_rate":1.0}}`)
	client, server := r.connect()
	client.tell(server, "up")
	server.send("lost")
	client.expectSilence()
	r.remove("x")
	server.tell(client, "down")
}
