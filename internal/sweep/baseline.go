package sweep

import (
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
)

// baseline is what the probe does when nothing fails, or under the faults of some trials.
type baseline struct {
	under          []*trial
	calls          []*call
	runs           []*observation
	stdout, stderr *model
	logs           *model
	texts, logged  []string
}

func newBaseline(runs []*observation, calls []*call, under []*trial) *baseline {
	b := &baseline{under: under, calls: calls, runs: runs}
	var stdout, stderr []string
	for _, run := range runs {
		stdout, stderr = append(stdout, run.out.Body), append(stderr, run.out.Stderr)
		b.texts, b.logged = append(b.texts, run.out.Text()), append(b.logged, run.logs)
	}
	b.stdout, b.stderr, b.logs = learn(stdout), learn(stderr), learn(b.logged)
	return b
}

// with also learns from a later healthy output, which shows what has drifted since.
func (b *baseline) with(later *probe.Output) *baseline {
	if len(b.stdout.compare(later.Body).missing)+len(b.stderr.compare(later.Stderr).missing) == 0 {
		return b
	}
	return newBaseline(append(slices.Clone(b.runs), &observation{out: later}), b.calls, b.under)
}

// lacking returns a line of the result that an output with no fault has lost, or "". A number may drift, but not to zero.
func (b *baseline) lacking(o *probe.Output) string {
	d := b.stdout.compare(o.Body)
	if lost := slices.DeleteFunc(d.missing, renumbered(d.extra, func(_, now float64) bool { return now != 0 })); len(lost) > 0 {
		return lost[0].line
	}
	return ""
}

// reading is what an output tells its user, set against the baseline.
type reading struct {
	failed  bool
	echoed  bool        // the injected body was passed on
	missing []*template // of the result
	changed string      // how the result differs, or ""
	warning string      // the line that warns, or ""
	news    []string    // lines that a healthy run does not print
}

// read sets an output against the baseline. echo is the body that was injected. detours is
// the calls that it took to get round the fault, or 0 if the program never got its answer.
func (b *baseline) read(o *probe.Output, echo string, detours int) (r reading) {
	r.failed = !o.Succeeded() && o.Outcome() != b.runs[0].out.Outcome()
	// An error page that is passed on as if it were the data warns nobody.
	body := o.Body
	echo = strings.TrimSpace(echo)
	if echo != "" && !r.failed && strings.Contains(body, echo) {
		body, r.echoed = strings.ReplaceAll(body, echo, ""), true
	}
	stdout, stderr := b.stdout.compare(body), b.stderr.compare(o.Stderr)
	r.news = slices.Concat(stderr.extra, stdout.extra)
	r.warning = said(alarm, slices.Concat(r.news, linesOf(body), linesOf(o.Stderr)), body+"\n"+o.Stderr, b.texts)
	for _, line := range stderr.extra {
		// Standard error is where warnings go, in whatever words or language.
		if r.warning == "" && len(b.stdout.required) > 0 && len(stderr.missing) == 0 && !routine.MatchString(line) && !b.stderr.familiar(blur(line)) {
			r.warning = line
		}
	}
	// A program may tell its result on standard error: all of it if it prints nothing else, or a count.
	zeroed := renumbered(stderr.extra, func(_, now float64) bool { return now == 0 })
	r.missing = slices.Concat(stdout.missing, slices.DeleteFunc(stderr.missing, func(t *template) bool { return len(b.stdout.required) > 0 && !zeroed(t) }))
	if detours > 0 {
		// A count of requests or of seconds grows by what the detour cost.
		cost := max(float64(detours), o.Elapsed.Seconds())
		r.missing = slices.DeleteFunc(r.missing, renumbered(r.news, func(was, now float64) bool { return was < now && now <= was+cost }))
	}
	switch {
	case r.echoed:
		r.changed = "the injected body is shown as if it were data"
	case len(r.missing) > 0:
		r.changed = "the result lacks: " + report.Shorten(r.missing[0].line, 80)
	case len(stdout.extra) > 0 && r.warning == "" && detours == 0:
		r.changed = "the result gains: " + report.Shorten(stdout.extra[0], 80)
	}
	return r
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
