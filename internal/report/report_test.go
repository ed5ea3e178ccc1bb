package report

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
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
	secret.Learn("PASSWORD", password)
	c.Clean()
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

// fill sets every plain string beneath v, and gives every list an element.
func fill(v reflect.Value, text string) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(text)
	case v.Type() == reflect.TypeFor[*Swept]():
		v.Set(reflect.ValueOf(new(Swept)))
		fill(v.Elem(), text)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, text)
		}
	}
}

func TestEveryTextOfAReportPassesTheDoor(t *testing.T) {
	secret.Learn("PASSWORD", "open-sesame")
	var r Report
	fill(reflect.ValueOf(&r).Elem(), "open-sesame")
	r.Clean()
	var out strings.Builder
	require.NoError(t, r.WriteJSON(&out))
	var left []string
	for _, match := range regexp.MustCompile(`"(\w+)": (\[\s*)?"open-sesame`).FindAllStringSubmatch(out.String(), -1) {
		left = append(left, match[1])
	}
	// These are our own words, or the names of services.
	assert.Equal(t, strings.Fields("code command faults look repeat_code service signal upstream_code"), slices.Compact(slices.Sorted(slices.Values(left))))
}
