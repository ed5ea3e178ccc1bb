package replay

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
)

// header takes lines 1 to 6.
const header = `services: {app: {run: app}}
links:
  cp: {stub: {GET /: {body: ok}}}
  db: {upstream: "127.0.0.1:1"}
probe: {http: "${cp.url}/"}
healthy: {status: 200}
`

func load(t *testing.T, text string) ([]*replayfile.Replay, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("r.yaml", []byte(text), 0o600))
	return new(replayfile.Loader).Load([]string{"r.yaml"})
}

func TestBadFiles(t *testing.T) {
	// Each of these puts its argument on line 9.
	inCase := func(line string) string { return header + "cases:\n  a:\n    " + line }
	fault := func(f string) string { return inCase("fault: " + f + "\n    expect: {status: 500}") }
	expect := func(checks string) string { return inCase("expect: " + checks) }
	step := func(s string) string { return inCase("steps: [" + s + "]") }
	for _, c := range []struct{ text, line, cause string }{
		{header + "distnct: true", "7", `unknown key "distnct"; did you mean "distinct"?`},
		{header + "recover: 5", "7", "5 has no unit"},
		{header + "fails_on: bug", "7", `unknown variant "bug"`},
		{header + "cases: {}", "7", "at least one"},
		{header + "setup: [{inject: {link: cp, down: true}}]", "7", "setup cannot inject"},
		{header, "1", "there are no cases"},
		{"- a", "1", "a replay is a map"},
		{"name: a\nprobe: {run: a}", "2", "a probe needs healthy"},
		{fault("{link: cp, latancy: 1s}"), "9", `"latancy"; did you mean "latency"?`},
		{fault("{link: cq, reset: true}"), "9", `unknown link "cq"; did you mean "cp"?`},
		{fault("{link: app, reset: true}"), "9", "is a service, not a link"},
		{fault("{link: cp, latency: 300}"), "9", "300 has no unit"},
		{fault("{link: db, status: 500}"), "9", "TCP"},
		{fault("slow"), "9", `unknown profile "slow"`},
		{fault("[]"), "9", "there is no fault here"},
		{inCase("fault: {link: cp, reset: true}"), "8", "case a checks nothing"},
		{inCase(""), "8", "case a checks nothing"},
		{inCase("same_as: b"), "9", `unknown case "b"`},
		{expect("{contain: a}"), "9", `did you mean "contains"?`},
		{expect(`{contains: "${cp.ulr}"}`), "9", `unknown variable "cp.ulr"; did you mean "cp.url"?`},
		{expect(`{contains: "${env.UNSET}"}`), "9", "UNSET is not set"},
		{expect("{contains: ${cp.url}}"), "9", "put the whole value in quotes"},
		{expect("{contains: [${cp.url}]}"), "9", "put the whole value in quotes"},
		{expect("{}"), "9", "checks nothing"},
		{expect("true"), "9", "checks nothing"},
		{expect("{lacks: []}"), "9", "checks nothing"},
		{expect(`{contains: ""}`), "9", "this text is empty"},
		{expect(`{matches: "("}`), "9", "missing closing )"},
		{expect("{json: {cause: a}}"), "9", "is not a JSONPath"},
		{expect("{status: nonzero}"), "9", "nonzero is not a status"},
		{expect("{exit: 1}"), "9", "a request has no exit code"},
		{expect("{logs: {app: true}}"), "9", "checks nothing in the log of app"},
		{expect("{logs: {app: {x-a: b}}}"), "9", "checks nothing in the log of app"},
		{expect("{logs: {ap: {lacks: a}}}"), "9", `unknown service "ap"`},
		{expect("{calls: {link: cp, at_least: 0}}"), "9", "checks nothing"},
		{expect("{calls: {link: db, match: GET /, count: 0}}"), "9", "plain TCP"},
		{expect("{calls: {link: cp, match: {headers: {Cookie: a}}, count: 0}}"), "9", "the journal masks"},
		{step("{run: a, expect: {exit: 1xx}}"), "9", "1xx is not an exit code"},
		{step("{run: a, expect: {status: 200}}"), "9", "a command has no status"},
		{step("{run: a | b}"), "9", "no shell runs this command"},
		{step("{run: a, wait: 1s}"), "9", "a step does one thing"},
		{step("{run: a, body: b}"), "9", "body goes with http"},
		{step("{run: a, save: {id: body}}"), "9", `cannot save "body"`},
		{step("{wait: 1s, expect: {lacks: a}}"), "9", "wait has no output"},
		{step("{http: /peers}"), "9", "want a method and an http(s) URL"},
	} {
		_, err := load(t, c.text)
		require.Error(t, err, c.text)
		assert.Regexp(t, `^r\.yaml:`+c.line+`:\d+: .*`+regexp.QuoteMeta(c.cause), err.Error())
	}
}

func TestAStepThatFailsStillMasksWhatItSaves(t *testing.T) {
	replays, err := load(t, `
links: {cp: {stub: {GET /: {body: sesame}}}}
steps:
  - {http: "${cp.url}/", save: {token: text}, expect: {status: 201}}`)
	require.NoError(t, err)
	runner := Runner{Progress: report.Quiet{}, Lab: script.NewLab(new(service.Supervisor), 0)}
	result, err := runner.Run(t.Context(), replays[0].Cases)
	require.NoError(t, err)
	require.Equal(t, report.Fail, result.Verdict)
	assert.Equal(t, "***", result.Cases[0].Steps[0].Output)
}

func TestStepsAndChecksThatMakeNoSenseAreRefused(t *testing.T) {
	const get = `http: "${cp.url}/", `
	for step, cause := range map[string]string{
		get + `expect: {shape: any}`:                  "checks nothing",
		get + `expect: {shape: string|any}`:           "checks nothing",
		get + `expect: {shape: }`:                     "shape",
		get + `expect: {json: {}}`:                    "want a map from JSONPath",
		get + `expect: {shape: {id: strng}}`:          `did you mean "string"`,
		get + `expect: {shape: [string, number]}`:     "every element",
		get + `expect: {sha256: abc}`:                 "64 hexadecimal",
		get + `eventually: 1s`:                        "needs an expect",
		get + `each: []`:                              "at least one value",
		get + `hold: 1s`:                              "hold goes with",
		get + `json: {}, form: {a: b}`:                "one body",
		get + `files: {f: {name: a}}`:                 "a path or content",
		`kill: ap`:                                    `did you mean "app"`,
		`kill: app, expect: {status: 200}`:            "has no output",
		`set: {a: {random: 65MiB}}`:                   "limit of 64MiB",
		`set: {a: {random: 1B, file: x}}`:             "a value is text",
		`set: {tmp: x}`:                               "cannot be a name",
		`each: [{a: 1}], http: "${cp.url}/${item.b}"`: "part of item",
	} {
		_, err := load(t, header+"steps: [{"+step+"}, {probe: true, expect: {status: 200}}]")
		assert.ErrorContains(t, err, cause, step)
	}
}
