//go:build unix

package replay

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
)

func TestAnyNeedsOneChoiceToHoldWhole(t *testing.T) {
	cases := playOnApp(t, appProbe+`cases:
  second: {expect: {any: [{status: 500}, {status: 200}]}}
  neither: {expect: {any: [{status: 500}, {status: 200, contains: zebra}]}}
  beside: {expect: {status: 404, any: [{status: 200}]}}
`)
	requireVerdict(t, report.Pass, cases[0])
	requireVerdict(t, report.Fail, cases[1], "either status 500", "or ", "zebra")
	requireVerdict(t, report.Fail, cases[2], "404")
}

func TestAnyRefusesAChoiceThatChecksNothing(t *testing.T) {
	for _, checks := range []string{"{any: []}", "{any: [{}]}", "{any: [{exit: 0}]}"} {
		_, err := load(t, header+"cases: {a: {expect: "+checks+"}}")
		assert.ErrorContains(t, err, "r.yaml:7", checks)
	}
	_, err := load(t, header+"steps: [{wait: 1ms, expect: {any: [{contains: a}]}}]")
	assert.ErrorContains(t, err, "no output")
}

func TestEffectsAndBackoff(t *testing.T) {
	cases := playOnApp(t, `cases:
  keyed:
    steps:
      - {each: [a, a, b], http: "POST ${edge.url}/count", headers: {Idempotency-Key: "${item}"}}
      - expect: {calls: {link: edge, effects_at_least: 2, effects_at_most: 2, backs_off: true}}
  twice:
    steps:
      - {each: [1, 2], http: "POST ${edge.url}/count"}
      - expect: {calls: {link: edge, effects_at_most: 1}}
  refused-and-hasty:
    steps:
      - inject: {link: edge, status: {code: 429, headers: {Retry-After: "60"}}}
      - {each: [1, 2], http: "POST ${edge.url}/count"}
      - expect: {calls: {link: edge, effects_at_least: 1, backs_off: true}}
  no-calls:
    steps: [{expect: {calls: {link: edge, backs_off: true}}}]
`)
	requireVerdict(t, report.Pass, cases[0])
	requireVerdict(t, report.Fail, cases[1], "2 did")
	requireVerdict(t, report.Fail, cases[2], "0 did", "Retry-After")
	requireVerdict(t, report.Fail, cases[3], "back off")
}

func TestDripPadsOnlyABodyThatWouldEndTooSoon(t *testing.T) {
	cases := playOnApp(t, `steps:
  - inject: {link: edge, drip: {rate: 1000B/s, at_least: 20ms}}
  - {http: "POST ${edge.url}/echo", body: short, expect: {matches: "^ {15}short$"}}
  - {http: "POST ${edge.url}/echo", body: long-enough-as-it-stands, expect: {matches: "^long-enough-as-it-stands$"}}
`)
	requireVerdict(t, report.Pass, cases[0])
}

func TestDirAndInheritingEverything(t *testing.T) {
	t.Setenv("CALLERS_OWN", "here")
	cases := playOnApp(t, `steps:
  - {run: [sh, -c, 'echo "$$CALLERS_OWN:$$(pwd -P):"'], dir: /, inherit: "*", expect: {contains: "here:/:"}}
  - {run: [sh, -c, 'echo "$$CALLERS_OWN:$$(pwd -P):"'], expect: {lacks: [here, ":/:"]}}
`)
	requireVerdict(t, report.Pass, cases[0])
}

func TestBasedOnBorrowsWhatIsNotGiven(t *testing.T) {
	const steps = "steps: [{probe: true, expect: {status: 200}}]\n"
	base, err := load(t, header+steps)
	require.NoError(t, err)
	derive := func(text string) (*replayfile.Replay, error) {
		require.NoError(t, os.WriteFile("derived.yaml", []byte(text+steps), 0o600))
		return new(replayfile.Loader).LoadFile("derived.yaml")
	}
	r, err := derive("based_on: r.yaml\nhealthy: {status: 204}\n")
	require.NoError(t, err)
	assert.Equal(t, base[0].Probe.Flow(), r.Probe.Flow())
	assert.Equal(t, "204", r.Healthy.Get("status").Text)

	_, err = derive("based_on: gone.yaml\n")
	assert.ErrorContains(t, err, "derived.yaml:1")
	_, err = derive("based_on: derived.yaml\n")
	assert.ErrorContains(t, err, "itself based on another")
	_, err = derive("based_on: r.yaml\njobs: 2\n")
	assert.ErrorContains(t, err, "jobs cannot go with based_on")
}
