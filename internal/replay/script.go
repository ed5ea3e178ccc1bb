package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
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

	receipts   []service.Receipt
	holds      map[string]time.Time
	longerHold time.Duration // from --hold
	lost       bool          // a service would not come back
	lasting    bool          // a fault's own `for` is set aside
	closeErr   error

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
		var problems []report.Problem
		// Every value of an each is tried, so that one run shows all that fail.
		err := s.forEach(node, func(step *Step, item *conf.Node) error {
			found, err := s.playStep(ctx, step)
			for _, p := range found {
				if item != nil {
					p.Got += "\nfor " + item.Flow()
				}
				problems = append(problems, p)
			}
			return cmp.Or(ctx.Err(), err)
		})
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
	record.Seconds = time.Since(record.Start).Seconds()
	problems, err := failedService(err, step.Pos)
	if s.lost = s.lost || problems != nil; err == nil && problems == nil {
		problems, err = s.judge(ctx, step, out)
	}
	if step.Eventually != nil && len(problems) > 0 && !s.lost {
		out, problems, err = s.retry(ctx, step, record.Start.Add(*step.Eventually), out, problems)
		record.Seconds = time.Since(record.Start).Seconds()
	}
	if out != nil {
		record.Outcome, record.Output = out.Outcome(), out.Text()
		s.show(step, out)
		// A step that failed saves too: its output is shown, so its secrets must be known.
		if unsaved := s.save(step, out); len(problems) == 0 {
			problems = unsaved
		}
	}
	s.steps = append(s.steps, record)
	return problems, err
}

// retry repeats a step's action, if it has one, and its checks until they hold or the time is up.
func (s *script) retry(ctx context.Context, step *Step, deadline time.Time, out *Output, problems []report.Problem) (_ *Output, _ []report.Problem, err error) {
	limit, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	tries := 1
	for pause := 5 * time.Millisecond; len(problems) > 0 && err == nil && sleep(limit, pause); pause = min(2*pause, 100*time.Millisecond) {
		if out != nil {
			again, doErr := step.Do(limit, s.copy)
			if limit.Err() != nil {
				break // the last whole try says more than one that was cut off
			}
			out, err = again, doErr
		}
		if tries++; err == nil {
			problems, err = s.judge(limit, step, out)
		}
	}
	for i := range problems {
		problems[i].Got += fmt.Sprintf(" (still, after %d tries in %s)", tries, conf.FormatDuration(*step.Eventually))
	}
	return out, problems, err
}

func (s *script) do(ctx context.Context, step *Step) (*Output, error) {
	switch step.verb {
	case "inject":
		defer s.hold(linkFaults, step.Hold)
		for i := range step.faults {
			if s.lasting {
				step.faults[i].For = nil
			}
		}
		return nil, s.faults.Add(step.faults, step.profiles...)
	case "kill", "stop", "pause", "resume", "start":
		defer s.hold(step.service, step.Hold)
		return nil, s.act(ctx, step.service, service.Action(step.verb), "")
	case "expect":
		return nil, nil
	case "set":
		for _, name := range slices.Sorted(maps.Keys(step.Set)) {
			source := step.Set[name]
			value, err := source.get(s.vars)
			if err != nil {
				return nil, err
			}
			s.vars.Set(name, value)
			s.copy.Secrets.Learn(name, value.Text)
		}
		return nil, nil
	case "clear":
		s.awaitHold(ctx, linkFaults)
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
	if step.Timeout == 0 && step.Eventually != nil {
		step.Timeout = *step.Eventually
	}
	return step.Do(ctx, s.copy)
}

// show keeps the output that a user would call the case's result: the last
// probe under a fault, or else the last output under one, or else the last of all.
func (s *script) show(step *Step, out *Output) {
	rank := 0
	if s.faulted() {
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
	case checks == nil && out != nil && (out.TimedOut || !out.Succeeded() && !step.Probe && !s.faulted()):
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
	unmet, err := s.judgeAny(ctx, *step, out)
	return append(f, unmet...), err
}

// judgeAny returns nothing if one of the step's choices holds, and otherwise what is wrong with each.
func (s *script) judgeAny(ctx context.Context, step Step, out *Output) (unmet []report.Problem, err error) {
	for _, choice := range step.Expect.Any {
		step.Expect = &choice
		problems, err := s.judge(ctx, &step, out)
		if len(problems) == 0 || err != nil {
			return nil, err
		}
		if problems[0].Wanted = "or " + problems[0].Wanted; unmet == nil {
			problems[0].Wanted = "either" + strings.TrimPrefix(problems[0].Wanted, "or")
		}
		unmet = append(unmet, problems...)
	}
	return unmet, nil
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
	result.Receipts = s.receipts
	s.window.Settle(ctx)
	crossed, err := s.crossed()
	if err != nil {
		_ = s.faults.Close()
		return err
	}
	// Reading first keeps what the clearing itself does out of the evidence.
	wire, err := s.window.Wire()
	if closeErr := errors.Join(s.closeErr, s.faults.Close()); err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	crossed = append(crossed, usedWhenHealthy...)
	result.Steps, result.Faults = append(result.Steps, s.steps...), s.faults.Report(crossed)
	s.window.Record(wire, result)
	if ctx.Err() == nil {
		// These come first, since they explain whatever else went wrong.
		others := result.Problems
		result.Problems = nil
		result.Add(append(s.faults.Judge(wire.Unparsed, crossed), others...)...)
	}
	return nil
}
