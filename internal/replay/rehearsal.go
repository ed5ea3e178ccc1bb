package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Rehearsal is a case taken apart for a drill, which holds its fault for as long as it likes.
// Healthy and Expected may be called side by side, with each other and with the rest.
type Rehearsal struct {
	prelude, breaking []*conf.Node
	expectNode        *conf.Node
	of                *Case

	// Unchecked names the checks that a drill leaves out.
	Unchecked  []string
	playsWhole bool

	probes          *site
	script          *script
	healthy, expect *Checks
}

// Rehearsal returns the steps up to the first probe that has an expect and follows a fault.
func (c *Case) Rehearsal() (*Rehearsal, error) {
	has := func(keys ...string) func(*conf.Node) bool {
		return func(step *conf.Node) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return step.Get(key) != nil })
		}
	}
	first := slices.IndexFunc(c.Steps, has("inject", "kill", "stop", "pause"))
	if first < 0 {
		return nil, c.Pos.Errorf("case %s has no fault to hold", c.Name)
	}
	probe := slices.IndexFunc(c.Steps[first:], func(step *conf.Node) bool { return has("probe")(step) && has("expect")(step) })
	if probe < 0 || slices.ContainsFunc(c.Steps[first:first+probe], has("clear", "start", "resume")) {
		return nil, c.Pos.Errorf("case %s does not say what the probe shows under its fault, so a drill has nothing to detect", c.Name)
	}
	r := &Rehearsal{prelude: c.Steps[:first], breaking: c.Steps[first : first+probe], expectNode: c.Steps[first+probe].Get("expect"), of: c}
	if c.Topology.Borrowed() && len(c.Topology.Variants) > 0 {
		return nil, c.Pos.Errorf("case %s runs on a variant, and --server cannot boot variants", c.Name)
	}
	at, err := previewSite(c.Topology, c.Replay.Probe)
	if err != nil {
		return nil, err
	}
	steps, err := preview(at, c.Steps[:first+probe])
	for _, step := range steps {
		if c.Topology.Borrowed() {
			err = cmp.Or(err, step.needsOwnCopy())
		}
	}
	if err := cmp.Or(err, r.decodeChecks(at)); err != nil {
		return nil, err
	}
	// On a server, the logs cannot be read and the calls are not the drill's alone.
	hasMore := first+probe < len(c.Steps)-1
	r.playsWhole = hasMore || r.Unchecked != nil && !c.Topology.Borrowed()
	if r.playsWhole && c.Topology.Borrowed() && c.needsOwnCopy != nil {
		return nil, c.needsOwnCopy
	} else if r.playsWhole {
		r.Unchecked = nil
	}
	return r, nil
}

func (r *Rehearsal) decodeChecks(at *site) (err error) {
	if r.healthy, err = r.checksFor(at, r.of.Replay.Healthy, true); err == nil {
		r.expect, err = r.checksFor(at, r.expectNode, r.of.Topology.Borrowed())
	}
	return err
}

func (r *Rehearsal) checksFor(at *site, node *conf.Node, withoutLogs bool) (*Checks, error) {
	checks := new(Checks)
	if err := at.vars.Decoder().Decode(node, checks); err != nil {
		return nil, err
	}
	if !r.narrow(checks, withoutLogs) {
		return nil, node.Pos.Errorf("a drill cannot tell which probe a call or a log line belongs to; check what the probe shows too")
	}
	return checks, nil
}

// narrow takes out the checks that cannot be laid to one of many probes, and reports whether any are left.
func (r *Rehearsal) narrow(c *Checks, withoutLogs bool) bool {
	leave := func(key string) {
		if !slices.Contains(r.Unchecked, key) {
			r.Unchecked = append(r.Unchecked, key)
		}
	}
	if c.Calls != nil {
		c.Calls = nil
		leave("calls")
	}
	if c.Logs != nil && withoutLogs {
		c.Logs = nil
		leave("logs")
	}
	var choices []Checks
	for _, choice := range c.Any {
		if r.narrow(&choice, withoutLogs) {
			choices = append(choices, choice)
		}
	}
	c.Any = choices
	return c.needsOutput() || c.Logs != nil || c.Any != nil
}

// Prepare plays the steps that come before the fault.
func (r *Rehearsal) Prepare(ctx context.Context, c *topology.Instance, result *report.Case) (err error) {
	name := r.of.fullName()
	if r.script, err = newScript(ctx, &site{copy: c, vars: c.Vars(name), probe: r.of.Replay.Probe}); err != nil {
		return err
	}
	if problems := r.script.play(ctx, r.prelude); problems != nil {
		result.Add(append([]report.Problem{invalid(r.of.Pos, "the steps before the fault did not hold")}, problems...)...)
		return r.script.record(ctx, result)
	}
	r.probes = &site{copy: c, vars: c.Vars(name + "/probes"), probe: r.of.Replay.Probe}
	r.probes.vars.Saved = maps.Clone(r.script.vars.Saved)
	return r.decodeChecks(r.probes)
}

// Probe returns the probe with fresh values put in.
func (r *Rehearsal) Probe() (Action, error) {
	r.probes.vars.Tokens = nil
	return r.probes.decodeProbe()
}

// Healthy returns what does not hold of healthy.
func (r *Rehearsal) Healthy(out *Output) []report.Problem { return r.healthy.judgeShown(out) }

// Shown returns what does not hold of expect, apart from logs.
func (r *Rehearsal) Shown(out *Output) []report.Problem { return r.expect.judgeShown(out) }

func (c *Checks) judgeShown(out *Output) []report.Problem {
	problems := c.JudgeOutput(out)
	if c.Any != nil && !slices.ContainsFunc(c.Any, func(choice Checks) bool { return len(choice.judgeShown(out)) == 0 }) {
		problems = append(problems, c.Any[0].judgeShown(out)...)
	}
	return problems
}

// Expected returns what does not hold of expect, with the logs since Watch.
func (r *Rehearsal) Expected(ctx context.Context, out *Output) []report.Problem {
	if r.expect.lacksInLogs() {
		sleep(ctx, lateWork)
	}
	problems, _ := r.script.judge(ctx, &Step{Expect: r.expect}, out) // only calls could fail to be read
	return problems
}

// Watch starts the evidence afresh. It comes just before Break.
func (r *Rehearsal) Watch(ctx context.Context) (err error) {
	r.script.window, err = OpenWindow(ctx, r.script.copy)
	return err
}

// Break plays the steps that bring the fault about. The drill says how long it lasts.
func (r *Rehearsal) Break(ctx context.Context) []report.Problem {
	r.script.lasting = true
	return r.script.play(ctx, r.breaking)
}

// Mend ends the faults, and starts what was stopped.
func (r *Rehearsal) Mend(ctx context.Context, result *report.Case) {
	s := r.script
	s.holds, s.closeErr = nil, errors.Join(s.closeErr, s.faults.Close(ctx))
	s.putBack(ctx, result)
}

// Refusing names the links whose calls the kernel answered, unseen.
func (r *Rehearsal) Refusing() []string { return r.script.faults.refusing() }

// Record puts the evidence into result. felt is whether any probe failed.
func (r *Rehearsal) Record(ctx context.Context, result *report.Case, felt bool) error {
	r.script.felt = felt
	return r.script.record(ctx, result)
}

// PlayWhole plays the case once as a run does, if the drill has left out any of its steps or checks.
func (r *Rehearsal) PlayWhole(ctx context.Context, b *Bench, result *report.Case) {
	if !r.playsWhole {
		return
	}
	whole := trial{Case: r.of, on: r.of.Topology, result: report.Case{Verdict: report.Pass}}
	whole.run(ctx, b, 0)
	if whole.result.Verdict == report.Pass {
		return
	}
	for _, p := range whole.result.Problems {
		p.Got += "\nwhen the whole case was played once, after the drill"
		result.Add(p)
	}
	result.Faults, result.Steps, result.Logs = append(result.Faults, whole.result.Faults...), append(result.Steps, whole.result.Steps...), whole.result.Logs
	result.Wire, result.WireOmitted = whole.result.Wire, whole.result.WireOmitted
}
