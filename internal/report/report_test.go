package report

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"é\t世\r\n": "é\t世\n", "\x1b[2J": `\x1b[2J`, "a\rb\x00": `a\x0db\x00`, "\xff": `\xff`, "\u009b\u202e": `\u009b\u202e`, "\ufffd": "\ufffd",
	} {
		assert.Equal(t, want, Printable(text))
	}
}

func TestShortenKeepsWholeCharacters(t *testing.T) {
	assert.Equal(t, "世世 [... 21 bytes ...] 世", Shorten(strings.Repeat("世", 10), 13))
	assert.Equal(t, "abc", Shorten("abc", 3))
}

func TestCleanMasksBeforeItCuts(t *testing.T) {
	const password = "QQQQQQQQQQ"
	text := "\x1b" + strings.Repeat(password+".", 3000)
	c := Case{
		Problems: []Problem{{Wanted: text, Got: text}},
		Faults:   []Fault{{Fault: text}},
		Steps:    []Step{{Step: text, Outcome: text, Output: text}},
		Logs:     []LogLine{{Text: text}},
		Wire:     []journal.Entry{{Target: text, Note: text, ReplyType: text, Header: http.Header{"A": {text}}}},
	}
	c.Clean(strings.NewReplacer(password, "***").Replace)
	var out strings.Builder
	require.NoError(t, (&Report{Cases: []Case{c}}).WriteJSON(&out))
	assert.Zero(t, strings.Count(out.String(), "Q"))
	assert.Zero(t, strings.Count(out.String(), `\u001b`))
	assert.Equal(t, 10, strings.Count(out.String(), " bytes ...]"))
}

func TestExitCodeOfARun(t *testing.T) {
	pass, fail, invalid := Case{Verdict: Pass}, Case{Verdict: Pass}, Case{Verdict: Pass}
	fail.Add(Problem{})
	invalid.Add(Problem{Invalid: true}, Problem{})
	for name, c := range map[string]struct {
		report Report
		want   int
	}{
		"all pass":         {Report{Cases: []Case{pass}}, 0},
		"one fails":        {Report{Cases: []Case{fail, pass}}, 1},
		"invalid outranks": {Report{Cases: []Case{invalid, fail}}, 2},
		"a survivor":       {Report{Cases: []Case{pass}, Proofs: []Proof{{Verdict: Fail}}}, 1},
		"interrupted":      {Report{Cases: []Case{pass}, Interrupted: true}, 2},
		"never judged":     {Report{Cases: []Case{{}}}, 2},
		"nothing ran":      {Report{}, 2},
	} {
		c.report.Finish()
		assert.Equal(t, c.want, c.report.Verdict.ExitCode(), name)
	}
}

func TestExplain(t *testing.T) {
	c := Case{
		Faults:   []Fault{{Fault: "hang"}},
		Problems: []Problem{{Wanted: "exit 1", Got: "got exit 0", File: "a.yaml", Line: 7}},
		Steps:    []Step{{Step: "list", Outcome: "exit 0", Output: "no\npeers\n"}},
		Rerun:    "run \x1b",
	}
	assert.Equal(t, `  injected  hang  never fired
  wire      nothing crossed any link
  wanted    exit 1
    but     got exit 0
  got       list
            exit 0 after 0ms
            | no
            | peers
  at        a.yaml:7
  rerun     run \x1b
`, c.Explain())
}
