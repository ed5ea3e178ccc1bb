package checks

import (
	"context"
	"slices"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Judge applies checks to a run that is under way. It waits for evidence that may still come.
type Judge struct {
	Run *experiment.Run
	// Recent, if set, is where logs are searched from for what they must have.
	Recent evidence.LogMarks

	calls  *callLog
	window *evidence.Window // that calls is of
	read   control.Cursor
}

// Check returns what does not hold. out is nil for a step with no output.
func (j *Judge) Check(ctx context.Context, c *Checks, out *probe.Output) (problems []report.Problem, err error) {
	if out != nil {
		problems = c.JudgeOutput(out)
	}
	if c.Logs != nil {
		problems = append(problems, j.checkLogs(ctx, c, len(problems) == 0)...)
	}
	if c.Calls != nil {
		found, err := j.checkCalls(ctx, c, len(problems) == 0)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	unmet, err := j.checkAny(ctx, c, out)
	return append(problems, unmet...), err
}

// CheckLogsAgain looks for late lines that checks which have held must lack.
func (j *Judge) CheckLogsAgain(ctx context.Context, c *Checks, out *probe.Output) ([]report.Problem, error) {
	problems := c.judgeLogs(j.Run.Window.Logs(), nil)
	if !slices.ContainsFunc(c.Any, func(choice Checks) bool { return choice.LacksInLogs() }) {
		return problems, nil
	}
	unmet, err := j.checkAny(ctx, c, out)
	return append(problems, unmet...), err
}

// CheckCallsAgain looks for late calls.
func (j *Judge) CheckCallsAgain(ctx context.Context, c *Checks) ([]report.Problem, error) {
	return j.checkCalls(ctx, c, true)
}

// checkAny returns nothing if one of the choices holds, and otherwise what is wrong with each.
func (j *Judge) checkAny(ctx context.Context, c *Checks, out *probe.Output) (unmet []report.Problem, err error) {
	for _, choice := range c.Any {
		problems, err := j.Check(ctx, &choice, out)
		if len(problems) == 0 || err != nil {
			return nil, err
		}
		joiner := "or "
		if unmet == nil {
			joiner = "either "
		}
		problems[0].Wanted = joiner + problems[0].Wanted
		unmet = append(unmet, problems...)
	}
	return unmet, nil
}

func (j *Judge) checkLogs(ctx context.Context, c *Checks, patient bool) (problems []report.Problem) {
	wait.Within(ctx, evidence.LateWork, func() bool {
		problems = c.judgeLogs(j.Run.Window.Logs(), j.Run.Window.LogsSince(j.Recent))
		return len(problems) == 0 || !patient
	})
	return problems
}

// checkCalls waits for the requests that are still open, if all else holds and they could change the verdict.
func (j *Judge) checkCalls(ctx context.Context, c *Checks, patient bool) (_ []report.Problem, err error) {
	if j.window != j.Run.Window {
		j.calls, j.window, j.read = newCallLog(), j.Run.Window, ""
	}
	var verdict callVerdict
	wait.Within(ctx, evidence.LateEffect, func() bool {
		var wire *evidence.Wire
		wire, j.read, err = j.window.WireSince(ctx, j.read)
		if err != nil {
			return true
		}
		j.calls.take(wire.Page)
		wire.Dropped, wire.Refusing = j.calls.dropped, j.Run.Faults.Refusing()
		verdict = c.judgeCalls(wire, j.calls)
		return !patient || !verdict.pending || len(verdict.failed) > 0
	})
	if !patient && verdict.pending {
		verdict.unknown = nil // the step has failed whatever comes of them
	}
	return verdict.problems(), err
}
