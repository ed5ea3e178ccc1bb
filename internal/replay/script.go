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
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

const (
	// lateWork is how long after a reply a service's log lines and calls still belong to that request.
	lateWork = 500 * time.Millisecond
	// lateEffect is how long a check waits for the requests that are still open, if its verdict depends on them.
	lateEffect = 10 * time.Second
)

// script runs steps on a site, and keeps what they showed.
type script struct {
	*site
	window   *Window
	faults   *Injection
	itemLogs LogMarks // where the logs stood when this value of an each began
	steps    []report.Step
	healthy  *Output   // of the probe, if there is one
	felt     bool      // a step showed trouble while something was broken
	deadline time.Time // if set, no step may take longer

	receipts   []service.Receipt
	holds      map[string]time.Time
	longerHold time.Duration // from --hold
	lost       bool          // a service would not come back
	lasting    bool          // a fault's own `for` is set aside
	closeErr   error

	shown     *Output // the output that stands for the case
	shownRank int
}

func newScript(ctx context.Context, s *site) (*script, error) {
	window, err := OpenWindow(ctx, s.copy)
	return &script{site: s, window: window, faults: NewInjection(s.copy.Network)}, err
}

// play runs steps until one does not hold, since later ones would build on it.
func (s *script) play(ctx context.Context, steps []*conf.Node) []report.Problem {
	for i, node := range steps {
		problems, err := s.playEach(ctx, node, i == len(steps)-1)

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

// playEach tries every value of an each, so that one run shows all that fail.
func (s *script) playEach(ctx context.Context, node *conf.Node, last bool) (problems []report.Problem, err error) {
	add := func(found []report.Problem, item *conf.Node) {
		for _, p := range found {
			if item != nil {
				p.Got += "\nfor " + item.Flow()
			}
			problems = append(problems, p)
		}
	}
	var laterChecks []func() error
	var lateCalls *Checks
	err = s.forEach(node, func(step *Step, item *conf.Node) error {
		if item != nil && step.hasOutput() {
			s.itemLogs = s.window.LogMarks()
			defer func() { s.itemLogs = nil }()
		}
		out, found, err := s.playStep(ctx, step)
		add(found, item)
		mayCallLate := step.hasOutput() && s.copy.HasServices() && step.Expect.limitsCalls(last)
		// The limits of an each were for the calls so far, so only its last is looked at again.
		lateCalls = nil
		if mayCallLate {
			lateCalls = step.Expect
		}
		if step.Expect.lacksInLogs() {
			laterChecks = append(laterChecks, func() error {
				found, err := s.judgeLateLogs(ctx, step, out)
				add(found, item)
				return err
			})
		}
		return cmp.Or(ctx.Err(), err)
	})
	if lateCalls != nil {
		laterChecks = append(laterChecks, func() error {
			found, err := s.judgeCalls(ctx, lateCalls, true)
			add(found, nil)
			return err
		})
	}
	if err == nil && problems == nil && laterChecks != nil {
		sleep(ctx, lateWork)
		for _, check := range laterChecks {
			err = cmp.Or(err, check())
		}
	}
	return problems, err
}

// judgeLateLogs looks again for the lines that a step which has held must lack.
func (s *script) judgeLateLogs(ctx context.Context, step *Step, out *Output) ([]report.Problem, error) {
	problems := step.Expect.judgeLogs(s.window.Logs(), nil)
	if !slices.ContainsFunc(step.Expect.Any, func(choice Checks) bool { return choice.lacksInLogs() }) {
		return problems, nil
	}
	unmet, err := s.judgeAny(ctx, *step, out)
	return append(problems, unmet...), err
}

func (s *script) playStep(ctx context.Context, step *Step) (*Output, []report.Problem, error) {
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
		record.Outcome = out.Outcome()
		s.show(step, out)
		// A step that failed saves too: its output is shown, so its secrets must be known.
		if unsaved := s.save(step, out); len(problems) == 0 {
			problems = unsaved
		}
		record.Output = report.KeptOutput(out.Text())

	}
	s.steps = append(s.steps, record)
	return out, problems, err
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
		tries++
		if err != nil {
			break
		}
		found, judgeErr := s.judge(limit, step, out)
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

func (s *script) do(ctx context.Context, step *Step) (*Output, error) {
	switch step.verb {
	case "inject":
		defer s.hold(linkFaults, step.Hold)
		for i := range step.faults {
			if s.lasting {
				step.faults[i].For = nil
			}
		}
		return nil, s.faults.Add(ctx, step.faults, step.profiles...)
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
			secret.Learn(name, value.Text)
		}
		return nil, nil
	case "clear":
		s.awaitHold(ctx, linkFaults)
		s.window.Settle(ctx)
		return nil, s.faults.clear(ctx, step.Clear)
	case "wait":
		sleep(ctx, *step.Wait)
		return nil, nil
	}

	if step.Timeout == 0 && step.Expect != nil && step.Expect.Within != nil {
		step.Timeout = 2**step.Expect.Within + time.Second // long enough to tell how late it was
	}
	if step.Timeout == 0 && step.Eventually != nil {
		step.Timeout = *step.Eventually
	}
	if !s.deadline.IsZero() {
		step.Timeout = min(cmp.Or(step.Timeout, defaultTimeout), max(time.Until(s.deadline).Round(time.Millisecond), time.Millisecond))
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
		s.felt = s.felt || s.faults.refusing() != nil && (!out.Succeeded() || step.Probe && s.healthy != nil && Look(out, s.vars) != Look(s.healthy, s.vars))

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
		problems, err := s.judgeCalls(ctx, checks, len(f) == 0)
		if err != nil {
			return nil, err
		}
		f = append(f, problems...)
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
		return checks.judgeLogs(s.window.Logs(), s.window.LogsSince(s.itemLogs))
	}

	ctx, cancel := context.WithTimeout(ctx, lateWork)
	defer cancel()
	until(ctx, func() bool {
		problems = checks.judgeLogs(s.window.Logs(), s.window.LogsSince(s.itemLogs))
		return len(problems) == 0
	})
	return problems
}

// judgeCalls waits for the requests that are still open, if all else holds and they could change the verdict.
func (s *script) judgeCalls(ctx context.Context, checks *Checks, patient bool) (_ []report.Problem, err error) {
	var verdict callVerdict
	Until(ctx, lateEffect, func() bool {
		var wire *Wire
		if wire, err = s.window.update(ctx); err != nil {
			return true
		}
		wire.Refusing = s.faults.refusing()
		verdict = checks.judgeCalls(wire, s.window.calls)
		return !patient || !verdict.pending || len(verdict.failed) > 0
	})
	if !patient && verdict.pending {
		verdict.unknown = nil // the step has failed whatever comes of them
	}
	return verdict.problems(), err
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
		secret.Learn(name, value.AsText())
	}
	return f
}

// record ends the script's faults, and puts its evidence into result.
func (s *script) record(ctx context.Context, result *report.Case) error {
	result.Receipts = s.receipts
	s.window.Settle(ctx)

	// Reading first keeps what the clearing itself does out of the evidence.
	wire, err := s.window.Wire(context.WithoutCancel(ctx))
	if closeErr := errors.Join(s.closeErr, s.faults.Close(ctx)); err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}

	result.Steps, result.Faults = append(result.Steps, s.steps...), s.faults.Report(s.felt)
	s.window.Record(wire, result)
	if ctx.Err() == nil {
		// These come first, since they explain whatever else went wrong.
		others := result.Problems
		result.Problems = nil
		result.Add(append(s.faults.Judge(wire.Unparsed, s.felt), others...)...)
	}
	return nil
}
