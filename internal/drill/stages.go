package drill

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/report"
)

// stage is the phase that the steps are in.
type stage struct {
	*phase
	length time.Duration // that it lasts at least
	// first is its first expectation, which the probes have been held to from its start.
	first      *expectation
	firstIndex int
}

// play takes the case through its steps. Each one that breaks or mends something begins a phase.
func (r *round) play(ctx context.Context, run *experiment.Run) error {
	steps := r.rehearsal.steps
	if r.rehearsal.hasProbe() {
		busy := slices.Collect(maps.Keys(r.calls.starts))
		r.rehearsal.narrowSteps(func(link string) bool {
			return !slices.ContainsFunc(busy, func(name string) bool { return name == link || hosts.Covers(link, name) })
		})
	}
	for i := 0; i < len(steps) && r.goesOn(); i++ {
		switch s := steps[i]; {
		case r.rehearsal.joinsLast(i):
			r.stage.cause += ", " + s.name
			r.stage.length = r.lengthOf(s)
		case s.breaks || s.mends || r.stage == nil:
			if r.sitOut(ctx); !r.goesOn() {
				continue
			}
			r.beginStage(ctx, i)
		}
		if steps[i].watchesProbes {
			r.awaitExpectation(ctx, i)
		} else {
			r.playStep(ctx, run, i)
		}
	}
	r.sitOut(ctx)
	if run.Faulted() || r.stage == nil || r.stage.name != report.ClearedPhase {
		r.probes.begin(report.RecoveryPhase, "")
	} else {
		r.probes.locked(func() { r.stage.name = report.RecoveryPhase })
	}
	return nil
}

func (r *round) goesOn() bool {
	return r.err == nil && r.aborted == "" && r.result.Verdict == report.Pass && !r.leftToRun
}

// lengthOf is how long a fault is held. In a case with several, a hold is taken at its word.
func (r *round) lengthOf(s step) time.Duration {
	if r.Hold == 0 && s.hold > 0 && r.rehearsal.stages() > 1 {
		return s.hold
	}
	return max(cmp.Or(r.Hold, DefaultHold), s.hold)
}

func (r *round) beginStage(ctx context.Context, i int) {
	s, name, next := r.rehearsal.steps[i], report.StepsPhase, new(stage)
	switch {
	case s.breaks:
		name, next.length = report.FaultPhase, r.lengthOf(s)
		if r.stage == nil {
			r.probes.awaitMidway(ctx)
		}
	case s.mends:
		name = report.ClearedPhase
	}
	cause := ""
	if name != report.StepsPhase {
		cause = s.name
	}
	next.phase, r.stage = r.probes.begin(name, cause), next
	if first, found := r.rehearsal.firstExpectation(i); found && s.breaks {
		next.first, next.firstIndex = r.expect(first, next.from), first
	}
}

// expect returns nil for a step that has no check left.
func (r *round) expect(i int, from time.Duration) *expectation {
	wanted, err := r.rehearsal.checksForProbes(r.rehearsal.script.Site, r.rehearsal.steps[i].Get("expect"), r.of.Topology.Borrowed())
	r.err = cmp.Or(r.err, err)
	if wanted == nil {
		return nil
	}
	return r.probes.expect(wanted, r.stage.phase, from)
}

// awaitExpectation returns once a probe has met a step's expect, or its time is up. One that is still waiting then may yet meet it.
func (r *round) awaitExpectation(ctx context.Context, i int) {
	e, now := r.stage.first, r.probes.progress().now
	if e == nil || r.stage.firstIndex != i {
		e = r.expect(i, now)
	}
	if e == nil {
		return
	}
	until := max(r.stage.from+r.stage.length, now+r.rehearsal.steps[i].eventually)
	if r.stage.length == 0 || e != r.stage.first {
		until = max(until, now+r.ClearWithin+r.interval())
	}
	r.watchOver(ctx, true, func(p progress) bool { return r.probes.hasMet(e) || p.now >= until })
}

// playStep plays one beside the probes, and gives it up if the drill is aborted.
func (r *round) playStep(ctx context.Context, run *experiment.Run, i int) {
	playing, cancel := context.WithCancel(ctx)
	defer cancel()
	var problems []report.Problem
	var done atomic.Bool
	var player sync.WaitGroup
	player.Go(func() {
		defer done.Store(true)
		problems = r.rehearsal.script.PlayOne(playing, r.rehearsal.steps[i].Node, i == len(r.rehearsal.steps)-1)
	})
	r.watchOver(ctx, false, func(progress) bool { return done.Load() })
	finished := done.Load()
	cancel()
	player.Wait()
	r.stage.refusing = append(r.stage.refusing, run.Faults.RefusingNow()...)
	if run.Faulted() && r.stage.name != report.FaultPhase { // it mended only a part
		r.probes.locked(func() { r.stage.name, r.probes.cleared = report.FaultPhase, 0 })
	}
	switch s := r.rehearsal.steps[i]; {
	case !finished:
	case problems != nil && r.rehearsal.counts && r.rehearsal.hasProbe() && !s.breaks && !s.mends:
		r.leftToRun, r.rehearsal.stepsUnchecked, r.rehearsal.unchecked = true, true, append(r.rehearsal.unchecked, "the steps from "+s.name+" on")
	default:
		r.result.Add(problems...)
	}
}

// sitOut waits until the phase has lasted its time.
func (r *round) sitOut(ctx context.Context) {
	if r.stage != nil && r.err == nil && r.aborted == "" && r.result.Verdict == report.Pass {
		r.watchOver(ctx, true, func(p progress) bool { return p.now >= r.stage.from+r.stage.length })
	}
}

// watchOver waits until done holds, or the drill has to be aborted. While a step is played, it may be acting on the services.
func (r *round) watchOver(ctx context.Context, betweenSteps bool, done func(progress) bool) {
	r.err = cmp.Or(r.err, r.await(ctx, r.stage.phase, r.stage.length, func(p progress) bool {
		r.aborted = r.abortReason(p, r.probes.onset)
		if betweenSteps && r.instance.Died() != nil {
			r.aborted = "a service died"
		}
		return r.aborted != "" || done(p)
	}))
}
