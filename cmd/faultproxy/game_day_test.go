//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/browsertest"
	"github.com/faultproxy/faultproxy/internal/report"
)

// monitored is a replay whose app pages a stub when its dependency begins and ceases to fail, and shows that at /alerts.
func monitored(t *testing.T, sticks bool, rest string) string {
	var failing atomic.Bool
	return dependent(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/alerts" {
			fmt.Fprintf(w, "# TYPE alerts gauge\nalerts{state=\"firing\",name=\"dep\"} %d\nalerts{state=\"pending\"} 7\n", map[bool]int{true: 1}[failing.Load()])
			return
		}
		dep := r.URL.Query().Get("dep")
		fails := ask(dep) != http.StatusOK
		if (fails || !sticks) && failing.Swap(fails) != fails && r.URL.Query().Has("pager") {
			body := fmt.Sprintf(`{"alerts": [{"firing": %t, "secret": "PLANTED"}], "version": 4.0}`, fails)
			if reply, err := http.Post(r.URL.Query().Get("pager"), "application/json", strings.NewReader(body)); err == nil {
				_ = reply.Body.Close()
			}
		}
		if fails {
			w.WriteHeader(http.StatusBadGateway)
		}
	}, rest)
}

var probedApp = regexp.MustCompile(`probe: \{http: "(http://[^/]+)`)

func withWatch(replay, watch string) string {
	replay = strings.NewReplacer("${dep.url}", "${dep.url}&pager=${pager.url}", "links:\n", "links:\n  pager: {stub: {POST /: ok}}\n").Replace(replay)
	return replay + "\nwatch:\n  " + strings.ReplaceAll(watch, "APP", probedApp.FindStringSubmatch(replay)[1])
}

const alertWatch = `alert: {http: APP/alerts, fires: {metric: {'alerts{state="firing"}': {at_least: 1}}}`

func TestADrillPlaysEveryStep(t *testing.T) {
	t.Parallel()
	const paged = "{calls: [{link: pager, match: {json: {'$.alerts[*].firing': %t, $.version: 4}}, at_least: 1}]}"
	got := drillFile(t, 0, withWatch(monitored(t, false, `day:
    steps:
      - {inject: {link: dep, delay: 400ms, ramp: 1s}, hold: 1s}
      - clear: true
      - wait: 300ms
      - {inject: {link: dep, status: 503, flap: 500ms}, hold: 1400ms}
      - {probe: true, expect: {status: 502}}
      - clear: dep
      - {probe: true, expect: {status: 200}}`), alertWatch+"}\n  pager: {fires: "+fmt.Sprintf(paged, true)+", stops: "+fmt.Sprintf(paged, false)+"}"), briefly)
	phases := got.Drill.Phases
	require.Equal(t, []string{"baseline", "fault", "cleared", "fault", "recovery"}, report.Each(phases, func(p report.Phase) string { return p.Name }))
	assert.Less(t, phases[1].P50, .3, "the delay grows")
	assert.Greater(t, phases[1].Max, .15)
	assert.True(t, phases[3].Healthy > 2 && phases[3].Expected > 2 && phases[3].Detect != nil, "it flaps: %+v", phases[3])
	for _, w := range got.Drill.Watches {
		require.True(t, w.Fire != nil && w.Stop != nil, w.Name)
		assert.GreaterOrEqual(t, *w.Fire, phases[3].From-phases[1].From, w.Name)
		assert.Len(t, w.Firing, 2, w.Name)
	}
	written, err := os.ReadFile(filepath.Join(got.dir, "report.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(written), "PLANTED")
}

func TestAWatchDecidesADrill(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		exit   int
		sticks bool
		watch  string
	}{
		"to fire within 1ms":     {1, false, alertWatch + ", within: 1ms}"},
		"to stop after the last": {1, true, alertWatch + "}"},
		"never fired":            {1, false, "a: {http: APP/alerts, fires: {contains: other}}"},
		"fires before any fault": {2, false, "a: {http: APP/alerts, fires: {metric: {alerts: {at_least: 7}}}}"},
		"could not be read":      {2, false, "a: {http: '${pager.url}/alerts', fires: {contains: firing}}"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			got := drillFile(t, c.exit, withWatch(monitored(t, c.sticks, outage), c.watch), briefly+"--for 500ms --give-up 1s --clear-within 1s")
			assert.Contains(t, got.terminal, want)
			if c.exit == 1 {
				assert.Contains(t, (&desk{t: t, dir: got.dir}).run(0, "run r.yaml"), "watches of r were left out")
			}
		})
	}
}

func TestNumbersMetricsAndBodiesAreChecked(t *testing.T) {
	d := newDesk(t)
	for check, exit := range map[string]int{
		`number: {$.lag: {at_most: 5}, '$.all[*]': {at_least: 1, at_most: 2}, $.text: {at_least: 0.5}}`: 0,
		`number: {$.lag: {at_most: 4}}`: 1, `number: {'$.all[*]': {at_most: 1}}`: 1, `number: {$.none: {at_most: 1}}`: 1, `number: {$.lag: {}}`: 2,
		`metric: {'e{code="503"}': {at_least: 3, at_most: 3}, e: {at_least: 7, at_most: 7}}`: 0,
		`metric: {'e{code="500"}': {at_most: 1}}`:                                            1, `metric: {'e{code=~"5.."}': {at_most: 1}}`: 2,
		`calls: [{link: api, match: {json: {$.to: {b: [1.0], a: x}}}, count: 1}, {link: api, match: {json: {$.to: y}}, count: 0}]`: 0,
		`calls: [{link: api, match: {json: {$.to: y}}, at_least: 1}]`:                                                              1,
	} {
		d.write("r.yaml", `
links:
  api: {stub: {POST /number: {json: {lag: 5, all: [1, 2], text: "0.5"}}, POST /calls: ok, POST /metric: "e{code=\"503\",a=\"}\"} 1\ne{a=\"b\", code=\"503\"} 2 17\ne{code=\"200\"} 4\nerrors 9\n"}}
steps:
  - {http: 'POST ${api.url}/`+strings.Split(check, ":")[0]+`', json: {to: {a: x, b: [1]}}, expect: {`+check+`}}`)
		d.run(exit, "run r.yaml")
	}
	d.write("r.yaml", `steps: [{http: 'POST ${cp.url}/', json: {a: 1}, expect: {calls: [{link: cp, match: {json: {$.a: 1}}, count: 1}]}}]`)
	d.run(0, "run r.yaml --server "+d.url)
	assert.Contains(t, d.run(0, "status --json"), `"scopes":[]`)
}

func TestHandWorkLeavesARecord(t *testing.T) {
	d := newDesk(t)
	d.run(2, "report --server "+d.url+" --since 1ms")
	d.lookUp("")
	d.run(0, "inject cp status=410 --for 1h --scope mine")
	d.run(0, "inject cp status=503 --flap 10m --for 1s")
	require.Equal(t, http.StatusServiceUnavailable, d.lookUp(""))
	require.Eventually(t, func() bool { return strings.Contains(d.run(0, "tail --no-follow"), "expired") }, 15*time.Second, 100*time.Millisecond)
	d.run(0, "clear --scope mine")
	assert.Regexp(t, `(?s)fault started: \{link: cp, status: 410\}; expires at .*-> 503.*fault ended: \{link: cp, status: 503.*expired; hits: 1.*fault ended.*410\}, cleared`, d.run(0, "tail --no-follow"))
	got := d.drilled(d.run(0, "report --server "+d.url+" --since 10m --out ."))
	require.Len(t, got.Faults, 2)
	assert.Equal(t, []string{"baseline", "fault", "fault", "fault", "cleared"}, report.Each(got.Drill.Phases, func(p report.Phase) string { return p.Name }))
	assert.Equal(t, 1, got.Drill.Phases[2].Expected)
	page := browsertest.OpenFile(t, filepath.Join(got.dir, "report.html"))
	assert.Contains(t, page.Text("svg"), "status: 503")
}
