package replay

import (
	"context"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// attempt is one repetition of a trial.
type attempt struct {
	*trial
	purpose string
	site    *script.Site
	usual   *probe.Output // what the healthy probe showed
}

func (a *attempt) checkHealthy(ctx context.Context, run *experiment.Run) (bool, error) {
	a.site = script.NewSite(run.Instance, a.purpose, a.Replay.Probe)
	if a.Replay.Probe == nil {
		if a.ReadsLogs {
			wait.Sleep(ctx, time.Until(run.Instance.LastUsed.Add(evidence.LateWork))) // for the last lines of the setup, or of the case before
		}
		return true, nil
	}
	shown, problems := a.probe(ctx, run, 0)
	if len(problems) > 0 {
		a.result.Add(report.InvalidAt(a.Replay.Healthy.Pos, "the probe is not healthy before any fault, so the case cannot be judged"))
		a.result.Add(problems...)
		return false, nil
	}
	a.usual, run.Steps = shown, nil
	if a.Replay.Distinct {
		a.healthy = append(a.healthy, a.lookOf(shown, a.site.Vars))
	}
	a.awaitLateWork(ctx, run)
	return true, nil
}

// probe runs the probe against healthy, once. The limit may be zero.
func (a *attempt) probe(ctx context.Context, run *experiment.Run, limit time.Duration) (*probe.Output, []report.Problem) {
	s := script.New(a.site, run)
	s.Limit = limit
	problems := s.Play(ctx, []*conf.Node{a.Replay.HealthyStep()})
	return s.Shown, problems
}

// awaitLateWork keeps out of the case what a service logs or calls after its reply to the healthy probe.
// Few make such calls, so once a replay's has been seen not to, only cases that read logs wait.
func (a *attempt) awaitLateWork(ctx context.Context, run *experiment.Run) {
	mayCallLate := run.Instance.HasServices() && (!a.habits.watched.Load() || a.habits.callsLate.Load())
	if !a.ReadsLogs && (!a.HeedsLateCalls || !mayCallLate) {
		return
	}
	before := run.Window.Position(ctx)
	wait.Sleep(ctx, evidence.LateWork)
	if run.Window.Position(ctx) != before {
		a.habits.callsLate.Store(true)
	}
	a.habits.watched.Store(true)
}

func (a *attempt) play(ctx context.Context, run *experiment.Run) error {
	s := script.New(a.site, run)
	s.LongerHold, s.Healthy = a.longerHold, a.usual
	a.result.Add(s.Play(ctx, a.Steps)...)
	if s.Shown != nil && a.Replay.Distinct {
		a.looks = append(a.looks, a.lookOf(s.Shown, a.site.Vars))
	}
	return nil
}

func (a *attempt) conclude(ctx context.Context, run *experiment.Run) (fit bool, err error) {
	if ctx.Err() != nil {
		return false, nil
	}
	run.RequireFired()
	if (run.Lost || run.Faulted()) && run.Instance.Died() == nil {
		return false, nil
	}

	problems, err := a.awaitHealth(ctx, run)
	if len(problems) == 0 && len(run.Instance.Services) > 0 && a.isLast != nil && a.isLast() {
		wait.Sleep(ctx, time.Until(run.Instance.LastBroken.Add(evidence.LateWork)))
	}
	if died := run.Instance.Died(); died != nil {
		problems = []report.Problem{{Got: died.Error()}}
		a.onlyDied = a.result.Verdict == report.Pass && len(a.result.Faults)+len(a.result.Receipts) == 0
	}
	a.result.Add(problems...)
	// Without a probe, nothing shows that a case which stopped halfway left the instance in order.
	return len(problems) == 0 && err == nil && (a.Replay.Probe != nil || a.result.Verdict == report.Pass), err
}

// awaitHealth returns what is still wrong once the time to recover is up.
func (a *attempt) awaitHealth(ctx context.Context, run *experiment.Run) (problems []report.Problem, err error) {
	if a.Replay.Probe == nil {
		return nil, nil
	}
	var shown *probe.Output
	run.AwaitRecovery(ctx, a.Replay.RecoverWithin(), a.usual.Elapsed, func(limit time.Duration) bool {
		var own *experiment.Run // so that healthy's logs and calls are those of this one probe
		own, err = experiment.NewRun(ctx, run.Instance, new(report.Case))
		if err == nil {
			shown, problems = a.probe(ctx, own, limit)
		}
		return len(problems) == 0 || err != nil
	})
	for i := range problems {
		p := &problems[i]
		p.Wanted = "healthy again within " + conf.FormatDuration(a.Replay.RecoverWithin()) + " of the case's end: " + p.Wanted
		if shown != nil {
			p.Got += "\nthe probe shows " + shown.Outcome() + ": " + shown.Text()
		}
	}
	return problems, err
}
