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
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// runAll returns the results of the trials that were run, in order.
func (s *sweeper) runAll(ctx context.Context, trials []*trial) []report.Case {
	results := make([]report.Case, len(trials))
	var warm sync.Map // copies on which the probe has run
	s.Progress.Expect(len(trials))
	s.Session.Each(ctx, cmp.Or(s.Jobs, s.Target.Topology.Copies()), len(trials), func(bench *replay.Bench, i int) {
		if t := trials[i]; !s.halted.Load() {
			defer s.Progress.Running(t.call.String() + ": " + t.name())()
			if result := s.try(ctx, bench, t, &warm); ctx.Err() == nil {
				results[i] = result
				s.Progress.Finished(&result)
			}
		}
	})
	return slices.DeleteFunc(results, func(c report.Case) bool { return c.Verdict == "" })
}

func (s *sweeper) try(ctx context.Context, bench *replay.Bench, t *trial, warm *sync.Map) report.Case {
	result := report.Case{
		Swept:   &report.Swept{Link: t.call.link, Call: t.call.String(), Mode: t.mode.name, Timing: t.when},
		Verdict: report.Pass, Started: time.Now(),
		Rerun: s.Rerun("--only", t.call.link, "--only", t.call.String(), "--only", t.exactName()),
	}
	if held := t.base.held; held != nil {
		result.Swept.While = held.call.key() + ": " + held.name()
	}
	c, err := bench.Copy(ctx, s.Target.Topology)
	if err != nil {
		result.Add(report.Problem{Got: err.Error(), Invalid: true})
		return result
	}
	prober := s.Target.Prober(c, t.call.key()+t.name())
	// A fresh service has yet to make the calls that it makes only once.
	if _, ran := warm.LoadOrStore(c, true); !ran && len(c.Services) > 0 {
		if _, broken := s.healthProblem(ctx, c, prober, s.Deadline); broken != "" {
			err = errors.New("before any fault, " + broken)
		}
	}
	sound := false
	if err == nil {
		sound, err = s.judge(ctx, c, prober, t, &result)
	}
	if err != nil {
		result.Add(report.Problem{Got: err.Error(), Invalid: true})
	}
	result.Seconds = time.Since(result.Started).Seconds()
	result.Clean()
	if !sound {
		s.halted.CompareAndSwap(false, len(c.Services) == 0)
		bench.Discard()
	}
	return result
}

// judge runs one trial, and reports whether the copy is fit for another.
func (s *sweeper) judge(ctx context.Context, c *topology.Instance, prober *replay.Prober, t *trial, result *report.Case) (sound bool, err error) {
	// A connection fault counts open connections first, so the last run's must be gone. A pool's stay.
	pooled := t.call.match == nil && t.when == report.Once && !replay.Until(ctx, time.Second, func() bool { return isIdle(ctx, c.Network, t.call.link) })
	o, err := s.observe(ctx, c, prober, t.faults(), result)
	if err != nil {
		return false, err
	}
	recovered := s.Target.RecoveryDeadline(s.healthy.slowest())
	replay.Until(ctx, s.Target.RecoverWithin(), func() bool {
		o.after, o.stuck = s.healthProblem(ctx, c, prober, min(s.Deadline, max(time.Until(recovered).Round(time.Millisecond), time.Millisecond)))
		return o.stuck == "" || c.Died() != nil
	})
	o.died = c.Died()
	sound = o.stuck == "" && o.died == nil

	others := s.otherCalls(t, o)
	f := grade(t, o, others)
	if why := o.wire.Blind(t.call.link); why != "" && !f.grade.IsFinding(false) {
		return sound, errors.New(why)
	}
	if missed := !result.Faults[len(result.Faults)-1].Fired && sound; missed && pooled {
		f.grade, f.evidence = report.Unproven, "the fault met a pooled connection that the probe did not use"
	} else if missed {
		return sound, errors.New("the fault never fired: this run of the probe did not make the call")
	}
	if t.when == report.Always && t.base.held == nil && !o.out.TimedOut {
		s.mu.Lock()
		s.fallbacks[t] = others
		s.mu.Unlock()
	}
	result.Swept.Grade, result.Swept.Evidence = f.grade, f.evidence
	if n := futileRetries(t, o.wire.Entries); n > 1 {
		s.note(fmt.Sprintf("%s was tried %d more times after a 404, which a retry seldom mends.", t.call.key(), n))
	}
	result.Swept.Look = fmt.Sprintf("%x", sha256.Sum256([]byte(replay.Look(o.out, prober.Vars()))))[:12]
	if !f.reading.failed && f.reading.changed == "" && len(f.reading.news) == 0 && !o.out.TimedOut {
		result.Swept.Look = report.LooksHealthy
	}
	if !f.grade.IsFinding(s.Strict) {
		return sound, nil
	}
	// A sweep that cannot go on has not shown the rest to be sound, so no baseline excuses it.
	if result.Swept.Accepted = s.Accepted.accepts(result) && (sound || len(c.Services) > 0); !result.Swept.Accepted {
		result.Verdict = report.Fail
	}
	if s.EmitDir != "" {
		result.File, err = s.emit(t, f, o)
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

// observe runs the probe once under faults, and puts the evidence into record too.
func (s *sweeper) observe(ctx context.Context, c *topology.Instance, prober *replay.Prober, faults []toxics.Fault, record *report.Case) (*observation, error) {
	action, err := prober.Next(s.Deadline)
	if err != nil {
		return nil, err
	}
	window, err := replay.OpenWindow(ctx, c)
	if err != nil {
		return nil, err
	}
	injection := replay.NewInjection(c.Network)
	defer injection.Close(ctx)
	if len(faults) > 0 {
		if err := injection.Add(ctx, faults); err != nil {
			return nil, err
		}
	}
	o, start := &observation{received: map[string]int64{}, saved: slices.Clone(prober.Vars().Tokens)}, time.Now()
	if o.out, err = action.Do(ctx, c); err != nil {
		return nil, err
	}
	window.Settle(ctx)
	window.AwaitEffects(ctx, s.isWrite)

	links, linksErr := c.Network.Links(ctx)
	o.wire, err = window.Wire(ctx)
	crossed, crossedErr := window.Crossed(ctx)
	if err := errors.Join(err, linksErr, crossedErr, injection.Close(ctx)); err != nil {
		return nil, err
	}
	for _, l := range links {
		o.received[l.Name] = l.FromUpstream - window.Link(l.Name).FromUpstream
	}
	for _, name := range crossed {
		s.called.Store(name, true)
	}
	logs := window.Logs()
	for _, running := range c.Services {
		o.logs += logs[running.Name()].String() + "\n"
	}
	for _, value := range c.Saved {
		o.saved = append(o.saved, value.AsText())
	}
	o.crossed, record.Faults = crossed, injection.Report(true) // every healthy run calls the link
	record.Steps = []report.Step{{Step: action.String(), Start: start, Seconds: o.out.Elapsed.Seconds(), Outcome: o.out.Outcome(), Output: report.KeptOutput(o.out.Text())}}
	window.Record(o.wire, record)
	return o, nil
}

// brokenness runs the probe with no fault. It returns a healthy output, or else says how the probe is broken.
func (s *sweeper) healthProblem(ctx context.Context, c *topology.Instance, prober *replay.Prober, timeout time.Duration) (*replay.Output, string) {
	action, err := prober.Next(timeout)
	if err != nil {
		return nil, err.Error()
	}
	out, err := action.Do(ctx, c)
	if err != nil {
		return nil, err.Error()
	}
	checks, err := prober.Checks(s.Target.Healthy)
	if err != nil {
		return nil, err.Error()
	}
	if problems := checks.JudgeOutput(out); len(problems) > 0 {
		return nil, fmt.Sprintf("the probe still fails (%s): %s", problems[0], report.Shorten(out.Text(), 300))
	}
	// A bare command has no checks but its exit code, so its result is held to what was learnt.
	if line := s.healthy.lacking(out); s.Target.command != nil && line != "" {
		return nil, "the result still lacks: " + report.Shorten(line, 80)
	}
	return out, ""
}
