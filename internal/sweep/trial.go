package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// runAll returns the results of the trials that were run, in order.
func (s *sweeper) runAll(ctx context.Context, trials []*trial) []report.Case {
	results := make([]report.Case, len(trials))
	var warm sync.Map // copies on which the probe has run
	s.Progress.Expect(len(trials))
	s.Lab.Each(ctx, cmp.Or(s.Jobs, s.Target.Topology.Copies()), len(trials), func(worker *experiment.Worker, i int) {
		if t := trials[i]; !s.halted.Load() {
			defer s.Progress.Running(t.call.String() + ": " + t.name())()
			if result := s.try(ctx, worker, t, &warm); ctx.Err() == nil {
				results[i] = result
				s.Progress.Finished(&result)
			}
		}
	})
	return slices.DeleteFunc(results, func(c report.Case) bool { return c.Verdict == "" })
}

func (s *sweeper) try(ctx context.Context, w *experiment.Worker, t *trial, warm *sync.Map) report.Case {
	result := report.Case{
		Swept:   &report.Swept{Link: t.call.link, Call: t.call.String(), Mode: t.mode.name, Timing: t.when, While: t.base.describeFaults()},
		Verdict: report.Pass, Rerun: s.Rerun("--only", t.call.link, "--only", t.call.String(), "--only", t.exactName()),
	}
	o := &observer{sweeper: s, purpose: t.call.key() + t.name()}
	pooled := false
	fit, _ := w.Conduct(ctx, o.asExperiment(t.faults(), func(ctx context.Context, run *experiment.Run) error {
		// A fresh service has yet to make the calls that it makes only once.
		_, warmed := warm.LoadOrStore(run.Instance, true)
		if !warmed && len(run.Instance.Services) > 0 {
			if _, problem := o.probeHealthy(ctx, s.Deadline); problem != "" {
				return errors.New("before any fault, " + problem)
			}
		}
		// A connection fault counts open connections first, so the last run's must be gone. A pool's stay.
		pooled = t.call.match == nil && t.when == report.Once && !wait.Within(ctx, time.Second, func() bool { return isIdle(ctx, run.Instance.Network, t.call.link) })
		return nil
	}, func(ctx context.Context, run *experiment.Run) (bool, error) { return o.judge(ctx, run, t, pooled) }), &result) // the result has the error
	if !fit && o.site != nil && len(o.site.Instance.Services) == 0 {
		s.halted.Store(true)
	}
	return result
}

// judge waits for recovery and grades the trial. It reports whether the instance is fit for another.
func (o *observer) judge(ctx context.Context, run *experiment.Run, t *trial, pooled bool) (sound bool, err error) {
	s, c, result := o.sweeper, run.Instance, run.Result
	run.AwaitRecovery(ctx, s.Target.RecoverWithin(), s.healthy.slowest(), func(limit time.Duration) bool {
		o.after, o.stuck = o.probeHealthy(ctx, min(s.Deadline, limit))
		return o.stuck == ""
	})
	o.died = c.Died()
	sound = o.stuck == "" && o.died == nil

	others := s.otherCalls(t, &o.observation)
	f := grade(t, &o.observation, others)
	if why := o.wire.Blind(t.call.link); why != "" && !f.grade.IsFinding(false) {
		return sound, errors.New(why)
	}
	if missed := !result.Faults[len(result.Faults)-1].Fired && sound; missed && pooled {
		f.grade, f.evidence = report.Unproven, "the fault met a pooled connection that the probe did not use"
	} else if missed {
		return sound, errors.New("the fault never fired: this run of the probe did not make the call")
	}
	if t.when == report.Always && len(t.base.under) == 0 && !o.out.TimedOut {
		s.mu.Lock()
		s.fallbacks[t] = others
		s.mu.Unlock()
	}
	result.Swept.Grade, result.Swept.Evidence = f.grade, f.evidence
	if n := futileRetries(t, o.wire.Entries); n > 1 {
		s.note(fmt.Sprintf("%s was tried %d more times after a 404, which a retry seldom mends.", t.call.key(), n))
	}
	result.Swept.Look = fmt.Sprintf("%x", sha256.Sum256([]byte(probe.Look(o.out, o.site.Vars))))[:12]
	if !f.reading.failed && f.reading.changed == "" && len(f.reading.news) == 0 && !o.out.TimedOut {
		result.Swept.Look = report.LooksHealthy
	}
	if !f.grade.IsFinding(s.Strict) {
		return sound, nil
	}
	// A sweep that cannot go on has not shown the rest to be sound, so no baseline excuses it.
	result.Swept.Accepted = s.Accepted.accepts(result) && (sound || len(c.Services) > 0)
	if !result.Swept.Accepted {
		result.Verdict = report.Fail
	}
	if s.EmitDir != "" {
		result.File, err = s.emit(t, f, &o.observation)
	}
	return sound, err
}

// isWrite tells the requests whose effects a grade may depend on. An open stream or a blocking read is not waited for.
func (s *sweeper) isWrite(e journal.Entry) bool {
	if s.healthy == nil || e.Link == s.entrance {
		return false
	}
	return slices.ContainsFunc(s.healthy.calls, func(c *call) bool { return c.writes && c.fewestEffects > 0 && len(c.among([]journal.Entry{e})) > 0 })
}

func isIdle(ctx context.Context, network control.Network, name string) bool {
	links, err := network.Links(ctx)
	return err != nil || !slices.ContainsFunc(links, func(l control.Link) bool { return l.Name == name && l.Open > 0 })
}

// otherCalls finds the calls of a run that its baseline does not make.
func (s *sweeper) otherCalls(t *trial, o *observation) []*call {
	seen, _ := s.callsIn([]*observation{o})
	return slices.DeleteFunc(seen, func(other *call) bool {
		other.mostEffects, other.mostCopies = 0, 0 // nothing is known of it when healthy
		return slices.ContainsFunc(t.base.calls, func(known *call) bool { return known.covers(other) })
	})
}

// covers reports whether other, which was seen in one run, is this call.
func (c *call) covers(other *call) bool {
	return c.key() == other.key() || c.link == other.link && c.match != nil && other.match != nil && c.match.Matches(&other.sample)
}
