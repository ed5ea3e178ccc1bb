//go:build unix

package replay

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/report"
)

const appProbe = "probe: {http: '${edge.url}/pid'}\nhealthy: {status: 200}\n"

// confirmedActions lists a case's receipts, with a ? after one that was not confirmed.
func confirmedActions(c report.Case) string {
	var actions []string
	for _, r := range c.Receipts {
		actions = append(actions, string(r.Action))
		if r.Confirmed.IsZero() {
			actions[len(actions)-1] += "?"
		}
	}
	return strings.Join(actions, " ")
}

func TestOutagesAreRealAndLeaveReceipts(t *testing.T) {
	cases := playOnApp(t, `steps:
  - {probe: true, save: {pid: text}}
  - pause: app
  - {probe: true, timeout: 50ms, expect: {error: timed out}}
  - resume: app
  - {probe: true, expect: {matches: "^${pid}$"}}
  - kill: app
  - {http: "${app.url}/pid", expect: {error: refused}}
  - start: app
  - stop: app
  - {http: "${app.url}/pid", expect: {error: refused}}
  - start: app
`+appProbe)
	c := cases[0]
	requireVerdict(t, report.Pass, c)
	require.Equal(t, "pause resume kill start stop start", confirmedActions(c))
	assert.Equal(t, "["+c.Steps[0].Output+"]", fmt.Sprint(c.Receipts[2].Pids))
	assert.NotEqual(t, c.Receipts[2].Pids, c.Receipts[3].Pids)
}

func TestWhateverEndsAnOutageWaitsForItsHold(t *testing.T) {
	cases := playOnApp(t, appProbe+`cases:
  start: {steps: [{kill: app, hold: 150ms}, {start: app}, {probe: true, expect: {status: 200}}]}
  put-back: {steps: [{pause: app, hold: 150ms}, {expect: {calls: {link: edge, count: 0}}}]}
  clear: {steps: [{inject: {link: edge, status: 503}, hold: 150ms}, {probe: true, expect: {status: 503}}, {clear: true}]}
  end: {steps: [{inject: {link: edge, status: 503}, hold: 150ms}, {probe: true, expect: {status: 503}}]}
`)
	for _, c := range cases {
		requireVerdict(t, report.Pass, c)
	}
	for _, c := range cases[:2] {
		assert.GreaterOrEqual(t, c.Receipts[1].Sent.Sub(c.Receipts[0].Confirmed), 150*time.Millisecond, c.Case)
	}
	for _, c := range cases[2:] {
		assert.GreaterOrEqual(t, c.Faults[0].To.Sub(c.Faults[0].From), 150*time.Millisecond, c.Case)
	}
}

func TestAFailedCaseKeepsItsReceiptsAndIsPutBackWithoutItsHold(t *testing.T) {
	cases := playOnApp(t, appProbe+`cases:
  killed: {steps: [{kill: app, hold: 1h}, {probe: true, expect: {status: 200}}, {start: app}]}
  paused: {steps: [{http: "${app.url}/count"}, {pause: app, hold: 1h}, {probe: true, timeout: 20ms, expect: {status: 200}}]}
  same-process: {steps: [{http: "${app.url}/count", expect: {json: {$: 2}}}]}
`)
	for i, want := range []string{"kill start", "pause resume"} {
		requireVerdict(t, report.Fail, cases[i])
		require.Equal(t, want, confirmedActions(cases[i]))
		assert.Equal(t, "put back at the end of the case", cases[i].Receipts[1].Note)
	}
	requireVerdict(t, report.Pass, cases[2])
}

func TestAServiceThatDoesNotComeBackFailsItsCaseAlone(t *testing.T) {
	cases := playOnApp(t, appProbe+`cases:
  started: {steps: [{http: "${app.url}/poison", expect: {status: 200}}, {kill: app}, {start: app}]}
  put-back: {steps: [{http: "${app.url}/poison", expect: {status: 200}}, {kill: app}]}
  misuse: {steps: [{start: app}, {probe: true, expect: {status: 200}}]}
  next: {expect: {status: 200}}
`)
	for _, c := range cases[:2] {
		requireVerdict(t, report.Fail, c, "did not come back", "cannot read my state")
		assert.Equal(t, "kill start?", confirmedActions(c))
	}
	requireVerdict(t, report.Invalid, cases[2], "cannot start app, which is running")
	requireVerdict(t, report.Pass, cases[3])
}

func TestCallsOnALinkThatWasDownAreInvalid(t *testing.T) {
	c := playOnApp(t, appProbe+`steps:
  - inject: {link: edge, down: true}
  - {probe: true, expect: {error: refused}}
  - clear: true
  - expect: {calls: {link: edge, count: 0}}
`)[0]
	requireVerdict(t, report.Invalid, c, "link edge was down")
}
