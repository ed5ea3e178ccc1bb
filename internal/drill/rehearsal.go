package drill

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// rehearsal is a case taken apart for a drill, which holds its faults for as long as it likes.
// Probes may be judged side by side, with each other and with its steps.
type rehearsal struct {
	of      *replayfile.Case
	prelude []*conf.Node // the steps before the first fault
	steps   []step
	// counts says that a fault picks only some requests, so a probe may get what a step was meant to.
	counts bool

	// unchecked names the checks that the drill has left out.
	unchecked []string
	// stepsUnchecked says that those include some of a step other than a probe.
	stepsUnchecked bool

	probes  *script.Site
	script  *script.Script
	judge   checks.Judge
	healthy *checks.Checks
}

// step is what a drill has to know of one before it is played.
type step struct {
	*conf.Node
	name          string
	breaks, mends bool
	hold          time.Duration
	eventually    time.Duration
	// watchesProbes marks a probe with an expect. The drill's own probes take its place.
	watchesProbes bool
}

func has(node *conf.Node, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return node.Get(key) != nil })
}

func breaks(node *conf.Node) bool { return has(node, "inject", "kill", "stop", "pause") }

func hasFault(c *replayfile.Case) bool { return slices.ContainsFunc(c.Steps, breaks) }

func rehearse(c *replayfile.Case) (*rehearsal, error) {
	if !hasFault(c) && slices.ContainsFunc(c.Replay.Cases, hasFault) {
		return nil, c.Pos.Errorf("case %s has no fault to hold", c.Name)
	}
	if c.Topology.Borrowed() && len(c.Topology.Variants) > 0 {
		return nil, c.Pos.Errorf("case %s runs on a variant, and --server cannot boot variants", c.Name)
	}
	first := max(slices.IndexFunc(c.Steps, breaks), 0)
	r := &rehearsal{prelude: c.Steps[:first], of: c}
	at, err := script.PreviewSite(c.Topology, c.Replay.Probe)
	if err != nil {
		return nil, err
	}
	for i, node := range c.Steps {
		decoded, err := at.Preview([]*conf.Node{node})
		if err != nil {
			return nil, err
		}
		for _, each := range decoded {
			r.counts = r.counts || slices.ContainsFunc(each.Faults(), toxics.Fault.Counts)
			// Logs can be left out only where the probes show something in their place.
			if err := each.NeedsOwnInstance(); err != nil && c.Topology.Borrowed() && (i < first || !each.Probe) {
				return nil, err
			}
		}
		if i >= first && len(decoded) > 0 {
			r.steps = append(r.steps, stepOf(node, decoded[0]))
		}
	}
	return r, r.decodeHealthy(at)
}

func stepOf(node *conf.Node, decoded *script.Step) step {
	return step{
		Node: node, name: decoded.String(), breaks: breaks(node), mends: has(node, "clear", "start", "resume"),
		hold: *cmp.Or(decoded.Hold, new(time.Duration)), eventually: *cmp.Or(decoded.Eventually, new(time.Duration)),
		watchesProbes: decoded.Probe && decoded.Expect != nil && !has(node, "save", "each"),
	}
}

// joinsLast reports a fault that comes straight after another with no hold, and so belongs to the same phase.
func (r *rehearsal) joinsLast(i int) bool {
	return i > 0 && r.steps[i].breaks && r.steps[i-1].breaks && r.steps[i-1].hold == 0
}

// stages counts the phases that begin with a fault.
func (r *rehearsal) stages() (count int) {
	for i, s := range r.steps {
		if s.breaks && !r.joinsLast(i) {
			count++
		}
	}
	return count
}

// firstExpectation returns the phase's first probe with an expect, if what that checks is known when the phase begins.
func (r *rehearsal) firstExpectation(begin int) (index int, found bool) {
	for i := begin + 1; i < len(r.steps); i++ {
		switch s := r.steps[i]; {
		case s.watchesProbes:
			return i, true
		case s.mends, s.breaks && !r.joinsLast(i), has(s.Node, "save", "set"):
			return 0, false
		}
	}
	return 0, false
}

func (r *rehearsal) hasProbe() bool { return r.of.Replay.Probe != nil }

func (r *rehearsal) decodeHealthy(at *script.Site) (err error) {
	if !r.hasProbe() {
		return nil
	}
	r.healthy, err = r.checksForProbes(at, r.of.Replay.Healthy, true)
	if err == nil && r.healthy == nil {
		return r.of.Replay.Healthy.Pos.Errorf("a drill cannot tell which probe a call or a log line belongs to; check what the probe shows too")
	}
	return err
}

// checksForProbes returns nil if none of them can be laid to one of many probes.
func (r *rehearsal) checksForProbes(at *script.Site, node *conf.Node, withoutLogs bool) (*checks.Checks, error) {
	decoded, err := at.Checks(node)
	if err != nil {
		return nil, err
	}
	removed, anyLeft := decoded.Narrow(withoutLogs, nil)
	r.unchecked = append(r.unchecked, removed...)
	if !anyLeft {
		return nil, nil
	}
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
	r.probes = r.newSite("probes")
	return true, r.decodeHealthy(r.probes)
}

// newSite has the values that have been saved so far, for use beside the steps.
func (r *rehearsal) newSite(purpose string) *script.Site {
	site := script.NewSite(r.script.Instance, r.of.FullName()+"/"+purpose, r.of.Replay.Probe)
	site.Vars.Saved = maps.Clone(r.script.Vars.Saved)
	return site
}

// narrowSteps keeps the steps from checking what the probes add to. isQuiet tells a link that they do not call.
func (r *rehearsal) narrowSteps(isQuiet func(link string) bool) {
	r.script.Narrow = func(c *checks.Checks) {
		removed, _ := c.Narrow(true, isQuiet)
		r.unchecked, r.stepsUnchecked = append(r.unchecked, removed...), r.stepsUnchecked || removed != nil
	}
}

func (r *rehearsal) nextProbe() (probe.Action, error) {
	r.probes.Vars.Tokens = nil
	return r.probes.Probe()
}

// unmet returns what does not hold of expect, with the logs since the first fault began.
func (r *rehearsal) unmet(ctx context.Context, expect *checks.Checks, out *probe.Output) []report.Problem {
	if expect.LacksInLogs() {
		wait.Sleep(ctx, evidence.LateWork)
	}
	problems, _ := r.judge.Check(ctx, expect, out) // only calls could fail to be read
	return problems
}

// checkTheRest plays the case once as a run does, if the drill has left out some of its checks.
// On a server, the logs cannot be read and the calls are not the drill's alone, so that is done only for the sake of other steps.
func (r *rehearsal) checkTheRest(ctx context.Context, w *experiment.Worker, result *report.Case) {
	switch {
	case r.unchecked == nil && !r.stepsUnchecked:
		return
	case r.of.Topology.Borrowed() && (!r.stepsUnchecked || r.of.NeedsOwnInstance != nil):
		names := slices.Compact(slices.Sorted(slices.Values(r.unchecked)))
		result.Note("Not checked, since no single probe can be shown to have caused them: " + strings.Join(names, " and ") + ".")
		return
	}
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
