package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// observer runs the probe once under some faults.
type observer struct {
	*sweeper
	observation
	purpose string // seeds its ${random}
	site    *script.Site
}

// asExperiment calls before ahead of the faults, and after with the observation complete.
func (o *observer) asExperiment(faults []toxics.Fault, before func(context.Context, *experiment.Run) error, after func(context.Context, *experiment.Run) (bool, error)) experiment.Experiment {
	return experiment.Experiment{
		Topology: o.Target.Topology, Command: "sweep",
		Healthy: func(ctx context.Context, run *experiment.Run) (bool, error) {
			o.site = script.NewSite(run.Instance, o.purpose, o.Target.Probe)
			return true, before(ctx, run)
		},
		Schedule: []experiment.Stage{{Faults: faults, During: o.observe}},
		Conclude: func(ctx context.Context, run *experiment.Run) (bool, error) {
			o.wire = run.Wire
			return after(ctx, run)
		},
	}
}

func (o *observer) probe(ctx context.Context, timeout time.Duration) (*probe.Action, *probe.Output, error) {
	action, err := o.site.Probe()
	if err != nil {
		return nil, nil, err
	}
	action.Timeout = timeout
	out, err := action.Do(ctx, o.site.Instance)
	return &action, out, err
}

func (o *observer) observe(ctx context.Context, run *experiment.Run) error {
	start := time.Now()
	action, out, err := o.probe(ctx, o.Deadline)
	if err != nil {
		return err
	}
	run.Steps = []report.Step{{Step: action.String(), Start: start, Seconds: out.Elapsed.Seconds(), Outcome: out.Outcome(), Output: report.KeptOutput(out.Text())}}
	run.Felt = true // every healthy run calls the link
	run.Settle(ctx)
	run.Window.AwaitEffects(ctx, o.isWrite)

	links, linksErr := run.Instance.Network.Links(ctx)
	crossed, crossedErr := run.Window.Crossed(ctx)
	o.out, o.crossed, o.received, o.saved = out, crossed, map[string]int64{}, slices.Clone(o.site.Vars.Tokens)
	for _, l := range links {
		o.received[l.Name] = l.FromUpstream - run.Window.Link(l.Name).FromUpstream
	}
	for _, name := range crossed {
		o.called.Store(name, true)
	}
	logs := run.Window.Logs()
	for _, running := range run.Instance.Services {
		o.logs += logs[running.Name()].String() + "\n"
	}
	for _, value := range run.Instance.Saved {
		o.saved = append(o.saved, value.AsText())
	}
	return errors.Join(linksErr, crossedErr)
}

// probeHealthy runs the probe with no fault. It returns a healthy output, or else says how the probe is broken.
func (o *observer) probeHealthy(ctx context.Context, timeout time.Duration) (_ *probe.Output, problem string) {
	_, out, err := o.probe(ctx, timeout)
	if err != nil {
		return nil, err.Error()
	}
	wanted, err := o.site.Checks(o.Target.Healthy)
	if err != nil {
		return nil, err.Error()
	}
	if problems := wanted.JudgeOutput(out); len(problems) > 0 {
		return nil, fmt.Sprintf("the probe still fails (%s): %s", problems[0], report.Shorten(out.Text(), 300))
	}
	// A bare command has no checks but its exit code, so its result is held to what was learnt.
	if line := o.healthy.lacking(out); o.Target.command != nil && line != "" {
		return nil, "the result still lacks: " + report.Shorten(line, 80)
	}
	return out, ""
}
