// Package script plays the steps of a file.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Script plays steps as part of a run.
type Script struct {
	*Site
	Healthy    *probe.Output // what the probe shows with no fault, if that is known
	Limit      time.Duration // if set, no step may take longer
	LongerHold time.Duration // from --hold
	// Narrow, if set, may take checks out of each step before it is played.
	Narrow  func(*checks.Checks)
	Lasting bool // a fault's own `for` is set aside

	Shown     *probe.Output // the output that stands for the case
	shownRank int

	run   *experiment.Run
	judge checks.Judge
}

// New returns a script that has played nothing yet.
func New(site *Site, run *experiment.Run) *Script {
	return &Script{Site: site, run: run, judge: checks.Judge{Run: run}}
}

// NewLab returns a lab that sets its instances up by their topology's steps.
func NewLab(supervisor *service.Supervisor, seed uint64) *experiment.Lab {
	return &experiment.Lab{Supervisor: supervisor, Seed: seed, SetUp: setUp}
}

func setUp(ctx context.Context, instance *topology.Instance) error {
	if instance.Topology.Setup == nil || instance.IsSetUp() {
		return nil
	}
	var result report.Case
	run, err := experiment.NewRun(ctx, instance, &result)
	if err != nil {
		return err
	}
	s := New(NewSite(instance, "setup", nil), run)
	result.Add(s.Play(ctx, instance.Topology.Setup.Each())...)
	if len(result.Problems) == 0 {
		instance.Saved, instance.LastUsed = s.Vars.Saved, time.Now()
		return nil
	}
	err = run.Record(ctx)
	result.Clean()
	return errors.Join(fmt.Errorf("the setup failed:\n%s", result.Explain()), err)
}

// Play runs steps until one does not hold, since later ones would build on it.
func (s *Script) Play(ctx context.Context, steps []*conf.Node) []report.Problem {
	for i, node := range steps {
		if problems := s.PlayOne(ctx, node, i == len(steps)-1); len(problems) > 0 {
			return problems
		}
	}
	return nil
}

// PlayOne runs a step, which may be the last of its case.
func (s *Script) PlayOne(ctx context.Context, node *conf.Node, last bool) []report.Problem {
	problems, err := s.playEach(ctx, node, last)
	if ctx.Err() != nil {
		return []report.Problem{report.InvalidAt(node.Pos, "the run was interrupted")}
	} else if err != nil {
		return []report.Problem{report.InvalidBecause(err, node.Pos)}
	}
	return problems
}

// playEach tries every value of an each, so that one run shows all that fail.
func (s *Script) playEach(ctx context.Context, node *conf.Node, last bool) (problems []report.Problem, err error) {
	add := func(found []report.Problem, item *conf.Node) {
		for _, p := range found {
			if item != nil {
				p.Got += "\nfor " + item.Flow()
			}
			problems = append(problems, p)
		}
	}
	var laterChecks []func() error
	var lateCalls *checks.Checks
	err = s.forEach(node, func(step *Step, item *conf.Node) error {
		if s.Narrow != nil && step.Expect != nil {
			s.Narrow(step.Expect)
		}
		if item != nil && step.HasOutput() {
			s.judge.Recent = s.run.Window.LogMarks()
			defer func() { s.judge.Recent = nil }()
		}
		out, found, err := s.playStep(ctx, step)
		add(found, item)
		mayCallLate := step.HasOutput() && s.Instance.HasServices() && step.Expect.LimitsCalls(last)
		// The limits of an each were for the calls so far, so only its last is looked at again.
		lateCalls = nil
		if mayCallLate {
			lateCalls = step.Expect
		}
		if step.Expect.LacksInLogs() {
			laterChecks = append(laterChecks, func() error {
				found, err := s.judge.CheckLogsAgain(ctx, step.Expect, out)
				add(found, item)
				return err
			})
		}
		return cmp.Or(ctx.Err(), err)
	})
	if lateCalls != nil {
		laterChecks = append(laterChecks, func() error {
			found, err := s.judge.CheckCallsAgain(ctx, lateCalls)
			add(found, nil)
			return err
		})
	}
	if err == nil && problems == nil && laterChecks != nil {
		wait.Sleep(ctx, evidence.LateWork)
		for _, check := range laterChecks {
			err = cmp.Or(err, check())
		}
	}
	return problems, err
}

func (s *Script) playStep(ctx context.Context, step *Step) (*probe.Output, []report.Problem, error) {
	record := report.Step{Step: step.String(), Start: time.Now()}
	out, err := s.do(ctx, step)
	record.Seconds = time.Since(record.Start).Seconds()
	problems, err := failedService(err, step.Pos)
	s.run.Lost = s.run.Lost || problems != nil
	if err == nil && problems == nil {
		problems, err = s.check(ctx, step, out)
	}
	if step.Eventually != nil && len(problems) > 0 && !s.run.Lost {
		out, problems, err = s.retry(ctx, step, record.Start.Add(*step.Eventually), out, problems)
		record.Seconds = time.Since(record.Start).Seconds()
	}
	if out != nil {
		record.Outcome = out.Outcome()
		s.show(step, out)
		// A step that failed saves too: its output is shown, so its secrets must be known.
		if unsaved := s.save(step, out); len(problems) == 0 {
			problems = unsaved
		}
		record.Output = report.KeptOutput(out.Text())

	}
	s.run.Steps = append(s.run.Steps, record)
	return out, problems, err
}

// retry repeats a step's action, if it has one, and its checks until they hold or the time is up.
func (s *Script) retry(ctx context.Context, step *Step, deadline time.Time, out *probe.Output, problems []report.Problem) (_ *probe.Output, _ []report.Problem, err error) {
	limit, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	tries := 1
	for pause := 5 * time.Millisecond; len(problems) > 0 && err == nil && wait.Sleep(limit, pause); pause = min(2*pause, 100*time.Millisecond) {
		if out != nil {
			again, doErr := step.Do(limit, s.Instance)
			if limit.Err() != nil {
				break // the last whole try says more than one that was cut off
			}
			out, err = again, doErr
		}
		tries++
		if err != nil {
			break
		}
		found, judgeErr := s.check(limit, step, out)
		if judgeErr != nil && limit.Err() != nil {
			break
		}
		problems, err = found, judgeErr
	}
	for i := range problems {
		problems[i].Got += fmt.Sprintf(" (still, after %d tries in %s)", tries, conf.FormatDuration(*step.Eventually))
	}
	return out, problems, err
}

func (s *Script) do(ctx context.Context, step *Step) (*probe.Output, error) {
	switch step.verb {
	case "inject":
		defer s.hold(experiment.LinkFaults, step.Hold)
		for i := range step.faults {
			if s.Lasting {
				step.faults[i].For = nil
			}
		}
		return nil, s.run.Faults.Add(ctx, step.faults, step.profiles...)
	case "kill", "stop", "pause", "resume", "start":
		defer s.hold(step.service, step.Hold)
		return nil, s.run.Act(ctx, step.service, service.Action(step.verb), "")
	case "expect":
		return nil, nil
	case "set":
		for _, name := range slices.Sorted(maps.Keys(step.Set)) {
			source := step.Set[name]
			value, err := source.get(s.Vars)
			if err != nil {
				return nil, err
			}
			s.Vars.Set(name, value)
			secret.Learn(name, value.Text)
		}
		return nil, nil
	case "clear":
		return nil, s.run.Clear(ctx, step.Clear)
	case "wait":
		wait.Sleep(ctx, *step.Wait)
		return nil, nil
	}

	if step.Timeout == 0 && step.Expect != nil && step.Expect.Within != nil {
		step.Timeout = 2**step.Expect.Within + time.Second // long enough to tell how late it was
	}
	if step.Timeout == 0 && step.Eventually != nil {
		step.Timeout = *step.Eventually
	}
	if s.Limit != 0 {
		step.Timeout = min(cmp.Or(step.Timeout, probe.DefaultTimeout), s.Limit)
	}
	if step.Probe {
		s.Instance.Rewind()
	}
	return step.Do(ctx, s.Instance)
}

// show keeps the output that a user would call the case's result: the last
// probe under a fault, or else the last output under one, or else the last of all.
func (s *Script) show(step *Step, out *probe.Output) {
	rank := 0
	if s.run.Faulted() {
		rank = 1
		if step.Probe {
			rank = 2
		}
		s.run.Felt = s.run.Felt || s.run.Faults.Refusing() != nil && (!out.Succeeded() || step.Probe && s.Healthy != nil && probe.Look(out, s.Vars) != probe.Look(s.Healthy, s.Vars))

	}
	if rank >= s.shownRank {
		s.Shown, s.shownRank = out, rank
	}
}

func (s *Script) save(step *Step, out *probe.Output) (f []report.Problem) {
	for _, name := range slices.Sorted(maps.Keys(step.Save)) {
		source := step.Save[name]
		value, err := source.From(out)
		if err != nil {
			f = append(f, report.FailedAt(step.Pos, conf.Encode(source).Flow()+" to save as "+name, err.Error()))
			continue
		}
		s.Vars.Saved[name] = value
		secret.Learn(name, value.AsText())
	}
	return f
}

// failedService tells the faults of the service itself from those of the file.
func failedService(err error, at conf.Pos) (problems []report.Problem, other error) {
	if errors.Is(err, service.ErrNotBack) || errors.Is(err, service.ErrDied) {
		return []report.Problem{{Got: err.Error(), File: at.File, Line: at.Line}}, nil
	}
	return nil, err
}

func (s *Script) hold(what string, declared *time.Duration) {
	if declared != nil {
		s.run.Hold(what, max(*declared, s.LongerHold))
	}
}

func (s *Script) check(ctx context.Context, step *Step, out *probe.Output) ([]report.Problem, error) {
	switch {
	case step.Expect != nil:
		return s.judge.Check(ctx, step.Expect, out)
	case out != nil && (out.TimedOut || !out.Succeeded() && !step.Probe && !s.run.Faulted()):
		return []report.Problem{report.FailedAt(step.Pos, "a step with no expect to succeed", "got "+out.Outcome())}, nil
	}
	return nil, nil
}
