package replay

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// trial is one run of one case.
type trial struct {
	*replayfile.Case
	on         *topology.Topology
	proving    string // the variant that it is meant to fail on
	longerHold time.Duration
	habits     *habits

	isLast         func() bool // on its copy: no later case would notice that a service had died of this one
	onlyDied       bool        // a service died, though nothing was broken and every check held
	ran            bool
	result         report.Case
	looks, healthy looks // what the user saw, for distinct
}

// repeat runs the case so many times, and keeps its first bad result. One that
// passes only sometimes has failed, whatever was wrong with the other runs.
func (t *trial) repeat(ctx context.Context, w *experiment.Worker, times int, isLast func() bool) {
	t.ran = true
	blank, passed, seconds := t.result, 0, 0.0
	var kept report.Case
	for i := range times {
		t.result = blank
		if i == times-1 {
			t.isLast = isLast
		}
		t.run(ctx, w, i)
		if t.result.Verdict == report.Pass {
			passed++
		}
		seconds += t.result.Seconds
		if i == 0 || kept.Verdict == report.Pass {
			kept = t.result
		}
		if ctx.Err() != nil {
			break
		}
	}
	t.result = kept
	t.result.Seconds = seconds
	if ctx.Err() != nil {
		// A repetition may have been left out.
		if t.result.Verdict != report.Invalid {
			t.result.Add(report.InvalidAt(t.Pos, "the run was interrupted"))
		}
		return
	}
	if times > 1 {
		t.result.Runs, t.result.Passes = times, passed
	}
	// A variant is caught by a failed check, never by a run that could not be judged.
	if 0 < passed && passed < times && t.proving == "" {
		flaky := report.Problem{Wanted: fmt.Sprintf("a pass in each of %d runs", times), Got: fmt.Sprintf("it is flaky: %d did not pass, the first as follows", times-passed)}
		t.result.Verdict, t.result.Problems = report.Fail, slices.Insert(t.result.Problems, 0, flaky)
	}
}

// habits is what is known of a replay's services: whether they have been watched for calls after the healthy probe's reply, and whether they made any.
type habits struct{ watched, callsLate atomic.Bool }

// PlayOnce runs a case by itself.
func PlayOnce(ctx context.Context, w *experiment.Worker, c *replayfile.Case) report.Case {
	t := trial{Case: c, on: c.Topology, habits: new(habits), result: report.Case{Verdict: report.Pass}}
	t.run(ctx, w, 0)
	return t.result
}

func (t *trial) run(ctx context.Context, w *experiment.Worker, repetition int) {
	a := &attempt{trial: t, purpose: fmt.Sprint(t.FullName(), "/", repetition)}
	_, _ = w.Conduct(ctx, experiment.Experiment{
		Topology: t.on, At: t.Pos, Command: "run",
		Healthy: a.checkHealthy, Schedule: []experiment.Stage{{During: a.play}}, Conclude: a.conclude,
	}, &t.result) // the result has the error
}
