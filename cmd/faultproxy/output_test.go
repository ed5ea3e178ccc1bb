package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/browsertest"
	"github.com/faultproxy/faultproxy/internal/report"
)

// runWithOut prepares a run of one replay, as on GitHub Actions, that writes its reports beside it.
func runWithOut(t *testing.T, replay string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "faultproxy", "run", "r.yaml", "--out", ".")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=summary.md")
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "r.yaml"), []byte(replay), 0o600))
	return cmd
}

func written(t *testing.T, cmd *exec.Cmd, name string) string {
	data, err := os.ReadFile(filepath.Join(cmd.Dir, name))
	require.NoError(t, err)
	return string(data)
}

const noisyReplay = `
guards: "an escape \e[2J"
services:
  app:
    run: [sh, -c, 'while :; do printf "log $$API_TOKEN $$DATABASE_URL \033[2J\377\n"; sleep 0.02; done']
    env: {API_TOKEN: hunter2-token, DATABASE_URL: "postgres://app:hunter2-db@127.0.0.1/app"}
    ready: {log: log}
links:
  api: {stub: {GET /**: {body: "hunter2-token \0"}}}
cases:
  "bell\a":
    steps:
      - {http: "${api.url}/hunter2-token", eventually: 10s, expect: {logs: {app: {contains: log}}}}
      - run: printf 'hunter2-db \000\033\377]]><&\r'
        expect: {contains: hunter2-token}
  passes:
    steps: [{http: "${api.url}/", expect: {status: 200}}]
  unfired:
    steps: [{inject: {link: api, match: GET /hunter2-token, status: 500}}, {run: "true", expect: {exit: 0}}]
`

func TestEveryOutputIsTextWithoutSecrets(t *testing.T) {
	t.Parallel()
	cmd := runWithOut(t, noisyReplay)
	terminal, _ := cmd.CombinedOutput()
	require.Equal(t, 2, cmd.ProcessState.ExitCode(), "%s", terminal)
	outputs := map[string]string{"terminal": string(terminal)}
	for _, name := range []string{"report.json", "junit.xml", "report.html", "summary.md"} {
		outputs[name] = written(t, cmd, name)
	}
	for name, text := range outputs {
		assert.True(t, utf8.ValidString(text), name)
		assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }), name)
		assert.NotContains(t, text, "hunter2", name)
		assert.Contains(t, text, "log *** postgres://app:***@", name)
		assert.Contains(t, text, `\xff`, name)
	}

	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Failure string `xml:"failure"`
			Error   string `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(outputs["junit.xml"]), &junit))
	assert.Equal(t, []int{3, 1, 1}, []int{junit.Tests, junit.Failures, junit.Errors})
	require.Len(t, junit.Cases, 3)
	assert.Contains(t, junit.Cases[0].Failure, `| *** \x00\x1b\xff]]><&\x0d`)
	assert.Zero(t, junit.Cases[1])
	assert.Contains(t, junit.Cases[2].Error, "never fired")
}

// The second case has passed every check when the signal comes, but has not sat out its hold.
const heldReplay = `
links:
  api: {stub: {GET /: {body: hello}}}
cases:
  done: &quick {steps: [{run: "true", expect: {exit: 0}}]}
  cut:
    steps:
      - {inject: {link: api, status: 503}, hold: 10m}
      - {http: "${api.url}/", expect: {status: 503}}
      - {run: touch holding}
  unstarted: *quick
`

func TestAnInterruptedRunWritesWhatItHas(t *testing.T) {
	for signal, want := range map[syscall.Signal][]report.Verdict{
		syscall.SIGINT: {report.Pass, report.Invalid}, syscall.SIGTERM: {report.Pass, report.Invalid}, syscall.SIGKILL: nil,
	} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			cmd := runWithOut(t, heldReplay)
			require.NoError(t, cmd.Start())
			require.Eventually(t, func() bool {
				_, err := os.Stat(filepath.Join(cmd.Dir, "holding"))
				return err == nil
			}, 30*time.Second, 20*time.Millisecond)
			require.NoError(t, cmd.Process.Signal(signal))
			require.Error(t, cmd.Wait())
			reports, err := report.Read([]string{cmd.Dir})
			require.NoError(t, err)
			var got []report.Verdict
			for _, c := range reports[0].Cases {
				got = append(got, c.Verdict)
			}
			assert.Equal(t, want, got)
			assert.Equal(t, report.Invalid, report.Merge(reports).Verdict)
			assert.Contains(t, written(t, cmd, "junit.xml"), `<error message="the run `)
			assert.Contains(t, written(t, cmd, "report.html"), "<title>invalid")
		})
	}
}

const markup = `</pre></td><script>document.title="ran"</script><img src=x onerror="document.title=1">`

func TestAProbesScriptStaysTextInTheBrowser(t *testing.T) {
	t.Parallel()
	cmd := runWithOut(t, `
name: &markup '`+markup+`'
guards: *markup
links:
  api: {stub: {GET /: {body: *markup}}}
probe: {http: "${api.url}/"}
healthy: {status: 200}
cases:
  *markup : {expect: {lacks: *markup}}
`)
	terminal, _ := cmd.CombinedOutput()
	require.Equal(t, 1, cmd.ProcessState.ExitCode(), "%s", terminal)
	page := browsertest.OpenFile(t, filepath.Join(cmd.Dir, "report.html"))
	// The page's policy would stop a script anyway, so look for the elements too.
	assert.Zero(t, browsertest.Eval[int](page, `document.querySelectorAll("script, img, link, iframe").length`))
	assert.Equal(t, "fail: faultproxy run", browsertest.Eval[string](page, "document.title"))
	assert.Equal(t, markup, browsertest.Eval[string](page, `document.querySelector(".output pre").textContent`))
	assert.Equal(t, markup, browsertest.Eval[string](page, `document.querySelector("a.cell").textContent`))
}
