//go:build linux

package api

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each test rules out a way in which toxiproxy-server hangs, dies or misleads.
// Those that do not depend on the API are in the link package.

func TestToxiproxyRoutesNeverWaitForAStalledOrAbortedClient(t *testing.T) {
	r := toxiNewRig(t)
	r.add("x", "latency", "downstream", `"latency":1`)
	_, server := r.connect()
	server.flood()
	aborted, server := r.connect()
	server.flood()
	aborted.abort()

	r.add("y", "slicer", "downstream", `"average_size":1000`)
	r.must(200, "PATCH", toxiToxics+"/x", `{"attributes":{"latency":2}}`)
	r.remove("x")
	r.must(204, "POST", "/reset", "")
	r.must(201, "POST", "/proxies", r.spec("other", ""))
	r.works()
	r.must(204, "DELETE", "/proxies/p", "")
}

func TestToxiproxyRateZeroBothWaysIsRemovedAfterTheClientLeft(t *testing.T) {
	r := toxiNewRig(t)
	r.add("up", "bandwidth", "upstream", "")
	r.add("down", "bandwidth", "downstream", "")
	client, server := r.connect()
	client.send("ping")
	server.send("pong")
	r.awaitRead(4)
	require.NoError(t, client.Close())
	r.remove("up")
	server.expect("ping")
	r.remove("down")
	r.works()
}

func TestToxiproxyAFullBacklogBlocksNeitherDisableNorDelete(t *testing.T) {
	r := toxiNewRig(t)
	raw, err := r.upstream.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { require.NoError(t, syscall.Listen(int(fd), 0)) }))
	toxiDial(t, r.upstream.Addr().String()) // takes the only place
	for _, stop := range []toxiCall{{"PATCH", "/proxies/p", `{"enabled":false}`}, {"DELETE", "/proxies/p", ""}} {
		r.must(204, "POST", "/reset", "")
		var clients []toxiPeer
		for range 5 {
			clients = append(clients, toxiDial(t, r.listen))
		}
		toxiAwait(t, "all five are accepted", func() bool { return r.status().Open == 5 })
		r.call(stop.method, stop.path, stop.body)
		for _, client := range clients {
			client.expectEnd(io.EOF) // a dial that timed out would give an RST
		}
	}
}

func TestToxiproxyExtremeAttributesAreRefusedOrHarmless(t *testing.T) {
	r := toxiNewRig(t)
	for kind, keys := range toxiAttributes {
		for _, key := range keys {
			for _, value := range []string{"-1", "-9223372036854775808", "9223372036854775807"} {
				attributes := fmt.Sprintf("%q:%s", key, value)
				if kind == "slicer" && key != "average_size" {
					attributes += `,"average_size":10`
				}
				got := r.call("POST", toxiToxics, fmt.Sprintf(`{"name":"x","type":%q,"attributes":{%s}}`, kind, attributes))
				if got.status == 200 && value[0] != '-' {
					r.works()
					r.remove("x")
					continue
				}
				require.Equal(t, 400, got.status, "%s %s", kind, attributes)
				assert.Contains(t, got.body, key, "%s %s", kind, attributes)
			}
		}
	}
}

func TestToxiproxyResetAfterTheUpstreamClosed(t *testing.T) {
	r := toxiNewRig(t)
	r.add("a", "latency", "downstream", `"latency":`+toxiHour)
	r.add("b", "latency", "downstream", `"latency":`+toxiHour)
	client, server := r.connect()
	server.send("last words")
	require.NoError(t, server.Close())
	r.awaitRead(10)
	r.must(204, "POST", "/reset", "")
	r.add("c", "latency", "downstream", `"latency":1`)
	client.expect("last words")
	client.expectEnd(io.EOF)
	r.works()
}

func TestToxiproxyToxicityZeroHasNoEffect(t *testing.T) {
	r := toxiNewRig(t)
	r.must(200, "POST", toxiToxics, `{"type":"reset_peer","toxicity":0}`)
	client, server := r.connect()
	reply := strings.Repeat("0123456789", 100_000)
	go func() {
		_, _ = io.WriteString(server, reply) // a failure shows in what arrives
		_ = server.Close()
	}()
	client.expect(reply)
	client.expectEnd(io.EOF)
}

// toxiPicks opens connections under a toxicity of 0.5. The function that it returns tells which the toxic holds.
func toxiPicks(r *toxiRig) func() []bool {
	r.must(200, "POST", toxiToxics, `{"name":"half","type":"latency","toxicity":0.5,"attributes":{"latency":1}}`)
	var pairs [24][2]toxiPeer
	for i := range pairs {
		pairs[i][0], pairs[i][1] = r.connect()
	}
	return func() (picked []bool) {
		mark := toxiDecode[toxiJournal](r.t, r.get("/v1/journal"))
		for _, pair := range pairs {
			pair[0].tell(pair[1], "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
			pair[1].tell(pair[0], "HTTP/1.1 204 No Content\r\n\r\n")
		}
		for _, e := range toxiDecode[toxiJournal](r.t, r.get("/v1/journal")).requests()[len(mark.requests()):] {
			picked = append(picked, slices.Contains(e.Faults, "latency"))
		}
		require.Subset(r.t, picked, []bool{true, false})
		return picked
	}
}

type toxiEntry struct {
	Method string
	Faults []string
}

type toxiJournal struct{ Entries []toxiEntry }

func (j toxiJournal) requests() []toxiEntry {
	return slices.DeleteFunc(j.Entries, func(e toxiEntry) bool { return e.Method == "" })
}

func TestToxiproxyToxicityIsRolledOnce(t *testing.T) {
	r := toxiNewRig(t)
	r.must(200, "PATCH", "/proxies/p", `{"upstream":"http://`+r.upstream.Addr().String()+`"}`)
	picked := toxiPicks(r)
	before := picked()
	r.add("other", "slow_close", "downstream", "")
	assert.Equal(t, before, picked())
	r.must(200, "PATCH", toxiToxics+"/half", `{"attributes":{"latency":2}}`)
	assert.Equal(t, before, picked())
}

func TestToxiproxyARefusedCallChangesNothing(t *testing.T) {
	r := toxiNewRig(t)
	r.add("x", "latency", "downstream", `"latency":1`)
	client, server := r.connect()
	busy := `,"listen":"` + toxiListen(t).Addr().String() + `"`
	misfit := `,"listen":"` + toxiHost() + `:0","toxics":[{"type":"status","attributes":{"code":404}}]`
	before, faults := r.get("/proxies"), r.get("/v1/faults")
	for c, status := range map[toxiCall]int{
		{"PATCH", toxiToxics + "/x", `{"toxicity":0,"attributes":{"latency":9,"jitter":"x"}}`}: 400,
		{"PATCH", toxiToxics + "/x", `{"attributes":{"latency":9,"jitter":-1}}`}:               400,
		{"PATCH", "/proxies/p", `{"enabled":false,"upstream":"` + r.listen + `"}`}:             400,
		{"PATCH", "/proxies/p", r.spec("p", busy)}:                                             500,
		{"POST", "/proxies", r.spec("new", misfit)}:                                            400,
		{"POST", "/populate", "[" + r.spec("p", misfit) + "]"}:                                 400,
		{"POST", "/populate", "[" + r.spec("p", busy) + "]"}:                                   500,
		{"POST", "/populate", "[" + r.spec("new", "") + "," + r.spec("bad", busy) + "]"}:       500,
	} {
		r.must(status, c.method, c.path, c.body)
		require.Equal(t, before, r.get("/proxies"), c)
		require.Equal(t, faults, r.get("/v1/faults"), c)
		client.tell(server, "still open")
	}

	r.must(500, "POST", "/populate", "["+r.spec("p", `,"listen":"`+toxiHost()+`:0"`)+","+r.spec("bad", busy)+"]")
	assert.Equal(t, before, r.get("/proxies"))
	assert.Len(t, r.hub.Faults(), 1)
	r.works()
}

func TestToxiproxyTheSamePopulateTouchesNothing(t *testing.T) {
	r := toxiNewRig(t)
	populate := func(listen string) proxy {
		return toxiDecode[map[string][]proxy](t, r.must(201, "POST", "/populate", "["+r.spec("p", `,"listen":"`+listen+`"`)+"]"))["proxies"][0]
	}
	r.listen = populate("localhost:0").Listen
	port, resolved := strings.CutPrefix(r.listen, "127.0.0.1:")
	require.True(t, resolved, r.listen)
	r.add("x", "latency", "downstream", `"latency":1`)
	client, server := r.connect()
	for _, listen := range []string{"localhost:0", "localhost:" + port, r.listen} {
		again := populate(listen)
		assert.Equal(t, r.listen, again.Listen)
		assert.True(t, again.Enabled)
		assert.Len(t, again.Toxics, 1)
		server.tell(client, "still open")
	}
}

func TestToxiproxyPopulateTradesToxicsWithTheUpstream(t *testing.T) {
	r := toxiNewRig(t)
	r.must(200, "PATCH", "/proxies/p", `{"upstream":"http://`+r.upstream.Addr().String()+`"}`)
	r.add("x", "status", "downstream", `"code":404`)
	r.must(201, "POST", "/populate", "["+r.spec("p", toxiTwoBytes)+"]")
	assert.Len(t, r.hub.Faults(), 1)
	r.expectTwoBytes("p")
}

const toxiTwoBytes = `,"toxics":[{"type":"limit_data","attributes":{"bytes":2}}]`

func (r *toxiRig) expectTwoBytes(name string) {
	r.t.Helper()
	r.listen = toxiDecode[proxy](r.t, r.get("/proxies/"+name)).Listen
	client, server := r.connect()
	server.send("1234")
	client.expect("12")
	client.expectEnd(io.EOF)
}

func TestToxiproxyToxicsInsideAProxyApply(t *testing.T) {
	r := toxiNewRig(t)
	r.must(201, "POST", "/proxies", r.spec("a", toxiTwoBytes))
	r.must(201, "POST", "/populate", "["+r.spec("b", toxiTwoBytes)+","+r.spec("p", toxiTwoBytes)+"]")
	for _, name := range []string{"a", "b", "p"} {
		r.expectTwoBytes(name)
	}
}

func TestToxiproxyMetricsCountBytesAsTheyMove(t *testing.T) {
	r := toxiNewRig(t)
	r.add("x", "bandwidth", "downstream", "")
	client, server := r.connect()
	client.tell(server, "123")
	server.send("12345")
	await := func(name, direction string, bytes int) {
		line := fmt.Sprintf("toxiproxy_proxy_%s_bytes_total{direction=%q,listener=%q,proxy=\"p\",upstream=\"%s\"} %d\n", name, direction, r.listen, r.upstream.Addr(), bytes)
		toxiAwait(t, line, func() bool { return strings.Contains(r.get("/metrics"), line) })
	}
	await("received", "upstream", 3)
	await("sent", "upstream", 3)
	await("received", "downstream", 5)
	await("sent", "downstream", 0)
	r.remove("x")
	await("sent", "downstream", 5)
}

func TestToxiproxyServerCanBeSwappedForTheBinary(t *testing.T) {
	t.Parallel()
	binary := toxiBuild(t, "github.com/faultproxy/faultproxy/cmd/faultproxy", "toxiproxy-server")
	config := func(t *testing.T, text string) string {
		path := filepath.Join(t.TempDir(), "toxiproxy.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}

	t.Run("a config with toxics and no listen", func(t *testing.T) {
		r := &toxiRig{upstream: toxiListen(t)}
		r.toxiAPI = toxiSpawn(t, binary, "-config", config(t, "[\n\t"+r.spec("p", toxiTwoBytes)+"\n]"), "-proxy-metrics", "-runtime-metrics")
		r.expectTwoBytes("p")
		host, _, _ := strings.Cut(r.listen, ":")
		assert.Contains(t, r.url, "//"+host+":")
		assert.Regexp(t, `(?s)go_goroutines.*toxiproxy_proxy_sent_bytes_total`, r.get("/metrics"))
	})

	t.Run("what GET /proxies lists is a config", func(t *testing.T) {
		before, earlier := toxiServe(t, Options{})
		upstream := toxiListen(t)
		for _, name := range []string{"p", "links"} {
			before.must(201, "POST", "/proxies", fmt.Sprintf(`{"name":%q,"listen":"%s:0","upstream":"http://%s","enabled":%t}`, name, toxiHost(), upstream.Addr(), name == "p"))
		}
		before.add("slow", "latency", "upstream", `"latency":5`)
		before.add("loss", "packet_loss", "downstream", `"loss_rate":0.5`)
		before.must(200, "POST", toxiToxics, `{"type":"blackhole","toxicity":0.5}`)
		before.must(200, "POST", toxiToxics, `{"type":"status","attributes":{"code":503,"match":"GET /a"}}`)
		faults := func(a toxiAPI) []string {
			return slices.Sorted(slices.Values(regexp.MustCompile(`"fault": ?\{(?s:.*?)"hits"`).FindAllString(a.get("/v1/faults"), -1)))
		}
		listed, meant := before.get("/proxies"), faults(before)
		require.Len(t, meant, 4)
		earlier.Close()
		after := toxiSpawn(t, binary, "-config", config(t, listed))
		toxiAwait(t, "the proxies are back", func() bool { return after.get("/proxies") == listed })
		assert.Equal(t, meant, faults(after))
	})

	t.Run("a seed repeats its choices", func(t *testing.T) {
		picks := func(seed string) []bool {
			r := &toxiRig{toxiAPI: toxiSpawn(t, binary, "-seed", seed), upstream: toxiListen(t)}
			r.listen = toxiDecode[proxy](t, r.must(201, "POST", "/proxies", `{"name":"p","upstream":"http://`+r.upstream.Addr().String()+`"}`)).Listen
			return toxiPicks(r)()
		}
		first := picks("42")
		assert.Equal(t, first, picks("42"))
		assert.NotEqual(t, first, picks("-43"))
	})

	t.Run("a start that cannot work exits with the cause", func(t *testing.T) {
		busy := toxiListen(t).Addr().String()
		_, port, _ := net.SplitHostPort(busy)
		for cause, flags := range map[string][]string{
			"no such file":               {"-port", "0", "-config", filepath.Join(t.TempDir(), "missing.json")},
			`toxiproxy\.json:\d`:         {"-port", "0", "-config", config(t, `[{"name":`)},
			"upstream at proxy 1":        {"-port", "0", "-config", config(t, `[{"name":"p"}]`)},
			`json: .*already in use`:     {"-port", "0", "-config", config(t, `[{"name":"p","listen":"`+busy+`","upstream":"`+toxiListen(t).Addr().String()+`"}]`)},
			`API .*` + port + ".*in use": {"-port", port},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), toxiTimeout)
			cmd := exec.CommandContext(ctx, binary, flags...)
			out, _ := cmd.CombinedOutput()
			cancel()
			assert.Equal(t, 2, cmd.ProcessState.ExitCode(), cause)
			assert.Regexp(t, cause, string(out))
		}
	})
}
