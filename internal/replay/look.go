package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// incidental lists what differs between two outputs without telling the user anything.
var incidental = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\x1b\[[\d;]*[A-Za-z]`), ""},
	{regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "<id>"},
	{regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T _]?|\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?`), "<time>"},
	{regexp.MustCompile(`[\w./\\-]*faultproxy-\d+[\w./\\-]*`), "<path>"},
	{regexp.MustCompile(`(?i)(\d\.\d+|localhost|\]):\d{2,5}\b|((?:\bport|_port|(?-i:Port))\W{1,3}|'127\.0\.0\.1', )\d{2,5}\b`), "$1$2:<port>"},
	{regexp.MustCompile(`(?i)\b(\d+[hm])*\d+(\.\d+)? ?(ns|µs|us|ms|s|secs?|mins?|minutes?|(milli|micro|nano)?seconds?)\b`), "<elapsed>"},
	{regexp.MustCompile(`(?i)((elapsed|took|duration|latency|uptime|timestamp|seconds)\w*["']?\s?[=: ]\s?["']?)\d[\d.e-]*`), "$1<elapsed>"},
	{regexp.MustCompile(`(?i)((time|\bts|_at|_ms|_us|_ns)["']?\s?[=: ]\s?["']?)\d[\d.e-]*`), "$1<elapsed>"},
	{regexp.MustCompile(`((?:(?i:\b(?:id|pid|uid|nonce|seq)|[_-]id)|[a-z]I[dD])["']?\s?[=:#]\s?["']?)[\w-]+`), "$1<id>"},
	// In prose these words come before a cause, as in "request: refused" and "request: 404".
	{regexp.MustCompile(`(?i)(\b(?:req|request|trace|span|ref|run|incident)(?:=|": ?"))[\w-]+`), "$1<id>"},
	{regexp.MustCompile(`(?i)(\b(?:req|request|trace|span|ref|run|incident)["']?\s?[:#]\s?["']?)(?:\d{1,2}\b|\d{4,}\b|[\w-]*(?:[a-z-]\d|\d[a-z-])[\w-]*)`), "$1<id>"},
	{regexp.MustCompile(`(?i)(\b(?:id|pid|goroutine) |\b(?:req|run|job|trace|ref)[_-]|#)[a-z]*\d\w*`), "$1<id>"},
	{regexp.MustCompile(`\b0x[0-9a-f]{5,}\b|\[\d{4,7}\]|\b\d{7,}(\.\d+)?\b|\b\d+\.\d{4,}\b`), "<id>"},
}

var (
	// errorCode is a code that the text calls one, however much it looks like an id.
	errorCode = regexp.MustCompile(`(?:(?i:code|errno|status)["']?\s?[=:]?\s?["'#]?(?:[A-Z]{0,4}\d{1,9}|0x[0-9A-Fa-f]{1,8})|(?i:error):? (?:#|[A-Z]{1,4})\d{1,6})(?:[\s"',;})\]]|[:.]\s|\.?$)`)

	longWord    = regexp.MustCompile(`[0-9A-Za-z]{6,}`)
	hexadecimal = regexp.MustCompile(`^([0-9a-f]+|[0-9A-F]+)$`)
	digits      = regexp.MustCompile(`\d+`)
)

// IsID reports whether a word looks made by a machine: hexadecimal, or letters and digits by turns.
func IsID(word string) bool {
	runs := len(digits.FindAllString(word, 3))
	return len(word) >= 6 && hexadecimal.MatchString(word) && (runs > 0 || len(word) >= 8) || len(word) >= 8 && runs >= 2 || len(word) >= 16 && runs > 0
}

// Blur replaces the timestamps, ids, ports and elapsed times in text.
func Blur(text string) string {
	var out strings.Builder
	done := 0
	for _, code := range errorCode.FindAllStringIndex(text, -1) {
		out.WriteString(blurAll(text[done:code[0]]) + text[code[0]:code[1]])
		done = code[1]
	}
	return out.String() + blurAll(text[done:])
}

func blurAll(text string) string {
	for _, rule := range incidental {
		text = rule.pattern.ReplaceAllString(text, rule.with)
	}
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		if IsID(word) {
			return "<id>"
		}
		return word
	})
}

// Look is how an output reads to a user: two with the same look cannot be told apart.
func Look(o *Output, vars *topology.Vars) string {
	text := o.Outcome() + "\n" + report.Shorten(o.Text(), 1<<20)
	for _, token := range vars.Tokens {
		text = strings.ReplaceAll(text, token, "<id>")
	}
	return strings.Join(strings.Fields(Blur(text)), " ")
}

// judgeDistinct fails the cases of one replay that a user could not tell from another, or from health.
func judgeDistinct(trials []*trial) {
	// same_as is transitive: kin maps each name to one that stands for its family.
	kin := map[string]string{}
	family := func(name string) string {
		for kin[name] != "" {
			name = kin[name]
		}
		return name
	}
	for _, c := range trials[0].Replay.Cases {
		for _, other := range c.SameAs {
			if a, b := family(c.Name), family(other); a != b {
				kin[a] = b
			}
		}
	}
	byLook := map[string][]string{}
	for _, t := range trials {
		if t.look != "" && t.result.Verdict != report.Invalid && !slices.Contains(byLook[t.look], t.Name) {
			byLook[t.look] = append(byLook[t.look], t.Name)
		}
	}
	for _, t := range trials {
		alike := slices.Clone(byLook[t.look])
		if t.look == t.healthy {
			alike = slices.Insert(alike, 0, healthyName)
		}
		alike = slices.DeleteFunc(alike, func(name string) bool { return family(name) == family(t.Name) })
		if t.look != "" && t.result.Verdict != report.Invalid && len(alike) > 0 {
			t.result.Add(report.Problem{
				Wanted: "a result that the user can tell from the others (distinct)",
				Got:    fmt.Sprintf("it looks the same as %s", report.Shorten(strings.Join(alike, ", "), 500)),
				File:   t.Pos.File, Line: t.Pos.Line,
			})
		}
	}
}
