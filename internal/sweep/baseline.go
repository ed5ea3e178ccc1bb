package sweep

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/probe"
)

// baseline is what the probe does when nothing fails, or under the faults of some trials.
type baseline struct {
	under          []*trial
	calls          []*call
	runs           []*observation
	stdout, stderr *model
	logs           *model
	pages          []metrics  // in place of stdout, if that is Prometheus text
	told           [][]string // the lines of both streams, for each run
	texts          []string
	healthy        *probe.Output   // with no fault at all
	verbatim       map[string]bool // the lines of the first run

	// For a combination: the lines that its parts lose, and those that they add.
	excused     map[*template]bool
	saidByParts []string
}

func newBaseline(runs []*observation, calls []*call, under []*trial) *baseline {
	b := &baseline{under: under, calls: calls, runs: runs, verbatim: map[string]bool{}}
	b.healthy = runs[0].out
	if len(under) > 0 {
		b.healthy = under[0].base.healthy
	}
	for line := range strings.Lines(runs[0].out.Text() + "\n" + runs[0].logs) {
		b.verbatim[strings.TrimSpace(line)] = true
	}
	var stdout, stderr, logs [][]string
	for _, run := range runs {
		if page := metricsIn(b.withOwnPorts(run.out.Body, run)); page != nil {
			b.pages = append(b.pages, page)
		}
	}
	if len(b.pages) < len(runs) {
		b.pages = nil
	}
	for i, run := range runs {
		stdout, stderr, logs = append(stdout, nil), append(stderr, b.linesOf(run.out.Stderr, run)), append(logs, b.linesOf(run.logs, run))
		if b.pages == nil {
			stdout[i] = b.linesOf(run.out.Body, run)
		}
		b.told, b.texts = append(b.told, slices.Concat(stderr[i], stdout[i])), append(b.texts, run.out.Text())
	}
	b.stdout, b.stderr, b.logs = learn(stdout, nil), learn(stderr, nil), learn(logs, nil)
	return b
}

var wholeNumber = regexp.MustCompile(`%[0-9A-Fa-f]{2}|\d+`)

// withOwnPorts puts the first run's ports where a text has those of its own run. A line that the first run
// printed too is left alone, since the number in it is data.
func (b *baseline) withOwnPorts(text string, of *observation) string {
	own := map[string]string{}
	var present []string
	for name, port := range of.ports {
		if first := b.runs[0].ports[name]; port != first && first != "" && strings.Contains(text, port) {
			own[port], present = first, append(present, port)
		}
	}
	if present == nil {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(present, func(port string) bool { return strings.Contains(line, port) }) && !b.verbatim[strings.TrimSpace(line)] {
			line = wholeNumber.ReplaceAllStringFunc(line, func(number string) string { return cmp.Or(own[number], number) })
		}
		out.WriteString(line)
	}
	return out.String()
}

func (b *baseline) linesOf(text string, of *observation) []string {
	return linesOf(b.withOwnPorts(text, of))
}

// with also learns from a later healthy output of o's instance, which shows what has drifted since.
func (b *baseline) with(later *probe.Output, o *observation) *baseline {
	wider := *b
	wider.stderr = b.stderr.with(b.linesOf(later.Stderr, o))
	if b.pages == nil {
		wider.stdout = b.stdout.with(b.linesOf(later.Body, o))
	} else if page := metricsIn(b.withOwnPorts(later.Body, o)); page != nil {
		wider.pages = append(slices.Clip(b.pages), page)
	}
	return &wider
}

// lacking returns a line of the result that an output with no fault has lost, or "". A number may drift, but not to zero.
func (b *baseline) lacking(out *probe.Output, of *observation) string {
	if b.pages != nil {
		_, warning := metricsIn(b.withOwnPorts(out.Body, of)).compare(b.pages, nil)
		if saysAllIsWell.MatchString(nameOfSeries(strings.TrimSuffix(warning, " 0"))) {
			return strings.TrimSuffix(warning, " 0") + " above 0"
		}
		return ""
	}
	usual := b.stdout
	if last := b.runs[len(b.runs)-1]; last.after != nil && last.after.Outcome() == last.out.Outcome() {
		usual = usual.with(b.linesOf(last.after.Body, last))
	}
	d := usual.compare(b.linesOf(out.Body, of))
	if lost := slices.DeleteFunc(d.missing, renumbered(d.extra, func(_, now float64) bool { return now != 0 })); len(lost) > 0 {
		return lost[0].line
	}
	return ""
}

// slowest is the longest that one of its runs took.
func (b *baseline) slowest() (took time.Duration) {
	for _, run := range b.runs {
		took = max(took, run.out.Elapsed)
	}
	return took
}

func (b *baseline) describeFaults() string {
	var names []string
	for _, t := range b.under {
		names = append(names, t.call.key()+": "+t.name())
	}
	return strings.Join(names, "; ")
}
