package probe

import (
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/scan"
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

	// LongWord is one that is long enough to be an id.
	LongWord    = regexp.MustCompile(`[0-9A-Za-z]{6,}`)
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
	if !scan.MayMatch(errorCode, text) {
		return blurAll(text)
	}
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
		text = scan.ReplaceAll(rule.pattern, text, rule.with)
	}
	return LongWord.ReplaceAllStringFunc(text, func(word string) string {
		if IsID(word) {
			return "<id>"
		}
		return word
	})
}

// Look is how an output reads to a user: two with the same look cannot be told apart.
func Look(o *Output, vars *topology.Vars) string {
	const half = 1 << 19
	text := o.Text()
	if len(text) > 2*half {
		text = text[:half] + "\n" + text[len(text)-half:]
	}
	blurred := func(text string) string {
		for _, token := range vars.Tokens {
			text = strings.ReplaceAll(text, token, "<id>")
		}
		return strings.Join(strings.Fields(Blur(text)), " ")
	}
	return blurred(o.Outcome()) + "\n" + blurred(text)
}
