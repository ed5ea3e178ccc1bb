package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// trial is one run of one case.
type trial struct {
	*Case
	on         *topology.Topology
	proving    string // the variant that it is meant to fail on
	longerHold time.Duration

	isLast         func() bool // on its copy: no later case would notice that a service had died of this one
	onlyDied       bool        // a service died, though nothing was broken and every check held
	ran            bool
	result         report.Case
	looks, healthy looks // what the user saw, for distinct
}

// repeat runs the case so many times, and keeps its first bad result. One that
// passes only sometimes has failed, whatever was wrong with the other runs.
func (t *trial) repeat(ctx context.Context, b *Bench, times int, isLast func() bool) {
	t.ran = true
	blank, passed, seconds := t.result, 0, 0.0
	var kept report.Case
	for i := range times {
		t.result = blank
		if i == times-1 {
			t.isLast = isLast
		}
		if t.run(ctx, b, i); t.result.Verdict == report.Pass {
			passed++
		}
		if seconds += t.result.Seconds; i == 0 || kept.Verdict == report.Pass {
			kept = t.result
		}
		if ctx.Err() != nil {
			break
		}
	}
	t.result = kept
	if t.result.Seconds = seconds; ctx.Err() != nil {
		// A hold, a recovery or a repetition may have been cut short.
		if t.result.Verdict != report.Invalid {
			t.result.Add(invalid(t.Pos, "the run was interrupted"))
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

func (t *trial) run(ctx context.Context, b *Bench, repetition int) {
	c, err := b.Copy(ctx, t.on)
	t.result.Started = time.Now()
	if ctx.Err() != nil {
		t.result.Add(invalid(t.Pos, "the run was interrupted"))
		return
	} else if err != nil {
		t.result.Add(invalidBecause(err, t.Pos))
		t.result.Clean()
		return
	}
	sound, err := t.runOn(ctx, &site{copy: c, vars: c.Vars(fmt.Sprint(t.Replay.Name, "/", t.Name, "/", repetition)), probe: t.Replay.Probe})
	if err != nil {
		t.result.Add(invalidBecause(err, t.Pos))
	}
	t.result.Seconds, c.LastUsed = time.Since(t.result.Started).Seconds(), time.Now()
	t.result.Clean()
	if !sound {
		b.Discard()
	}
}

// runOn reports whether the copy is fit for another case.
func (t *trial) runOn(ctx context.Context, at *site) (sound bool, err error) {
	if err := at.copy.Died(); err != nil {
		return false, err
	}
	var healthy *Output
	if t.Replay.Probe != nil {
		baseline, problems, err := t.Replay.probeHealth(ctx, at, time.Time{})
		if err != nil {
			return false, err
		}
		if len(problems) > 0 {
			t.result.Add(invalid(t.Replay.Healthy.Pos, "the probe is not healthy before any fault, so the case cannot be judged"))
			t.result.Add(problems...)
			return false, errors.Join(baseline.record(ctx, &t.result), at.copy.Died())
		}
		healthy = baseline.shown
		if t.Replay.Distinct {
			t.healthy = append(t.healthy, t.lookOf(healthy, at.vars))
		}
		t.awaitLateWork(ctx, baseline)
	} else if t.readsLogs {
		sleep(ctx, time.Until(at.copy.LastUsed.Add(lateWork))) // for the last lines of the setup, or of the case before
	}
	s, err := newScript(ctx, at)
	if err != nil {
		return false, err
	}
	s.longerHold, s.healthy = t.longerHold, healthy
	t.result.Add(s.play(ctx, t.Steps)...)
	up := s.putBack(ctx, &t.result)
	if err := s.record(ctx, &t.result); err != nil || ctx.Err() != nil {
		return false, err
	}
	if s.shown != nil && t.Replay.Distinct {
		t.looks = append(t.looks, t.lookOf(s.shown, at.vars))
	}
	if !up && at.copy.Died() == nil {
		return false, nil
	}
	ended := time.Now()
	problems, err := t.Replay.awaitHealth(ctx, at, healthy)
	if len(problems) == 0 && len(at.copy.Services) > 0 && t.isLast != nil && t.isLast() {
		sleep(ctx, time.Until(ended.Add(lateWork)))
		if died := at.copy.Died(); died != nil {
			problems = []report.Problem{{Got: died.Error()}}
		}
	}
	t.onlyDied = t.result.Verdict == report.Pass && len(t.result.Faults)+len(t.result.Receipts) == 0 && at.copy.Died() != nil
	t.result.Add(problems...)
	// Without a probe, nothing shows that a case which stopped halfway left the copy in order.
	return len(problems) == 0 && err == nil && (t.Replay.Probe != nil || t.result.Verdict == report.Pass), err
}

// awaitLateWork keeps out of the case what a service logs or calls after its reply to the healthy probe.
// Few make such calls, so once a replay's has been seen not to, only cases that read logs wait.
func (t *trial) awaitLateWork(ctx context.Context, baseline *script) {
	r, hasServices := t.Replay, baseline.copy.HasServices()
	if !t.readsLogs && (!t.countsCalls || !hasServices || r.watched.Load() && !r.callsLate.Load()) {
		return
	}
	before := baseline.window.position(ctx)
	sleep(ctx, lateWork)
	if baseline.window.position(ctx) != before {
		r.callsLate.Store(true)
	}
	r.watched.Store(true)
}

// probeHealth runs the probe against healthy, once. The deadline may be zero.
func (r *Replay) probeHealth(ctx context.Context, at *site, deadline time.Time) (*script, []report.Problem, error) {
	s, err := newScript(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	s.deadline = deadline
	return s, s.play(ctx, []*conf.Node{r.healthyStep()}), nil
}

// awaitHealth returns what is still wrong once the time to recover is up.
func (r *Replay) awaitHealth(ctx context.Context, at *site, healthy *Output) (problems []report.Problem, err error) {
	if r.Probe != nil {
		deadline := r.RecoveryDeadline(healthy.Elapsed)

		limit, cancel := context.WithTimeout(ctx, r.RecoverWithin())
		defer cancel()
		var last *script
		until(limit, func() bool {
			if at.copy.Died() != nil {
				return true
			}
			// One that has been unhealthy may be healthy only by turns.
			const inARow = 3
			needed := 1
			if last != nil {
				needed = inARow
			}
			for i := range needed {
				last, problems, err = r.probeHealth(ctx, at, deadline.Add(time.Duration(i)*r.RecoverWithin()))
				if len(problems) > 0 || err != nil {
					break
				}
			}
			return len(problems) == 0 || err != nil
		})
		for i := range problems {
			p := &problems[i]
			p.Wanted = "healthy again within " + conf.FormatDuration(r.RecoverWithin()) + " of the case's end: " + p.Wanted
			if last.shown != nil {
				p.Got += "\nthe probe shows " + last.shown.Outcome() + ": " + last.shown.Text()
			}
		}
	}
	if died := at.copy.Died(); died != nil {
		return []report.Problem{{Got: died.Error()}}, err
	}
	return problems, err
}
