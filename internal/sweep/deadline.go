package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

// lastedToDeadline tells an exchange that the program did not end by itself.
func (g *grader) lastedToDeadline(e journal.Entry) bool {
	const slack = 50 * time.Millisecond
	return e.End == "" || e.Start.Add(e.Duration()).After(g.started.Add(g.deadline-slack))
}

// attempts is the most times that one request met a fault.
func (g *grader) attempts() (most int) {
	for _, same := range journal.ByTarget(g.faulted()) {
		most = max(most, len(same))
	}
	return most
}

// retryNotice returns a line by which its user can tell that it is retrying, or "".
func (g *grader) retryNotice() string {
	told := slices.Concat(g.news, g.ownLogs())
	if line := said(retrying, told, nil); line != "" {
		return line
	}
	// An error for each attempt says so too, but not in a loop that shows no sign of an end.
	if g.tries() < 2 || g.loopsAtOnePace() {
		return ""
	}
	return cmp.Or(g.cause, said(alarm.Words, told, nil))
}

func (g *grader) tries() int { return max(g.attempts(), int(g.hits)) }

func (g *grader) loopsAtOnePace() bool {
	const many = 10
	return g.tries() >= many && !slices.ContainsFunc(journal.ByTarget(g.faulted()), journal.BacksOff)
}

// ownTimeout is the longest that it waited for an attempt before it gave up by itself, or 0.
func (g *grader) ownTimeout() (longest time.Duration) {
	for _, e := range g.faulted() {
		if g.mode.slow && !g.lastedToDeadline(e) {
			longest = max(longest, e.Duration())
		}
	}
	return longest
}

// isHeld reports that it was waiting for an exchange for much of the run, and longer than for any that it gave up on.
func (g *grader) isHeld() bool {
	return slices.ContainsFunc(g.faulted(), func(e journal.Entry) bool {
		return g.lastedToDeadline(e) && e.Duration() > (g.out.Elapsed-g.base.slowest())/3 && e.Duration() > g.ownTimeout()*3/2
	})
}

// stillAtWork says how it shows that it has not hung, or returns "".
func (g *grader) stillAtWork() string {
	switch notice := g.retryNotice(); {
	case g.mode.trickles && slices.ContainsFunc(g.faulted(), g.lastedToDeadline):
		return "reading"
	case g.isHeld():
		return ""
	case notice != "":
		return "retrying, and said: " + report.Shorten(notice, 200)
	case g.ownTimeout() > 0 && !g.loopsAtOnePace():
		return "retrying, with a timeout of " + report.Seconds(g.ownTimeout().Round(100*time.Millisecond).Seconds()) + " each time"
	}
	return ""
}

func (g *grader) hung() *ruling {
	if !g.out.TimedOut || g.stillAtWork() != "" {
		return nil
	}
	waited := report.Seconds(g.deadline.Seconds())
	r := rule(report.Hung, "Make sure that every path from a failed call ends.", "It had not ended after %s, though %s", waited, g.truth())
	switch {
	case g.isHeld():
		r = rule(report.Hung, "Give its calls a shorter timeout than that, which also covers a reply that stops part-way.",
			"It was still waiting in silence after %s, when %s", waited, g.truth())
		r.certain = true
	case g.tries() > max(g.call.mostRepeats, 1):
		r = rule(report.Hung, "Limit the retries, and say meanwhile that it is retrying.",
			"It had not given up after %s and %d attempts, nor said that it was retrying, when %s", waited, g.tries(), g.truth())
		r.certain = true
	}
	return r
}

func (g *grader) slow() *ruling {
	if !g.out.TimedOut {
		return nil
	}
	r := rule(report.Slow, "If that is too long, limit the time of the whole, and not only of each read or attempt.",
		"When %s, it had no answer after %s. It was still %s", g.truth(), report.Seconds(g.deadline.Seconds()), g.stillAtWork())
	r.certain = true
	return r
}
