package sweep

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
)

// reading is what an output tells its user, set against the baseline.
type reading struct {
	failed  bool
	echoed  bool        // the injected body was passed on
	missing []*template // of the result
	changed string      // how the result differs, or ""
	warning string      // the line that warns, or ""
	news    []string    // lines that a healthy run does not print
	lines   []string    // all that it says in its own words
}

// echoPattern finds an injected body however it has been quoted or laid out.
func echoPattern(body string) *regexp.Regexp {
	if body == "" {
		return nil
	}
	loosen := strings.NewReplacer(`"`, `\s*(?:\\*["']|&quot;|&#34;)\s*`, `<`, `\s*(?:<|&lt;|\\u003c)`, `>`, `(?:>|&gt;|\\u003e)`)
	return regexp.MustCompile(strings.TrimPrefix(loosen.Replace(regexp.QuoteMeta(strings.TrimSpace(body))), `\s*`))
}

// withoutEcho takes the injected body out of a text. To pass it on is to say nothing of one's own.
func (m failureMode) withoutEcho(text string) string {
	if m.echo == nil || len(text) > mostRead {
		return text
	}
	return m.echo.ReplaceAllString(text, "")
}

// read sets a run's output against the baseline. detours is the calls
// that it took to get round the fault, or 0 if the program never got its answer.
func (b *baseline) read(o *observation, mode failureMode, detours int) (r reading) {
	out, usual := o.out, b.healthy
	r.failed = !out.Succeeded() && out.Outcome() != usual.Outcome()
	body := mode.withoutEcho(out.Body)
	r.echoed = !r.failed && body != out.Body && b.excused == nil // in a combination, that was judged of each part

	var stdout difference
	var alarmed string
	r.lines = b.linesOf(mode.withoutEcho(out.Stderr), o)
	stderr := b.stderr.compare(r.lines)
	if page := metricsIn(b.withOwnPorts(body, o)); b.pages != nil && page != nil {
		stdout, alarmed = page.compare(b.pages, metricsIn(b.withOwnPorts(o.earlier, o)))
		r.lines = append(r.lines, labelsOf(stdout.extra)...)
	} else {
		lines := b.linesOf(body, o)
		stdout, r.lines = b.stdout.compare(lines), append(r.lines, lines...)
		if b.pages != nil {
			gone, _ := metrics{}.compare(b.pages, nil)
			stdout.missing = gone.missing
		}
	}
	if b.excused != nil && !r.failed {
		isExcused := func(t *template) bool { return b.excused[t] }
		stdout.missing, stderr.missing = slices.DeleteFunc(stdout.missing, isExcused), slices.DeleteFunc(stderr.missing, isExcused)
		stdout.extra, stderr.extra = without(stdout.extra, b.saidByParts), without(stderr.extra, b.saidByParts)
	}
	r.news = slices.Concat(stderr.extra, stdout.extra)
	r.warning = cmp.Or(alarmed, said(alarm.Words, r.lines, b.told))
	printsResult := len(b.stdout.required) > 0 || b.pages != nil
	for _, line := range stderr.extra {
		// Standard error is where warnings go, in whatever words or language.
		if r.warning == "" && printsResult && len(stderr.missing) == 0 && !alarm.Routine.MatchString(line) && !b.stderr.familiar(blur(line)) {
			r.warning = line
		}
	}
	// A program may tell its result on standard error: all of it if it prints nothing else, or a count.
	zeroed := renumbered(stderr.extra, func(_, now float64) bool { return now == 0 })
	r.missing = slices.Concat(stdout.missing, slices.DeleteFunc(stderr.missing, func(t *template) bool { return printsResult && !zeroed(t) }))
	if detours > 0 && len(r.missing) > 0 {
		// A count of requests or of seconds grows by what the detour cost.
		cost := max(float64(detours), out.Elapsed.Seconds())
		r.missing = slices.DeleteFunc(r.missing, renumbered(r.news, func(was, now float64) bool { return was < now && now <= was+cost }))
	}
	switch {
	case r.echoed:
		r.changed = "that reply is shown as if it were data"
	case len(r.missing) > 0:
		r.changed = "the result lacks: " + report.Shorten(r.missing[0].line, 80)
	case len(stdout.extra) > 0 && r.warning == "" && detours == 0 && b.excused == nil:
		r.changed = "the result gains: " + report.Shorten(stdout.extra[0], 80)
	case !usual.Succeeded() && out.Succeeded():
		r.changed = "the right answer is " + usual.Outcome()
	}
	return r
}

// labelsOf keeps the part of each series in which an exporter may say why it failed.
func labelsOf(series []string) (labels []string) {
	for _, line := range series {
		if strings.Contains(line, "{") {
			labels = append(labels, line)
		}
	}
	return labels
}

// look is the same for runs that their user cannot tell apart.
func (r reading) look(o *observation) string {
	const mostLines = 200
	if !r.failed && r.changed == "" && len(r.news) == 0 && !o.out.TimedOut {
		return report.LooksHealthy
	}
	sum := sha256.New()
	fmt.Fprintln(sum, blur(o.out.Outcome()))
	if r.echoed { // where it stands tells which call it came from
		fmt.Fprintln(sum, blur(o.out.Body[:min(len(o.out.Body), 16<<10)]))
	}
	for _, t := range r.missing {
		fmt.Fprintln(sum, "-", t.line)
	}
	for _, line := range r.news[:min(len(r.news), mostLines)] {
		fmt.Fprintln(sum, "+", blur(line))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:6])
}

// excerpt shows what went from the output and what came, however long the rest of it is.
func (r reading) excerpt(mode failureMode, out *probe.Output) (lines []string) {
	const mostGone, mostFirst, mostLast = 3, 2, 3
	var gone []string
	for _, t := range r.missing[:min(len(r.missing), mostGone)] {
		gone = append(gone, t.line)
	}
	came := without(r.news, without(linesOf(out.Stderr), linesOf(withoutFrames(out.Stderr))))
	if r.echoed {
		came = append([]string{strings.TrimSpace(mode.body)}, came...)
	}
	for _, line := range gone {
		lines = append(lines, "- "+whereItDiffers(line, came))
	}
	if more := len(r.missing) - len(gone); more > 0 {
		lines = append(lines, "  and "+report.Count(more, "more line"))
	}
	for i, line := range came {
		if skipped := len(came) - mostFirst - mostLast; i < mostFirst || i >= len(came)-mostLast || skipped == 1 {
			lines = append(lines, "+ "+whereItDiffers(line, gone))
		} else if i == mostFirst {
			lines = append(lines, "  and "+report.Count(skipped, "more line"))
		}
	}
	return lines
}

// whereItDiffers shortens a long line to the part in which it departs from the first of others.
func whereItDiffers(line string, others []string) string {
	const width, lead = 200, 40
	if len(line) <= width || len(others) == 0 {
		return report.Shorten(line, width)
	}
	// Masking comes first, since a secret that is cut in two is no longer recognised.
	line, other := report.Printable(line), report.Printable(others[0])
	same := 0
	for same < min(len(line), len(other)) && line[same] == other[same] {
		same++
	}
	if same > 2*lead {
		line = "..." + strings.ToValidUTF8(line[same-lead:], "")
	}
	return report.Shorten(line, width)
}
