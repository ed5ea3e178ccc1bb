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

	ran           bool
	result        report.Case
	look, healthy string // what the user saw, for distinct; empty if nothing
}

// repeat runs the case so many times, and keeps its first bad result. One that
// passes only sometimes has failed, whatever was wrong with the other runs.
func (t *trial) repeat(ctx context.Context, b *Bench, times int) {
	t.ran = true
	blank, passed, seconds := t.result, 0, 0.0
	var kept trial
	for i := range times {
		t.result = blank
		if t.run(ctx, b, i); t.result.Verdict == report.Pass {
			passed++
		}
		if seconds += t.result.Seconds; i == 0 || kept.result.Verdict == report.Pass {
			kept = *t
		}
		if ctx.Err() != nil {
			break
		}
	}
	t.result, t.look, t.healthy = kept.result, kept.look, kept.healthy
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
		t.result.Clean(func(text string) string { return text }) // Boot has masked it
		return
	}
	sound, err := t.runOn(ctx, &site{copy: c, vars: c.Vars(fmt.Sprint(t.Replay.Name, "/", t.Name, "/", repetition)), probe: t.Replay.Probe})
	if err != nil {
		t.result.Add(invalidBecause(err, t.Pos))
	}
	t.result.Seconds = time.Since(t.result.Started).Seconds()
	if t.result.Clean(c.Secrets.Hide); !sound {
		b.Discard()
	}
}

// runOn reports whether the copy is fit for another case.
func (t *trial) runOn(ctx context.Context, at *site) (sound bool, err error) {
	if err := at.copy.Died(); err != nil {
		return false, err
	}
	var used []string
	if t.Replay.Probe != nil {
		baseline, problems, err := t.Replay.probeHealth(ctx, at)
		if err != nil {
			return false, err
		}
		if len(problems) > 0 {
			t.result.Add(invalid(t.Replay.Healthy.Pos, "the probe is not healthy before any fault, so the case cannot be judged"))
			t.result.Add(problems...)
			return false, errors.Join(baseline.record(ctx, &t.result, nil), at.copy.Died())
		}
		t.healthy = Look(baseline.shown, at.vars)
		if used, err = baseline.crossed(); err != nil {
			return false, err
		}
	}
	s, err := newScript(at)
	if err != nil {
		return false, err
	}
	s.longerHold = t.longerHold
	t.result.Add(s.play(ctx, t.Steps)...)
	up := s.putBack(ctx, &t.result)
	if err := s.record(ctx, &t.result, used); err != nil || ctx.Err() != nil {
		return false, err
	}
	if s.shown != nil {
		t.look = Look(s.shown, at.vars)
	}
	if !up && at.copy.Died() == nil {
		return false, nil
	}
	problems, err := t.Replay.awaitHealth(ctx, at)
	t.result.Add(problems...)
	// Without a probe, nothing shows that a case which stopped halfway left the copy in order.
	return len(problems) == 0 && err == nil && (t.Replay.Probe != nil || t.result.Verdict == report.Pass), err
}

// probeHealth runs the probe against healthy, once.
func (r *Replay) probeHealth(ctx context.Context, at *site) (*script, []report.Problem, error) {
	s, err := newScript(at)
	if err != nil {
		return nil, nil, err
	}
	return s, s.play(ctx, []*conf.Node{r.healthyStep()}), nil
}

// awaitHealth returns what is still wrong once the time to recover is up.
func (r *Replay) awaitHealth(ctx context.Context, at *site) (problems []report.Problem, err error) {
	if r.Probe != nil {
		// A probe that starts in time may finish: a slow probe is not a slow recovery.
		limit, cancel := context.WithTimeout(ctx, r.RecoverWithin())
		defer cancel()
		var last *script
		until(limit, func() bool {
			if at.copy.Died() != nil {
				return true
			}
			last, problems, err = r.probeHealth(ctx, at)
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
