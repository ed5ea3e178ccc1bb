// Package sweep grades what a program tells its user when each of its calls fails.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Options configure a sweep.
type Options struct {
	Target   *Target
	Lab      *experiment.Lab
	Deadline time.Duration
	Jobs     int // zero is the topology's
	Strict   bool
	Reads    []*toxics.Match // POSTs and the like that change nothing
	Only     []string        // links, calls and faults
	Shard    *report.Shard
	Accepted *Accepted
	EmitDir  string
	// Rerun is the command line, given the flags that pick one case.
	Rerun    func(flags ...string) string
	Progress report.Progress
}

type sweeper struct {
	Options
	protocols map[string]*proto.Protocol
	entrance  string // the link that an http probe calls itself: to fail it would test nobody's program
	healthy   *baseline
	result    *report.Report
	halted    atomic.Bool
	called    sync.Map // the links that any run has crossed

	mu        sync.Mutex
	fallbacks map[*trial][]*call
	emitted   map[string]bool // files
}

// Planned is a case that a sweep would run.
type Planned struct {
	Link  string `json:"link"`
	Call  string `json:"call"`
	Fault string `json:"fault"`
}

// Plan learns the probe's calls, and lists the cases without running them.
func Plan(ctx context.Context, o Options) ([]Planned, error) {
	s := &sweeper{Options: o}
	trials, _, err := s.prepare(ctx)
	planned := []Planned{}
	for _, t := range trials {
		planned = append(planned, Planned{t.call.link, t.call.String(), t.name()})
	}
	return planned, err
}

// Run sweeps.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	s := &sweeper{Options: o, result: report.New(o.Lab.Seed), fallbacks: map[*trial][]*call{}, emitted: map[string]bool{}}
	s.result.Command, s.result.Shard, s.result.Partial = "sweep", o.Shard, len(o.Only) > 0
	trials, scouts, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	s.scout(ctx, scouts)
	s.result.Cases = s.runAll(ctx, trials)
	deeper, err := s.fallbackTrials(ctx, slices.Concat(scouts, trials))
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	s.result.Cases = append(s.result.Cases, s.runAll(ctx, deeper)...)
	if len(s.result.Cases) == 0 && len(scouts) > 0 && ctx.Err() == nil {
		return nil, s.unknownFilter()
	}
	if s.halted.Load() {
		s.note("The sweep ended early: the probe stayed broken, and there is no service to boot afresh.")
	}
	s.reportIdleLinks(ctx, slices.Concat(scouts, trials))
	s.result.Interrupted = ctx.Err() != nil

	s.result.Finish()
	return s.result, nil
}

func (s *sweeper) idleLinks() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.protocols)), func(name string) bool {
		_, called := s.called.Load(name)
		return called
	})
}

// reportIdleLinks tells of the links that nothing called. A user who gave one on the command line believes it tested.
func (s *sweeper) reportIdleLinks(ctx context.Context, done []*trial) {
	if s.Target.command == nil {
		if idle := s.idleLinks(); len(idle) > 0 {
			s.note("Not swept, since the probe never called them: " + strings.Join(idle, ", ") + ".")
		}
		return
	}
	// It may be a fallback's, which only a case that this shard or selection lacks would bring out.
	for _, t := range trialsOf(s.healthy.calls, s.healthy, s.Deadline) {
		ran := slices.ContainsFunc(done, func(other *trial) bool { return other.call == t.call && other.exactName() == t.exactName() })
		if !ran && t.when == report.Always && !t.mode.slow && len(s.idleLinks()) > 0 {
			s.scout(ctx, []*trial{t})
		}
	}
	if idle := s.idleLinks(); len(idle) > 0 && ctx.Err() == nil && !s.halted.Load() {
		s.result.Error = fmt.Sprintf("nothing called --link %s, so that upstream was not tested. Check that the program takes its address "+
			"from that variable, or leave the link out", strings.Join(idle, ", --link "))
	}
}

// scout runs trials only to see what they bring out.
func (s *sweeper) scout(ctx context.Context, trials []*trial) {
	defer func(dir string) { s.EmitDir = dir }(s.EmitDir)
	s.EmitDir = ""
	s.runAll(ctx, trials)
}

func (s *sweeper) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Notes = append(s.result.Notes, text)
}

// prepare learns the baseline. Scouts are trials that run unreported, to bring out a fallback that Only names.
func (s *sweeper) prepare(ctx context.Context) (trials, scouts []*trial, err error) {
	if s.Jobs > 1 && s.Jobs > s.Target.mostJobs() {
		return nil, nil, fmt.Errorf("--jobs %d is more than the topology's jobs: %d", s.Jobs, s.Target.mostJobs())
	}
	s.healthy, err = s.learn(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	all := trialsOf(s.healthy.calls, s.healthy, s.Deadline)
	if len(all) == 0 {
		return nil, nil, errors.New("the probe made no call through any link, so there is nothing to fail. Check that the program " +
			"takes its address from the link's variable, and that no config file, proxy setting or cache comes first")
	}
	trials = s.only(all)
	if len(trials) == 0 && s.result == nil {
		return nil, nil, s.unknownFilter()
	} else if len(trials) == 0 {
		scouts = slices.DeleteFunc(all, func(t *trial) bool { return t.when != report.Always || t.mode.slow })
	}
	return s.shardOf(trials), scouts, nil
}

func (s *sweeper) shardOf(trials []*trial) (ours []*trial) {
	if s.Shard == nil {
		return trials
	}
	// Upstreams are left out, since each shard may have its own.
	plan := []string{fmt.Sprintln(s.Target.Name, s.Target.variant, s.Deadline, s.Strict)}
	for _, name := range s.Only {
		plan = append(plan, "only "+name)
	}
	for _, match := range s.Reads {
		plan = append(plan, "read-only "+match.String())
	}
	for i, t := range trials {
		plan = append(plan, t.call.key()+" "+t.name())
		if i%s.Shard.Count == s.Shard.Index-1 {
			ours = append(ours, t)
		}
	}
	s.Shard.Describe(plan)
	return ours
}

// only keeps the trials that meet one name of each sort given: link, call and fault.
func (s *sweeper) only(trials []*trial) []*trial {
	var links, calls, faults []string
	for _, name := range s.Only {
		switch _, isLink := s.protocols[name]; {
		case isLink:
			links = append(links, name)
		case slices.Contains(report.FailureModes(), modeOf(name)):
			faults = append(faults, name)
		default:
			calls = append(calls, name)
		}
	}
	meets := func(wanted []string, has ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(has, func(name string) bool { return slices.Contains(wanted, name) })
	}
	return slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool {
		_, path, _ := strings.Cut(t.call.String(), " ")
		return !meets(links, t.call.link) || !meets(calls, t.call.String(), path) || !meets(faults, t.mode.name, t.exactName())
	})
}

func (s *sweeper) unknownFilter() error {
	known := slices.Clone(report.FailureModes())
	for _, c := range s.healthy.calls {
		known = append(known, c.link, c.String())
	}
	for _, name := range s.Only {
		if !slices.Contains(known, modeOf(name)) {
			return fmt.Errorf("--only: %w", conf.Unknown("link, call or fault", name, known))
		}
	}
	return errors.New("--only selects no case")
}

// fallbackTrials sweeps each call that appeared only under a fault, with the first such fault held.
func (s *sweeper) fallbackTrials(ctx context.Context, done []*trial) (trials []*trial, err error) {
	known := map[string]bool{}
	for _, c := range s.healthy.calls {
		known[c.key()] = true
	}
	isKnown := func(c *call) bool { return known[c.key()] }
	for _, slow := range []bool{false, true} {
		for _, t := range done {
			if t.mode.slow != slow || s.halted.Load() || len(slices.DeleteFunc(s.fallbacks[t], isKnown)) == 0 {
				continue
			}
			base, err := s.learn(ctx, t.withThoseBeneath())
			if err != nil {
				return nil, err
			}
			fresh := slices.DeleteFunc(slices.Clone(base.calls), isKnown)
			for _, c := range fresh {
				known[c.key()] = true
			}
			trials = append(trials, trialsOf(fresh, base, s.Deadline)...)
		}
	}
	return s.only(trials), nil
}
