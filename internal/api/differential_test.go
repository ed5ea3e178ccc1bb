//go:build linux

package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// toxiCall is a request in which HOST stands for a loopback address of the server's own.
type toxiCall struct{ method, path, body string }

// toxiDice draws calls, valid and invalid, on which the two servers must agree.
type toxiDice struct {
	*rand.Rand
	upstreams [2]string
	busy      string
}

var toxiAttributes = map[string][]string{
	"latency": {"latency", "jitter"}, "bandwidth": {"rate"}, "slicer": {"average_size", "size_variation", "delay"},
	"limit_data": {"bytes"}, "slow_close": {"delay"}, "timeout": {"timeout"}, "reset_peer": {"timeout"},
}

func (d toxiDice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// rarely returns usual, or now and then one of odd.
func (d toxiDice) rarely(usual string, odd ...string) string {
	if d.IntN(12) > 0 {
		return usual
	}
	return d.pick(odd...)
}

// object takes keys and values in turn. It leaves out empty values, and varies the keys' case and order.
func (d toxiDice) object(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			members = append(members, fmt.Sprintf("%q:%s", d.rarely(pairs[i], strings.ToUpper(pairs[i])), pairs[i+1]))
		}
	}
	d.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

// proxy draws a name, and one of two addresses that no other name uses.
func (d toxiDice) proxy() (name, listen string) {
	i := d.IntN(3)
	return []string{"db", "user@cache:1", "Zoë <&>"}[i], fmt.Sprintf(`"HOST:%d"`, 21000+2*i+d.IntN(2))
}

func (d toxiDice) upstream() string { return `"` + d.pick(d.upstreams[:]...) + `"` }

func (d toxiDice) enabled() string {
	return d.rarely(d.pick("", "null", "true", "false"), `"yes"`, "1")
}

func (d toxiDice) proxySpec() string {
	name, listen := d.proxy()
	return d.object("name", d.rarely(`"`+name+`"`, "", `""`, "null", "7"), "listen", listen,
		"upstream", d.rarely(d.upstream(), "", `""`, "null", "[]"), "enabled", d.enabled(), "comment", d.pick("", `"ignored"`))
}

func (d toxiDice) attributes(kind string) string {
	var pairs []string
	for _, key := range toxiAttributes[kind] {
		value := d.pick("", "null", "0", "1", "10")
		if key == "average_size" {
			value = d.pick("10", "4096")
		} else if key != "size_variation" {
			value = d.pick(value, value, "86400000")
		}
		pairs = append(pairs, key, value)
	}
	if kind == "slicer" {
		return d.object(pairs...)
	}
	return d.rarely(d.object(pairs...), "", "null", "{}")
}

// badAttributes has one member at most, since Toxiproxy applies the others before it refuses.
func (d toxiDice) badAttributes(kind string) string {
	if keys := toxiAttributes[kind]; keys != nil && d.IntN(3) > 0 {
		return d.object(d.pick(keys...), d.pick(`"5"`, `"5ms"`, "1.5", "1.0", "1e3", "true", "[]", "{}", "99999999999999999999"))
	}
	return d.pick("5", `"x"`, "[]")
}

func (d toxiDice) call() toxiCall {
	name, listen := d.proxy()
	proxy := "/proxies/" + d.rarely(name, "missing")
	kind := d.rarely(d.pick("latency", "latency", "bandwidth", "slicer", "limit_data", "slow_close", "timeout", "reset_peer", "noop"), "Latency", "", "nothing")
	toxic := proxy + "/toxics/" + kind + d.pick("_downstream", "_mine", "_mine")
	toxicity := d.pick("", "null", "0", "1", "0.5", "0.1", "0.0000001", "0.123456789")
	attributes := d.rarely(d.attributes(kind), d.badAttributes(kind))
	update := d.pick("POST", "PATCH")
	var c toxiCall
	switch n := d.IntN(100); {
	case n < 10:
		c = toxiCall{"POST", "/proxies", d.proxySpec()}
	case n < 11:
		c = toxiCall{"POST", "/proxies", d.object("name", `"`+d.pick(name, "other")+`"`, "listen", `"`+d.busy+`"`, "upstream", d.upstream())}
	case n < 14:
		c = toxiCall{"POST", "/populate", "[" + d.proxySpec() + d.pick("", ","+d.proxySpec()) + "]"}
	case n < 22:
		c = toxiCall{update, proxy, d.object("name", d.pick("", `"renamed"`), "listen", d.pick("", "null", listen),
			"upstream", d.pick("", "null", d.upstream()), "enabled", d.enabled(), "toxics", d.pick("", "[]", `[{"type":"noop"}]`))}
	case n < 52:
		c = toxiCall{"POST", proxy + "/toxics", d.object("name", d.pick("", `""`, "null", `"`+kind+`_mine"`, `"`+kind+`_mine"`), "type", `"`+kind+`"`,
			"stream", d.rarely(d.pick("", "null", `"downstream"`, `"upstream"`, `"UpStream"`), `""`, `"sideways"`, "1"),
			"toxicity", d.rarely(toxicity, `"1"`), "attributes", attributes)}
	case n < 77:
		c = toxiCall{update, toxic, d.object("name", d.pick("", `"renamed"`), "type", d.pick("", `"noop"`, "3"), "stream", d.pick("", `"sideways"`),
			"toxicity", toxicity, "attributes", attributes)}
	case n < 90:
		return toxiCall{"GET", d.pick("/proxies", proxy, proxy+"/toxics", toxic), ""}
	case n < 99:
		return toxiCall{"DELETE", d.rarely(toxic, proxy), ""}
	default:
		return toxiCall{"POST", "/reset", ""}
	}
	c.body = d.rarely(c.body, "", "{", "nonsense", "5", "{}", c.body+" trailing", c.body[:len(c.body)-1])
	return c
}

// toxiSide is one of the two servers.
type toxiSide struct {
	toxiAPI
	host string
}

func (s toxiSide) send(c toxiCall) toxiReply {
	s.t.Helper()
	got := s.call(c.method, c.path, strings.ReplaceAll(c.body, "HOST", s.host))
	got.body = strings.ReplaceAll(got.body, s.host+":", "HOST:")
	return got
}

var toxiGoTypes = regexp.MustCompile(`^{"error":"bad request body: json: cannot unmarshal`)

// toxiExpected is Toxiproxy's reply with the differences that docs/toxiproxy.md lists, and no others.
func toxiExpected(oracle toxiSide, c toxiCall, ours toxiReply) toxiReply {
	want := oracle.send(c)
	if c.path == "/populate" && want.status == http.StatusCreated {
		var states []string
		for _, p := range toxiDecode[map[string][]proxy](oracle.t, want.body)["proxies"] {
			states = append(states, oracle.send(toxiCall{"GET", "/proxies/" + p.Name, ""}).body)
		}
		want.body = `{"proxies":[` + strings.Join(states, ",") + "]}"
	}
	want.body = strings.NewReplacer(`"Logger":{},`, "", `,"proxies":null`, "").Replace(want.body)
	if toxiGoTypes.MatchString(want.body) && strings.HasPrefix(ours.body, `{"error":"bad request body: `) {
		want.body = ours.body
	}
	return want
}

func TestToxiproxyServerGivesTheSameReplies(t *testing.T) {
	t.Parallel()
	binary := toxiBuild(t, "github.com/Shopify/toxiproxy/v2/cmd/server", "toxiproxy-server")
	both := func(t *testing.T) (ours, oracle toxiSide) {
		t.Parallel()
		api, _ := toxiServe(t, Options{})
		return toxiSide{api, toxiHost()}, toxiSide{toxiSpawn(t, binary), toxiHost()}
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ours, oracle := both(t)
			address := func() string { return toxiListen(t).Addr().String() }
			dice := toxiDice{rand.New(rand.NewPCG(seed, 0)), [2]string{address(), address()}, address()}
			statuses := map[int]bool{}
			for step := range 600 {
				drawn := dice.call()
				for _, c := range []toxiCall{drawn, {"GET", "/proxies", ""}} {
					got := ours.send(c)
					want := toxiExpected(oracle, c, got)
					where := fmt.Sprintf("step %d, %v: ours %s, Toxiproxy's %s", step, drawn, got.body, want.body)
					require.Equal(t, want.status, got.status, where)
					require.JSONEq(t, cmp.Or(want.body, "null"), cmp.Or(got.body, "null"), where)
					statuses[got.status] = true
				}
			}
			assert.Len(t, statuses, 7, "the calls should meet 200, 201, 204, 400, 404, 409 and 500")
		})
	}
	t.Run("except where it is meant", func(t *testing.T) { toxiDifferences(both(t)) })
}

// toxiDifferences shows that each listed difference of status is one, and that our refusals name their cause.
func toxiDifferences(ours, oracle toxiSide) {
	t := ours.t
	upstream := toxiListen(t).Addr().String()
	create := func(name, listen, upstream, more string) toxiCall {
		return toxiCall{"POST", "/proxies", fmt.Sprintf(`{"name":%q,"listen":%q,"upstream":%q%s}`, name, listen, upstream, more)}
	}
	toxic := func(members string) toxiCall { return toxiCall{"POST", toxiToxics, "{" + members + "}"} }
	for _, row := range []struct {
		call         toxiCall
		theirs, ours int
		names        string
	}{
		{create("p", "HOST:", "http://"+upstream, ""), 201, 201, ""},
		{toxic(`"type":"latency","attributes":{"latancy":500}`), 200, 400, "latancy"},
		{toxic(`"name":"a","type":"latency","toxicity":7`), 200, 400, "toxicity"},
		{toxic(`"type":"bandwidth","attributes":{"rate":-1}`), 200, 400, "rate"},
		{toxic(`"name":"b","type":"latency","attributes":{"jitter":9223372036854775807}`), 200, 400, "jitter"},
		{toxic(`"type":"slicer"`), 200, 400, "average_size"},
		{toxic(`"name":"c","type":"slicer","attributes":{"average_size":1,"size_variation":2}`), 200, 400, "size_variation"},
		{toxic(`"type":"status","attributes":{"code":404}`), 400, 200, ""},
		{create("a", "HOST:99999", upstream, ""), 500, 400, "99999"},
		{create("b", "HOST:0", "HOST:99999", ""), 201, 400, "99999"},
		{create("c", "HOST:21000", "HOST:21000", ""), 201, 400, "listen"},
		{create("d\n", "HOST:0", upstream, ""), 201, 400, "name"},
		{create("e", "HOST:0", upstream, `,"toxics":[{"type":"nothing"}]`), 201, 400, "toxic type"},
		{create("f", "0", upstream, ""), 500, 201, ""},
		{toxiCall{"GET", "//proxies", ""}, 200, 404, "route"},
		{toxiCall{"GET", "/metrics", ""}, 404, 200, ""},
	} {
		assert.Equal(t, row.theirs, oracle.send(row.call).status, row.call)
		got := ours.send(row.call)
		assert.Equal(t, row.ours, got.status, row.call)
		if row.names != "" {
			assert.True(t, json.Valid([]byte(got.body)), got.body)
			assert.Contains(t, got.body, row.names)
		}
	}
}
