//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/browsertest"
	"github.com/faultproxy/faultproxy/internal/report"
)

const briefly = " --baseline 200ms --settle 200ms --rate 20/s "

// goneReplay is a case for servedTopology.
const goneReplay = `
probe: {http: 'GET ${edge.url}/peers'}
healthy: {contains: beta}
cases: {gone: {fault: gone, expect: {contains: '410'}}}
`

// drilled is a finished drill of one case.
type drilled struct {
	report.Case
	dir, terminal string
	notes         []string
}

// drillFile drills a replay that is a whole test, and checks the exit code.
func drillFile(t *testing.T, exit int, replay, flags string) drilled {
	t.Helper()
	d := &desk{t: t, dir: t.TempDir()}
	d.write("r.yaml", replay)
	return d.drilled(d.run(exit, "drill r.yaml --out . "+flags))
}

func (d *desk) drilled(terminal string) drilled {
	d.t.Helper()
	reports, err := report.Read([]string{d.dir})
	require.NoError(d.t, err)
	require.Len(d.t, reports[0].Cases, 1, terminal)
	return drilled{reports[0].Cases[0], d.dir, terminal, reports[0].Notes}
}

// dependent is a replay whose probe asks app, and tells it where its dependency is.
func dependent(t *testing.T, app http.HandlerFunc, cases string) string {
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)
	return `
services:
  store: {run: peers-server, env: {PORT: "${store.port}"}, ready: GET /health}
links:
  dep: ${store.url}
probe: {http: "` + server.URL + `/?dep=${dep.url}", timeout: 1m}
healthy: {status: 200}
cases:
  ` + cases
}

const outage = "outage: {fault: {link: dep, status: 503}, expect: {status: 502}}"

// ask returns the dependency's status, or 0 if it gave none.
func ask(dependency string) int {
	reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(dependency + "/health") //nolint:noctx // the link ends it
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

// trying is an app that gives its dependency so many attempts.
func trying(attempts int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for range attempts {
			if ask(r.FormValue("dep")) == http.StatusOK {
				return
			}
		}
		w.WriteHeader(http.StatusBadGateway)
	}
}

// lagging is an app that watches its dependency, and follows each change only after a set time.
func lagging(t *testing.T, toFail, toRecover time.Duration) http.HandlerFunc {
	var failing atomic.Bool
	var once sync.Once
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watch := func(dependency string) {
		for up, since := true, time.Now(); ; time.Sleep(10 * time.Millisecond) {
			status := ask(dependency)
			if status == 0 {
				return // the drill is over, and its port may go to another test
			} else if (status == http.StatusOK) != up {
				up, since = !up, time.Now()
			}
			if time.Since(since) >= map[bool]time.Duration{false: toFail, true: toRecover}[up] {
				failing.Store(!up)
			}
		}
	}
	return func(w http.ResponseWriter, r *http.Request) {
		dependency := r.FormValue("dep")
		once.Do(func() { watching.Go(func() { watch(dependency) }) })
		if failing.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}
}

// A fault begins and ends midway between probes, which leaves half an interval for a loaded machine.
func TestDrillTimesALagToWithinOneInterval(t *testing.T) {
	t.Parallel()
	const interval = 1.0
	got := drillFile(t, 0, dependent(t, lagging(t, 2*time.Second, time.Second), outage), "--rate 1/s --for 4s --baseline 1s --settle 1s").Drill
	t.Log(*got)
	assert.InDelta(t, 2+interval/2, *got.Detect, interval/2)
	assert.InDelta(t, 1+interval/2, *got.Clear, interval/2)
	assert.Equal(t, []int{2, 2, 0}, []int{got.Phases[1].Healthy, got.Phases[1].Expected, got.Phases[1].Other})
}

func TestDrillKeepsProbingUnderAHang(t *testing.T) {
	t.Parallel()
	got := drillFile(t, 0, dependent(t, trying(1), "hang: {fault: {link: dep, hang: 1h}, expect: {status: 502}}"), briefly+"--for 2s")
	// None is answered before the end, so a prober that waited would have sent one.
	assert.InDelta(t, 40, got.Faults[0].Hits, 20)
	assert.InDelta(t, 40, got.Drill.Phases[1].Expected, 20)
	assert.Greater(t, got.Drill.Phases[1].Max, 1.0)
}

func TestDrillCountsRetries(t *testing.T) {
	for name, c := range map[string]string{
		"status": outage,
		"killed": "killed: {steps: [{kill: store}, {probe: true, expect: {status: 502}}]}",
		"down":   strings.Replace(outage, "status: 503", "down: true", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := drillFile(t, 0, dependent(t, trying(3), c), "--for 2s --rate 10/s --baseline 1s --settle 1s")
			assert.InDelta(t, 1, got.Drill.Phases[0].Calls["dep"], .5)
			if name != "down" {
				assert.InDelta(t, 3, got.Drill.Phases[1].Calls["dep"], .5)
			} else {
				assert.Contains(t, got.terminal, "dep unseen")
			}
		})
	}
}

func TestDrillLimitsGiveTheExitCode(t *testing.T) {
	for name, c := range map[string]struct {
		exit               int
		app                http.HandlerFunc
		cases, flags, want string
	}{
		"all hold":       {0, trying(3), outage, "--detect-within 1m --clear-within 1m --max-p99 1m --max-calls 9 --min-success 0% --abort-failures 999 --abort-latency 1m --abort-calls 99", "1 passed"},
		"detect":         {1, trying(1), outage, "--detect-within 1us", "detected within 1"},
		"clear":          {1, lagging(t, 0, 500*time.Millisecond), outage, "--clear-within 100ms", "healthy again within 100ms"},
		"never cleared":  {1, lagging(t, 0, time.Hour), outage, "--clear-within 100ms --give-up 100ms", "never healthy again"},
		"never detected": {1, func(_ http.ResponseWriter, r *http.Request) { ask(r.FormValue("dep")) }, outage, "", "none did while the fault was held"},
		"success":        {1, trying(1), outage, "--min-success 99%", "99% of probes"},
		"p99":            {1, trying(1), outage, "--max-p99 1us", "a p99 of 1"},
		"calls":          {1, trying(5), outage, "--max-calls 2", "link dep took"},
		"unseen calls":   {2, trying(1), strings.Replace(outage, "status: 503", "down: true", 1), "--max-calls 2", "could not be counted"},
		"never fired":    {2, trying(1), strings.Replace(outage, "link: dep", "link: dep, match: /other", 1), "", "never fired"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, drillFile(t, c.exit, dependent(t, c.app, c.cases), briefly+"--for 1s "+c.flags).terminal, c.want)
		})
	}
}

func TestDrillRefusesAnUnhealthyBaseline(t *testing.T) {
	t.Parallel()
	var probes atomic.Int32
	got := drillFile(t, 2, dependent(t, func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1) == 3 {
			w.WriteHeader(http.StatusTeapot)
		}
	}, outage+"\n  second: {fault: {link: dep, reset: true}, expect: {status: 502}}"), briefly)
	assert.Regexp(t, `(?s)nothing was injected.*418`, got.terminal)
	assert.Empty(t, got.Faults)
	assert.Equal(t, []string{"The drill stopped there, with 1 case left."}, got.notes)
}

func TestDrillAbortsEarly(t *testing.T) {
	for flag, c := range map[string]struct{ fault, want string }{
		"--abort-failures 3":    {"status: 503", "over 3 probes failed"},
		"--abort-calls 2":       {"status: 503", "calls for each probe, over 2"},
		"--abort-latency 500ms": {"hang: 1h", "a probe took over 500ms"},
	} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			got := drillFile(t, 1, dependent(t, trying(3), strings.Replace(outage, "status: 503", c.fault, 1)), briefly+"--for 1h "+flag)
			assert.Contains(t, got.Drill.Aborted, c.want)
			assert.NotNil(t, got.Drill.Clear, "recovery is still measured")
		})
	}
}

func TestDrillAbortsWhenAServiceDies(t *testing.T) {
	t.Parallel()
	got := drillFile(t, 1, strings.Replace(servedTopology, "env: {", "env: {BUG: crash, ", 1)+goneReplay, briefly+"--for 1h")
	assert.Equal(t, "a service died", got.Drill.Aborted)
	assert.Contains(t, got.terminal, "service app died")
}

func TestDrillSaysWhatItLeavesOut(t *testing.T) {
	d := newDesk(t)
	d.write("r.yaml", `
probe: {http: 'GET ${edge.url}/peers'}
healthy: {contains: beta}
cases:
  gone:
    fault: {link: cp, status: 410, for: 1ms}
    expect: {contains: '410', calls: [{link: cp, count: 99}], logs: {app: {contains: never logged}}}
  no-fault: {expect: {status: 200}}
`)
	flags := "drill r.yaml --out ." + briefly + "--for 1s "
	got := d.drilled(d.run(0, flags+"--server "+d.url))
	assert.Regexp(t, `(?s)Not drilled.*no-fault.*Not checked.*calls and logs`, got.terminal)
	assert.Greater(t, got.Faults[0].Hits, uint64(5), "the fault outlasts its own for")
	assert.Contains(t, d.run(1, flags), "never logged", "on its own topology a drill reads logs")
	for flag, want := range map[string]string{
		"--case no-fault": "no fault to hold", "--rate 0/s": "--rate", "--rate 1001/s": "at most 1000/s", "--for 10ms": "raise --rate", "--for 5": "--for",
		"--min-success 99": "with its sign", "--max-calls 0": "above 0", "--for 1000h": "limit of",
	} {
		assert.Contains(t, d.run(2, "drill r.yaml "+flag), want)
	}
}

func TestADrillsFaultsAlwaysEnd(t *testing.T) {
	for name, c := range map[string]struct {
		flags  string
		signal os.Signal
		exit   int
		want   string
	}{
		"finish":  {"--for 1s", nil, 0, "cleared after"},
		"abort":   {"--for 1h --abort-failures 3", nil, 1, "aborted"},
		"Ctrl-C":  {"--for 1h", syscall.SIGINT, 2, "recovery not measured"},
		"SIGTERM": {"--for 1h", syscall.SIGTERM, 2, "recovery not measured"},
		"SIGKILL": {"--for 1h", syscall.SIGKILL, -1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.write("r.yaml", goneReplay)
			drill := d.start("drill r.yaml --server " + d.url + briefly + c.flags)
			if c.signal != nil {
				require.Eventually(t, func() bool { return d.lookUp("") == http.StatusGone }, 30*time.Second, 20*time.Millisecond)
				require.NoError(t, drill.Process.Signal(c.signal))
			}
			out, _ := io.ReadAll(drill.out)
			_ = drill.Wait()
			assert.Equal(t, c.exit, drill.ProcessState.ExitCode(), "%s", out)
			assert.Contains(t, string(out), c.want)
			if c.signal == syscall.SIGKILL { // nothing is left to clear them but the scope's expiry
				require.Eventually(t, func() bool { return d.lookUp("") == http.StatusOK }, 30*time.Second, 100*time.Millisecond)
			}
			assert.Contains(t, d.run(0, "status --json"), `"faults":[],"scopes":[]`)
		})
	}
}

func TestADrillsReportKeepsTextAsText(t *testing.T) {
	t.Parallel()
	got := drillFile(t, 1, `
name: &markup '`+markup+`'
guards: *markup
links:
  api: {stub: {GET /: {body: hello}}}
probe: {http: "${api.url}/"}
healthy: {contains: hello}
cases:
  *markup : {fault: {link: api, body: *markup}, expect: {lacks: *markup}}
`, briefly+"--for 1s")
	page := browsertest.OpenFile(t, filepath.Join(got.dir, "report.html"))
	assert.Zero(t, browsertest.Eval[int](page, `document.querySelectorAll("script, img, link, iframe").length`))
	assert.Contains(t, page.Text(".drill h2"), markup+"/"+markup)
	assert.Contains(t, page.Text(".drill code"), "<img src=x")
	assert.Contains(t, page.Text(".output pre"), markup)
	assert.Contains(t, page.Text("svg"), "fault held 1")
	// The failures are drawn inside the fault's window, give or take the bar at each edge.
	assert.True(t, browsertest.Eval[bool](page, `(() => {
		const held = document.querySelector("svg .window").getBBox(), bars = [...document.querySelectorAll("svg .other")].map(bar => bar.getBBox());
		return bars.length > 5 && bars.slice(1, -1).every(bar => bar.x + bar.width > held.x && bar.x < held.x + held.width);
	})()`))
}
