package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// observation is all that one run of the probe showed.
type observation struct {
	out        *probe.Output
	started    time.Time
	deadline   time.Duration
	wire       *evidence.Wire
	hits       uint64 // of the trial's own fault
	linksAfter []control.Link
	missed     string // what a recording was asked for and lacks
	uncaptured []string
	crossed    []string
	received   map[string]int64  // bytes from each link's upstream
	opened     map[string]int64  // connections to each link
	ports      map[string]string // of each link and service
	logs       string
	saved      []string // values that the setup or ${random} made
	workEnd    workEnd
	lasted     time.Duration // with the work that it set off
	died       error
	earlier    string        // the last healthy result of this instance
	after      *probe.Output // of the run that showed it healthy again
	stuck      string        // how the probe was still broken afterwards
}

// observer runs the probe once under some faults.
type observer struct {
	*sweeper
	observation
	purpose string // seeds its ${random}
	site    *script.Site
	isFirst bool // of the whole sweep
	patient bool // a fault is on a call that nobody waits for
}

func (s *sweeper) newObserver(purpose string) *observer {
	return &observer{sweeper: s, purpose: purpose, observation: observation{deadline: s.Deadline}}
}

// hooks is what a run has beside the probe. Each may be nil.
type hooks struct {
	before func(context.Context, *experiment.Run) error // ahead of the faults
	beside func(ctx context.Context, run *experiment.Run, probeEnded <-chan struct{})
	after  func(context.Context, *experiment.Run) (fit bool, err error) // with the observation complete
}

func (o *observer) asExperiment(faults []toxics.Fault, h hooks) experiment.Experiment {
	return experiment.Experiment{
		Topology: o.Target.Topology, Command: "sweep",
		Healthy: func(ctx context.Context, run *experiment.Run) (bool, error) {
			o.site, o.ports = script.NewSite(run.Instance, o.purpose, o.Target.Probe), map[string]string{}
			for _, name := range run.Instance.Names() {
				if _, port, err := net.SplitHostPort(run.Instance.Addr(name)); err == nil {
					o.ports[name] = port
				}
			}
			if h.before != nil {
				if err := h.before(ctx, run); err != nil {
					return false, err
				}
			}
			return true, o.prepareProbe(ctx)
		},
		Schedule: []experiment.Stage{{Faults: faults, During: func(ctx context.Context, run *experiment.Run) error {
			var beside sync.WaitGroup
			defer beside.Wait()
			ended := make(chan struct{})
			defer close(ended)
			if h.beside != nil {
				beside.Go(func() { h.beside(ctx, run, ended) })
			}
			return o.observe(ctx, run)
		}}},
		Conclude: func(ctx context.Context, run *experiment.Run) (bool, error) {
			o.wire = run.Wire
			o.wire.Entries = o.background.without(o.wire.Entries)
			// A link that shows no requests is swept as a whole, so nothing is missed on it.
			o.wire.Unparsed = slices.DeleteFunc(o.wire.Unparsed, func(link string) bool { return !o.links.protocol(link).Takes(toxics.Request) })
			if h.after == nil {
				return run.Instance.Died() == nil, nil
			}
			return h.after(ctx, run)
		},
	}
}

// prepareProbe runs the user's command for that, with the probe's variables.
func (o *observer) prepareProbe(ctx context.Context) error {
	if o.Before == "" {
		return nil
	}
	own, err := o.site.Probe()
	if err != nil {
		return err
	}
	action := probe.Action{Run: &service.Command{Args: inShell(o.Before)}, Variables: topology.Variables{Env: own.Env, Inherit: []string{"*"}}}
	out, err := action.Do(ctx, o.site.Instance)
	if err == nil && !out.Succeeded() {
		err = fmt.Errorf("--before ended in %s%s", out.Outcome(), service.LastLines(out.Text()))
	}
	return err
}

func inShell(command string) []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd", "/C", command}
	}
	return []string{"sh", "-c", command}
}

func (o *observer) probe(ctx context.Context, timeout time.Duration) (*probe.Action, *probe.Output, error) {
	action, err := o.site.Probe()
	if err != nil {
		return nil, nil, err
	}
	action.Timeout = timeout
	o.site.Instance.Rewind()
	out, err := action.Do(ctx, o.site.Instance)
	return &action, out, err
}

func (o *observer) observe(ctx context.Context, run *experiment.Run) error {
	o.started = time.Now()
	action, out, err := o.probe(ctx, o.deadline)
	if err != nil {
		return err
	}
	run.Steps = []report.Step{{Step: action.String(), Start: o.started, Seconds: out.Elapsed.Seconds(), Outcome: out.Outcome(), Output: report.KeptOutput(out.Text())}}
	run.Felt = true // every healthy run calls the link
	o.out = out
	if o.isFirst && run.Instance.HasServices() {
		o.watchIdle(ctx, run)
	} else if o.work.outlastsProbe && !out.TimedOut {
		o.workEnd = o.awaitWork(ctx, run.Window, o.patient)
	}
	o.lasted = time.Since(o.started)
	run.Settle(ctx)
	run.Window.AwaitEffects(ctx, o.isWrite)

	links, linksErr := run.Instance.Network.Links(ctx)
	crossed, crossedErr := run.Window.Crossed(ctx)
	o.crossed, o.received, o.saved, o.logs = crossed, map[string]int64{}, slices.Clone(o.site.Vars.Tokens), logsOf(run)
	o.opened = map[string]int64{}
	for _, l := range links {
		before := run.Window.Link(l.Name)
		o.received[l.Name], o.opened[l.Name] = l.FromUpstream-before.FromUpstream, l.Connections-before.Connections
		if l.Captured != nil && l.Captured.PlayedBack && l.Captured.Missed > cmp.Or(before.Captured, new(control.Captured)).Missed {
			o.missed = l.Captured.LastMiss
		}
	}
	o.linksAfter, o.uncaptured = links, run.Instance.Uncaptured()
	o.links.learn(links)
	for _, name := range crossed {
		o.called.Store(name, true)
	}
	for _, value := range run.Instance.Saved {
		o.saved = append(o.saved, value.AsText())
	}
	return errors.Join(linksErr, crossedErr)
}

func logsOf(run *experiment.Run) (text string) {
	logs := run.Window.Logs()
	for _, running := range run.Instance.Services {
		text += logs[running.Name()].String() + "\n"
	}
	return text
}

// isWrite tells the requests whose effects a grade may depend on. An open stream or a blocking read is not waited for.
func (s *sweeper) isWrite(e journal.Entry) bool {
	if s.healthy == nil || e.Link == s.entrance {
		return false
	}
	return slices.ContainsFunc(s.healthy.calls, func(c *call) bool { return c.writes && c.fewestEffects > 0 && c.takes(&e) })
}

// probeHealthy runs the probe with no fault. It returns a healthy output, or else says how the probe is broken.
func (o *observer) probeHealthy(ctx context.Context, timeout time.Duration) (_ *probe.Output, problem string) {
	if err := o.prepareProbe(ctx); err != nil {
		return nil, err.Error()
	}
	window, err := evidence.WatchLinks(ctx, o.site.Instance.Network)
	if err != nil {
		return nil, err.Error()
	}
	_, out, err := o.probe(ctx, timeout)
	if err != nil {
		return nil, err.Error()
	}
	if problem = o.unhealthy(out); problem == "" && o.work.outlastsProbe {
		problem = o.missingWork(ctx, window, timeout)
	}
	if problem != "" {
		return nil, problem
	}
	return out, ""
}

// unhealthy says what is wrong with an output that had no fault, or "".
func (o *observer) unhealthy(out *probe.Output) string {
	wanted, err := o.site.Checks(o.Target.Healthy)
	if err != nil {
		return err.Error()
	}
	if problems := wanted.JudgeOutput(out); len(problems) > 0 {
		return fmt.Sprintf("the probe still fails (%s): %s", problems[0], report.Shorten(out.Text(), 300))
	}
	// A bare command has no checks but its exit code, so its result is held to what was learnt.
	if o.Target.command != nil {
		if line := o.healthy.lacking(out, &o.observation); line != "" {
			return "the result still lacks: " + report.Shorten(line, 80)
		}
	}
	return ""
}
