package replay

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// A service may write a log line just after its reply. A line that is wanted is
// awaited for lateLog, and one that is not wanted is given strayLog to turn up.
const (
	lateLog  = 500 * time.Millisecond
	strayLog = 50 * time.Millisecond
)

// script runs steps on a site, and keeps what they showed.
type script struct {
	*site
	window *Window
	faults *Injection
	steps  []report.Step
	called []string // the URLs of its own requests

	shown     *Output // the output that stands for the case
	shownRank int
}

func newScript(s *site) (*script, error) {
	window, err := OpenWindow(s.copy)
	return &script{site: s, window: window, faults: NewInjection(s.copy.Network)}, err
}

// play runs steps until one does not hold, since later ones would build on it.
func (s *script) play(ctx context.Context, steps []*conf.Node) []report.Problem {
	for _, node := range steps {
		step, err := s.decodeStep(node)
		var problems []report.Problem
		if err == nil {
			problems, err = s.playStep(ctx, step)
		}
		if ctx.Err() != nil {
			return []report.Problem{invalid(node.Pos, "the run was interrupted")}
		} else if err != nil {
			return []report.Problem{invalidBecause(err, node.Pos)}
		}
		if len(problems) > 0 {
			return problems
		}
	}
	return nil
}

func (s *script) playStep(ctx context.Context, step *Step) ([]report.Problem, error) {
	record := report.Step{Step: step.String(), Start: time.Now()}
	out, err := s.do(ctx, step)
	if record.Seconds = time.Since(record.Start).Seconds(); out != nil {
		record.Outcome, record.Output = out.Outcome(), out.Text()
		s.show(step, out)
	}
	if s.steps = append(s.steps, record); err != nil {
		return nil, err
	}
	problems, err := s.judge(ctx, step, out)
	// A step that failed saves too: its output is shown, so its secrets must be known.
	unsaved := s.save(step, out)
	if len(problems) > 0 || err != nil {
		return problems, err
	}
	return unsaved, nil
}

func (s *script) do(ctx context.Context, step *Step) (*Output, error) {
	switch step.verb {
	case "inject":
		return nil, s.faults.Add(step.faults, step.profiles...)
	case "clear":
		s.window.Settle(ctx)
		return nil, s.faults.clear(step.Clear)
	case "wait":
		sleep(ctx, *step.Wait)
		return nil, nil
	}
	if step.HTTP != nil {
		s.called = append(s.called, step.HTTP.URL)
	}
	if step.Timeout == 0 && step.Expect != nil && step.Expect.Within != nil {
		step.Timeout = 2**step.Expect.Within + time.Second // long enough to tell how late it was
	}
	return step.Do(ctx, s.copy)
}

// show keeps the output that a user would call the case's result: the last
// probe under a fault, or else the last output under one, or else the last of all.
func (s *script) show(step *Step, out *Output) {
	rank := 0
	if s.faults.active() {
		if rank = 1; step.Probe {
			rank = 2
		}
	}
	if rank >= s.shownRank {
		s.shown, s.shownRank = out, rank
	}
}

func (s *script) judge(ctx context.Context, step *Step, out *Output) ([]report.Problem, error) {
	checks := step.Expect
	var f findings
	switch {
	case checks == nil && out != nil && (out.TimedOut || !out.Succeeded() && !step.Probe && !s.faults.active()):
		f.add(step.Pos, "a step with no expect to succeed", "got "+out.Outcome())
		return f, nil
	case checks == nil:
		return nil, nil
	case out != nil:
		f = checks.JudgeOutput(out)
	}
	if checks.Logs != nil {
		f = append(f, s.judgeLogs(ctx, checks, len(f) == 0)...)
	}
	if checks.Calls != nil {
		wire, err := s.window.Wire()
		if err != nil {
			return nil, err
		}
		wire.Refusing = s.faults.refusing()
		f = append(f, checks.judgeCalls(wire)...)
	}
	return f, nil
}

func (s *script) judgeLogs(ctx context.Context, checks *Checks, patient bool) (problems []report.Problem) {
	if !patient {
		return checks.judgeLogs(s.window.Logs())
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(checks.Logs)), func(t TextChecks) bool { return t.Lacks != nil }) {
		sleep(ctx, strayLog)
	}
	ctx, cancel := context.WithTimeout(ctx, lateLog)
	defer cancel()
	until(ctx, func() bool {
		problems = checks.judgeLogs(s.window.Logs())
		return len(problems) == 0
	})
	return problems
}

func (s *script) save(step *Step, out *Output) []report.Problem {
	var f findings
	for _, name := range slices.Sorted(maps.Keys(step.Save)) {
		source := step.Save[name]
		value, err := source.from(out)
		if err != nil {
			f.add(step.Pos, conf.Encode(source).Flow()+" to save as "+name, err.Error())
			continue
		}
		s.vars.Saved[name] = value
		s.copy.Secrets.Learn(name, value.AsText())
	}
	return f
}

// crossed names the links that the steps used, or called while they were down.
func (s *script) crossed() ([]string, error) {
	names, err := s.window.Crossed()
	for name, l := range s.window.links {
		if slices.ContainsFunc(s.called, func(url string) bool {
			return strings.Contains(url+"/", l.Listen+"/") || strings.Contains(url, l.Listen+"?")
		}) {
			names = append(names, name)
		}
	}
	return names, err
}

// record ends the script's faults, and puts its evidence into result.
func (s *script) record(ctx context.Context, result *report.Case, usedWhenHealthy []string) error {
	s.window.Settle(ctx)
	crossed, err := s.crossed()
	if err != nil {
		_ = s.faults.Close()
		return err
	}
	// Reading first keeps what the clearing itself does out of the evidence.
	wire, err := s.window.Wire()
	if closeErr := s.faults.Close(); err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	crossed = append(crossed, usedWhenHealthy...)
	result.Steps, result.Faults = append(result.Steps, s.steps...), s.faults.Report(crossed)
	s.window.Record(wire, result)
	if ctx.Err() == nil {
		// These come first, since they explain whatever else went wrong.
		others := result.Problems
		result.Problems = nil
		result.Add(append(s.faults.Judge(wire, crossed), others...)...)
	}
	return nil
}
