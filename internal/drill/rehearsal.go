package drill

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// rehearsal is a case taken apart for a drill, which holds its fault for as long as it likes.
// Probes may be judged side by side, with each other and with its steps.
type rehearsal struct {
	prelude, breaking []*conf.Node
	expectNode        *conf.Node
	of                *replayfile.Case

	// unchecked names the checks that a drill leaves out.
	unchecked  []string
	playsWhole bool

	probes          *script.Site
	script          *script.Script
	judge           checks.Judge
	healthy, expect *checks.Checks
}

// rehearse returns the steps up to the first probe that has an expect and follows a fault.
func rehearse(c *replayfile.Case) (*rehearsal, error) {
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
	r := &rehearsal{prelude: c.Steps[:first], breaking: c.Steps[first : first+probe], expectNode: c.Steps[first+probe].Get("expect"), of: c}
	if c.Topology.Borrowed() && len(c.Topology.Variants) > 0 {
		return nil, c.Pos.Errorf("case %s runs on a variant, and --server cannot boot variants", c.Name)
	}
	at, err := script.PreviewSite(c.Topology, c.Replay.Probe)
	if err != nil {
		return nil, err
	}
	steps, err := at.Preview(c.Steps[:first+probe])
	for _, step := range steps {
		if c.Topology.Borrowed() {
			err = cmp.Or(err, step.NeedsOwnInstance())
		}
	}
	if err := cmp.Or(err, r.decodeChecks(at)); err != nil {
		return nil, err
	}
	// On a server, the logs cannot be read and the calls are not the drill's alone.
	hasMore := first+probe < len(c.Steps)-1
	r.playsWhole = hasMore || r.unchecked != nil && !c.Topology.Borrowed()
	if r.playsWhole && c.Topology.Borrowed() && c.NeedsOwnInstance != nil {
		return nil, c.NeedsOwnInstance
	} else if r.playsWhole {
		r.unchecked = nil
	}
	return r, nil
}

func (r *rehearsal) decodeChecks(at *script.Site) (err error) {
	r.healthy, err = r.checksFor(at, r.of.Replay.Healthy, true)
	if err == nil {
		r.expect, err = r.checksFor(at, r.expectNode, r.of.Topology.Borrowed())
	}
	return err
}

func (r *rehearsal) checksFor(at *script.Site, node *conf.Node, withoutLogs bool) (*checks.Checks, error) {
	decoded, err := at.Checks(node)
	if err != nil {
		return nil, err
	}
	removed, anyLeft := decoded.Narrow(withoutLogs)
	if !anyLeft {
		return nil, node.Pos.Errorf("a drill cannot tell which probe a call or a log line belongs to; check what the probe shows too")
	}
	r.unchecked = append(r.unchecked, removed...)
	return decoded, nil
}

// prepare plays the steps that come before the fault, and reports whether they held.
func (r *rehearsal) prepare(ctx context.Context, run *experiment.Run) (bool, error) {
	name := r.of.FullName()
	r.script, r.judge.Run = script.New(script.NewSite(run.Instance, name, r.of.Replay.Probe), run), run
	if problems := r.script.Play(ctx, r.prelude); problems != nil {
		run.Result.Add(report.InvalidAt(r.of.Pos, "the steps before the fault did not hold"))
		run.Result.Add(problems...)
		return false, nil
	}
	r.script.Lasting = true // the drill says how long the fault lasts
	r.probes = script.NewSite(run.Instance, name+"/probes", r.of.Replay.Probe)
	r.probes.Vars.Saved = maps.Clone(r.script.Vars.Saved)
	return true, r.decodeChecks(r.probes)
}

func (r *rehearsal) nextProbe() (probe.Action, error) {
	r.probes.Vars.Tokens = nil
	return r.probes.Probe()
}

// unmet returns what does not hold of expect, with the logs since the fault began.
func (r *rehearsal) unmet(ctx context.Context, out *probe.Output) []report.Problem {
	if r.expect.LacksInLogs() {
		wait.Sleep(ctx, evidence.LateWork)
	}
	problems, _ := r.judge.Check(ctx, r.expect, out) // only calls could fail to be read
	return problems
}

// playWhole plays the case once as a run does, since the drill has left out some of its steps or checks.
func (r *rehearsal) playWhole(ctx context.Context, w *experiment.Worker, result *report.Case) {
	whole := replay.PlayOnce(ctx, w, r.of)
	result.Seconds += whole.Seconds
	if whole.Verdict == report.Pass {
		return
	}
	for _, p := range whole.Problems {
		p.Got += "\nwhen the whole case was played once, after the drill"
		result.Add(p)
	}
	result.Faults, result.Steps, result.Logs = append(result.Faults, whole.Faults...), append(result.Steps, whole.Steps...), whole.Logs
	result.Wire, result.WireOmitted = whole.Wire, whole.WireOmitted
	w.Discard()
}
