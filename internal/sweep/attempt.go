package sweep

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// attempt is one running of a trial.
type attempt struct {
	*trial
	done   chan struct{}
	result report.Case

	leftOut     leftOut // why it makes no case, if it does not
	hits        uint64
	outcome     outcome
	others      []*call       // that it brought out
	expect      *conf.Node    // for its replay
	expectAfter time.Duration // unless it is 0, that waits so long after the probe
	next        *attempt      // of the trial's once
}

// leftOut is a reason for which a trial makes no case. It ends the sentence "they were left out, since".
type leftOut string

const (
	noBody      leftOut = "the reply had no body to harm"
	notMade     leftOut = "that run did not make the call"
	notPooled   leftOut = "that run used no connection from before it"
	notLookedUp leftOut = "that run did not look the name up"
	notRecorded leftOut = "it then made a write beyond this machine that the recording lacks, which --live HOST would send"
	masked      leftOut = "one of their faults kept another from being met"
	overBudget  leftOut = "the budget had run out"
	alreadyHung leftOut = "it kept waiting on a link where it had already been seen to wait out the deadline"
)

// isCase is false too for an attempt that was interrupted.
func (a *attempt) isCase() bool { return a.result.Verdict != "" && a.leftOut == "" }

// run carries the trial out. Where thorough, it takes no short cut.
func (s *sweeper) run(ctx context.Context, seat *seat, a *attempt, thorough bool) {
	t := a.trial
	defer s.Progress.Running(t.call.String() + ": " + t.name())()
	result := report.Case{
		Swept:   &report.Swept{Link: t.call.link, From: t.call.from, Combined: t.combined, Call: t.call.String(), Mode: t.mode.name, Timing: t.when, While: t.base.describeFaults()},
		Verdict: report.Pass, Rerun: s.Rerun(t.selectors()...),
	}
	s.running.Add(1)
	defer s.running.Add(-1)
	a.leftOut = ""
	// A second run must not repeat the first one's ${random}, which the upstream may have stored.
	purpose := t.call.key() + t.name() + t.base.describeFaults()
	if thorough {
		purpose += " again"
	}
	j := &judge{observer: s.newObserver(purpose), attempt: a, seat: seat, thorough: thorough}
	j.patient = slices.ContainsFunc(t.withThoseBeneath(), func(t *trial) bool { return t.call.late })
	if !thorough {
		j.deadline = s.waits.limit(t, s.Deadline)
	}
	fit, _ := seat.conduct(ctx, j.asExperiment(t.faults(), hooks{before: j.prepare, beside: j.yield, after: j.conclude}), &result) // the result has the error
	if ctx.Err() != nil {
		return
	}
	a.result = result
	s.finished.Add(1)
	if !fit && j.site != nil && len(j.site.Instance.Services) == 0 {
		s.halt()
	}
}

// judge takes an attempt from its start to its grade.
type judge struct {
	*observer
	attempt  *attempt
	seat     *seat
	thorough bool
	pooled   bool // the link has connections that outlive a run
}

func (j *judge) prepare(ctx context.Context, run *experiment.Run) error {
	// A fresh service has yet to make the calls that it makes only once.
	if j.seat.warmed != run.Instance && len(run.Instance.Services) > 0 {
		out, problem := j.probeHealthy(ctx, j.Deadline)
		if problem != "" {
			return errors.New("before any fault, " + problem)
		}
		j.seat.warmed, j.seat.lastHealthy = run.Instance, out.Body
	}
	j.earlier = j.seat.lastHealthy
	// A connection fault counts open connections first, so the last run's must be gone. A pool's stay.
	t := j.attempt.trial
	j.pooled = t.call.match == nil && t.when == report.Once && !wait.Within(ctx, time.Second, func() bool { return isIdle(ctx, run.Instance.Network, t.call.link) })
	return nil
}

func isIdle(ctx context.Context, network control.Network, name string) bool {
	links, err := network.Links(ctx)
	return err != nil || !slices.ContainsFunc(links, func(l control.Link) bool { return l.Name == name && l.Open > 0 })
}

// yield lets the next run start once this one has taken longer than its work can.
func (j *judge) yield(context.Context, *experiment.Run, <-chan struct{}) {
	usual := j.healthy.slowest()
	if !j.attempt.mode.slow {
		usual = 2*usual + 100*time.Millisecond
	}
	j.seat.restAfter(usual)
}

// conclude grades the attempt, and reports whether the instance is fit for another.
func (j *judge) conclude(ctx context.Context, run *experiment.Run) (fit bool, err error) {
	j.seat.work()
	a, t, result := j.attempt, j.attempt.trial, run.Result
	own := result.Faults[len(result.Faults)-1]
	j.hits, a.hits, j.died = own.Hits, own.Hits, run.Instance.Died()
	if j.work.outlastsProbe {
		j.awaitLeftovers(ctx, run)
	}
	others := j.otherCalls(t, &j.observation)
	if run.Instance.HasServices() && !j.background.covers(j.lasted) && slices.ContainsFunc(others, j.isNew) {
		j.watchIdleLonger(ctx, run, j.lasted)
		others = j.otherCalls(t, &j.observation)
	}
	r := j.gradeWithRecovery(ctx, run, others, own.Fired)
	fit = j.stuck == "" && j.died == nil

	switch why := j.blindness(t.call.link); {
	case why != "" && !slices.Contains(report.FailingGrades(false), r.grade):
		return fit, errors.New(why)
	case j.missed != "" && fit:
		a.leftOut = notRecorded
	case t.combined && fit && slices.ContainsFunc(result.Faults, func(f report.Fault) bool { return !f.Fired }):
		a.leftOut = masked
	case (j.out.TimedOut || j.workEnd == workHangs) && j.deadline < j.Deadline && fit:
		a.leftOut = alreadyHung
	case own.Fired || j.died != nil:
	case j.stuck != "":
		if j.recoveries.blameEarlier(j.stuck) {
			a.leftOut = notMade
		}
	case t.mode.cause == proto.UnknownHost:
		a.leftOut = notLookedUp
	case t.mode.connections == toxics.OpenOnly:
		a.leftOut = notPooled
	case j.pooled:
		r = *rule(report.Unproven, "", "The fault met a pooled connection that the probe did not use")
	case t.call.match != nil && len(t.call.among(j.wire.Entries)) > 0 && t.when != report.Later:
		a.leftOut = noBody
	default:
		a.leftOut = notMade
	}
	if a.leftOut != "" {
		return fit, nil
	}
	if t.when == report.Always && !j.out.TimedOut {
		a.others = others
	}
	a.outcome = j.outcomeOf(r, others)
	j.waits.note(t, r.grade)
	j.record(r, result)
	// A sweep that cannot go on has not shown the rest to be sound, so no baseline excuses it.
	if j.fails(r.grade) {
		result.Swept.Accepted = j.Accepted.accepts(result) && (fit || len(run.Instance.Services) > 0)
		if !result.Swept.Accepted {
			result.Verdict = report.Fail
		}
		if j.EmitDir != "" {
			a.expect, a.expectAfter = j.expectation(t, r, &j.observation), j.waitForWork(t, r)
		}
	}
	return fit, nil
}

// blindness says why the record of a link cannot be relied on, beyond what healthy runs have shown already.
func (j *judge) blindness(link string) string {
	wire := *j.wire
	if slices.Contains(j.healthy.runs[0].wire.Unparsed, link) {
		wire.Unparsed = nil
	}
	return wire.Blind(link)
}

func (j *judge) record(r ruling, result *report.Case) {
	t, swept := j.attempt.trial, result.Swept
	swept.Grade, swept.Evidence, swept.Cure, swept.Confirmed = r.grade, r.evidence, r.cure, r.certain || j.thorough
	swept.Look, swept.About = r.reading.look(&j.observation), r.about
	swept.Outcome, swept.OutcomeID = j.attempt.outcome.text, j.attempt.outcome.id
	if slices.Contains([]report.Grade{report.Silent, report.Crashed, report.Vague, report.Degraded, report.Warned}, r.grade) {
		swept.Changed = r.reading.excerpt(t.mode, j.out)
	}
	if r.call != nil && r.grade == report.Duplicated {
		swept.About = r.call.key()
	} else if t.base.pages != nil {
		swept.About = t.call.link // one gauge tells of all its calls
	}
	if n := futileRetries(t, j.wire.Entries); n > 1 {
		result.Note(fmt.Sprintf("%s was tried %d more times after a 404, which a retry seldom mends.", t.call.key(), n))
	}
	if status := j.out.Status; status/100 == 4 && status != http.StatusTooManyRequests && fmt.Sprint(status) == t.mode.name && j.healthy.healthy.Status != status {
		result.Note(fmt.Sprintf("The %d of %s is passed on as the user's own, who will take it for their mistake; a 502 would not mislead.", status, t.call.key()))
	}
	if r.crash != "" && r.grade != report.Crashed {
		result.Note("It ends in an uncaught exception when a call fails. That gives the cause, so it fails nothing; a short message would be kinder.")
	}
}
