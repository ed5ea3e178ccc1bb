package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// work is what is known of the calls that the probe sets off, and that may come after its answer, as a worker's do.
type work struct {
	outlastsProbe bool
	longestPause  time.Duration // between them, when all is well
}

const (
	// firstRetry is how long a worker is given to try a failed call again.
	firstRetry = 1500 * time.Millisecond
	// mostRetrying is how long a fault stays on a worker that keeps trying.
	mostRetrying = 5 * time.Second
)

// quiet is the silence after which the work is taken to be over.
func (w work) quiet() time.Duration { return 2*w.longestPause + 200*time.Millisecond }

func (o *observation) answered() time.Time { return o.started.Add(o.out.Elapsed) }

func isLate(e journal.Entry, answered time.Time) bool {
	const slack = 20 * time.Millisecond // a link learns of an end a little after the client does
	return e.Start.After(answered) || lastSign(e).After(answered.Add(slack))
}

func (s *sweeper) ownWork(entries []journal.Entry) []journal.Entry {
	return slices.DeleteFunc(slices.Clone(s.background.without(entries)), func(e journal.Entry) bool {
		return e.Faults == nil && s.links.protocol(e.Link).CallsOf(e) == nil && (e.IsRequest() || s.callOfEntry(e) == nil)
	})
}

// lastSign is when an entry last showed work. A connection that stays open shows none.
func lastSign(e journal.Entry) time.Time {
	if e.IsRequest() {
		return endOf(e)
	}
	return e.Start
}

func longestPause(entries []journal.Entry, since time.Time) (longest time.Duration) {
	for _, e := range entries {
		if longest = max(longest, e.Start.Sub(since)); lastSign(e).After(since) {
			since = lastSign(e)
		}
	}
	return longest
}

// markLate finds the calls that nobody waits for. All of a worker's are, even one that happens to beat the probe's answer.
func (s *sweeper) markLate(calls []*call, runs []*observation) {
	workers := map[string]bool{}
	for _, c := range s.background.list() {
		workers[c.from] = c.from != "" && c.from != s.front && !slices.ContainsFunc(calls, func(other *call) bool { return other.link == c.from })
	}
	for _, c := range calls {
		c.late = s.work.outlastsProbe && (workers[c.from] || slices.ContainsFunc(runs, func(run *observation) bool {
			made := c.among(run.wire.Entries)
			return len(made) > 0 && isLate(made[0], run.answered())
		}))
	}
}

// How the wait for the probe's work ended.
type workEnd int

const (
	workDone workEnd = iota
	workGoesOn
	workHangs
)

// awaitWork waits until the probe's work has fallen quiet. Where patient, it also gives a call that has met a fault the time to be tried again.
func (o *observer) awaitWork(ctx context.Context, window *evidence.Window, patient bool) (end workEnd) {
	began := time.Now()
	wait.Until(ctx, func() bool {
		wire, err := window.Wire(ctx)
		if err != nil {
			return true
		}
		own, last, quiet := o.ownWork(wire.Entries), began, o.work.quiet()
		for _, attempts := range journal.ByTarget(own) {
			latest := attempts[len(attempts)-1]
			if patient && latest.IsRequest() && latest.End == "" && latest.Faults != nil && latest.Duration() > mostRetrying/2 {
				end = workHangs
				return latest.Duration() >= o.deadline
			}
			if patient && latest.Faults != nil {
				quiet = max(quiet, firstRetry, longestPause(attempts, attempts[0].Start)*5/4+firstRetry/3)
			}
			if lastSign(latest).After(last) {
				last = lastSign(latest)
			}
		}
		if end = workDone; time.Since(last) < quiet {
			end = workGoesOn
		}
		return end == workDone || time.Since(began) > mostRetrying+o.work.quiet()
	})
	return end
}

// awaitLeftovers follows the clearing of the faults. Work that waited in a queue, or was still being retried, is not lost if it is done now.
func (j *judge) awaitLeftovers(ctx context.Context, run *experiment.Run) {
	t := j.attempt.trial
	refresh := func() bool {
		if wire, err := run.Window.Wire(ctx); err == nil {
			j.wire.Entries = j.background.without(wire.Entries)
		}
		lost, _ := lostWrite(t, j.wire.Entries, nil)
		return lost == nil || !lost.late
	}
	if j.workEnd == workDone && (!j.background.uses(t.call.link) || !j.out.Succeeded() || refresh()) {
		return
	}
	wait.Within(ctx, j.Target.RecoverWithin(), refresh)
	j.awaitWork(ctx, run.Window, false)
	refresh()
	j.logs = logsOf(run)
}

// missingWork follows a run with no fault. It names a call of the workers' that does not come in time, or returns "".
func (o *observer) missingWork(ctx context.Context, window *evidence.Window, limit time.Duration) (problem string) {
	wait.Within(ctx, limit, func() bool {
		wire, err := window.Wire(ctx)
		problem = ""
		for _, c := range o.healthy.calls {
			if err == nil && c.late && c.match != nil && len(c.among(wire.Entries)) == 0 {
				problem = "its background work no longer gets as far as " + c.key()
			}
		}
		return problem == ""
	})
	if problem == "" {
		o.awaitWork(ctx, window, false)
	}
	return problem
}

// lateWork grades a fault on a call that nobody waits for. There is no user to tell, so a log does.
func (g *grader) lateWork() *ruling {
	if g.workEnd == workHangs {
		r := rule(report.Hung, "Give its calls a shorter timeout than that, which also covers a reply that stops part-way.",
			"Its background work was still waiting after %s, when %s", report.Seconds(g.deadline.Seconds()), g.truth())
		r.certain = true
		return r
	}
	if !g.call.late || g.failed || g.lost == nil {
		return nil
	}
	var r *ruling
	switch cause, warning := said(g.mode.cause.Words, g.ownLogs(), g.base.logs.runs), said(alarm.Words, g.ownLogs(), g.base.logs.runs); {
	case cause != "":
		r = rule(report.Named, "", "Its background work failed when %s, and logged: %s", g.truth(), report.Shorten(cause, 300))
	case cmp.Or(g.warning, warning) != "":
		r = rule(report.Vague, "Put the cause in the log.", "Its background work failed when %s, but %s", g.truth(), g.vagueness())
	default:
		r = rule(report.Silent, "Let the job fail or try again, or at least log the error. If the write may be lost, say so with --optional.",
			"Its background work logged no error, but %s, and %s", g.truth(), g.harm())
	}
	r.call = g.lost
	return r
}
