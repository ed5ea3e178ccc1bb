// Package sweep grades what a program tells its user when each of its calls fails.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// DefaultDepth is the most faults at once, unless a sweep is told otherwise.
const DefaultDepth = 4

// Options configure a sweep.
type Options struct {
	Target   *Target
	Lab      *experiment.Lab
	Deadline time.Duration
	Depth    int             // the most faults at once; zero is DefaultDepth
	Budget   time.Duration   // after which no case is begun; zero is none
	Jobs     int             // zero leaves it to the topology, or to a trial
	Failing  []report.Grade  // those that fail the run
	Reads    []*toxics.Match // POSTs and the like that change nothing
	Only     []string        // links, calls and faults
	Skip     []string
	Optional []string // links and calls that may be lost
	Live     []string // destinations beyond loopback that may be called many times
	Before   string   // a shell command to run before each probe
	Shard    *report.Shard
	Accepted *Accepted
	EmitDir  string
	Version  string // of faultproxy, for a recording that is emitted
	// Rerun is the command line, given the flags that pick one case.
	Rerun    func(flags ...string) string
	Progress report.Progress
}

type sweeper struct {
	Options
	links      linkBook
	entrance   string // the link that an http probe calls itself: to fail it would test nobody's program
	front      string // the service that it calls itself
	background background
	work       work
	healthy    *baseline
	known      []*call // of healthy runs, and of the fallbacks so far
	unsteady   []*call // that only some healthy runs make
	result     *report.Report

	pool          *pool
	seeksFallback bool // Only names no call of the healthy runs
	overlaps      bool // runs that wait do so side by side
	waits         *waits
	recoveries    *recoveries
	halted        atomic.Bool // the probe stays broken
	cancel        context.CancelFunc

	called                  sync.Map // the links that any run has crossed
	runs, running, finished atomic.Int64
}

func newSweeper(o Options) *sweeper {
	s := &sweeper{Options: o, result: report.New(o.Lab.Seed), pool: &pool{lab: o.Lab, fresh: o.Target.command != nil}}
	s.result.Command, s.result.Shard, s.result.Partial = "sweep", o.Shard, len(o.Only)+len(o.Skip) > 0
	s.Depth = cmp.Or(s.Depth, DefaultDepth)
	s.pool.resize(s.jobs(), s.jobs())
	return s
}

func (s *sweeper) jobs() int { return cmp.Or(s.Jobs, s.Target.Topology.Copies()) }

func (s *sweeper) fails(grade report.Grade) bool { return slices.Contains(s.Failing, grade) }

func (s *sweeper) note(text string) { s.result.Notes = append(s.result.Notes, text) }

func (s *sweeper) halt() {
	s.halted.Store(true)
	s.cancel()
}

// Run sweeps.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	s := newSweeper(o)
	defer s.pool.close()
	trials, scouts, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	s.result.Cautions = cautionsOf(s.healthy)
	defer s.keepTelling()()
	if s.mayOverlap() && len(trials)+len(scouts) > 2 {
		s.overlaps = s.runsOverlap(ctx, slices.Concat(trials, scouts))
		if !s.overlaps && ctx.Err() == nil {
			s.Progress.Say("Runs that overlap do not all come out healthy, so the cases take turns.")
		}
	}
	attempts, err := s.attemptAll(ctx, trials, scouts)
	// A probe that is healthy again once it is alone was only disturbed.
	if s.overlaps && s.halted.Load() && s.stillBroken(ctx) == "" && ctx.Err() == nil {
		s.Progress.Say("Runs disturbed each other after all, so the cases start again and take turns.")
		s.overlaps = false
		attempts, err = s.attemptAll(ctx, trials, scouts)
	}
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if len(attempts) == 0 && s.seeksFallback && ctx.Err() == nil {
		return nil, s.nothingSelected()
	}
	s.conclude(ctx, attempts)
	return s.result, nil
}

// prepare learns the baseline. Scouts are trials that run unreported: to bring out a fallback that Only names, or for the last shard to learn which faults to combine.
func (s *sweeper) prepare(ctx context.Context) (trials, scouts []*trial, err error) {
	if s.Jobs > 1 && s.Jobs > s.Target.mostJobs() {
		return nil, nil, fmt.Errorf("--jobs %d is more than the topology's jobs: %d", s.Jobs, s.Target.mostJobs())
	}
	s.healthy, err = s.learn(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	s.known = s.healthy.calls
	all := trialsOf(s.healthy.calls, s.healthy, s.Deadline)
	if len(all) == 0 && s.entrance != "" {
		return nil, nil, fmt.Errorf("the probe calls link %s itself, and the system made no call through any link behind that. "+
			"A sweep fails only the calls that a program makes, so point probe at your service or command", s.entrance)
	} else if len(all) == 0 && s.Target.Topology.Captures() {
		return nil, nil, errors.New("the program made no call that every run repeats, so there is nothing to fail. If it keeps a cache, empty that with --before")
	} else if len(all) == 0 {
		return nil, nil, errors.New("the probe made no call through any link, so there is nothing to fail. Check that the program " +
			"takes its address from the link's variable, and that no config file, proxy setting or cache comes first")
	}
	trials = s.selected(all)
	if len(trials) == 0 && len(s.Only) == 0 {
		return nil, nil, s.nothingSelected()
	} else if len(trials) == 0 {
		s.seeksFallback = true
		scouts = slices.DeleteFunc(all, func(t *trial) bool {
			return t.when != report.Always || t.mode.slow || slices.ContainsFunc(s.Skip, t.call.isNamed)
		})
	}
	ours := s.shardOf(trials)
	if s.combines() && slices.ContainsFunc(trials, func(t *trial) bool {
		return t.call.match != nil && t.call != trials[0].call || t.call.link != trials[0].call.link
	}) {
		for _, t := range trials {
			if t.when == report.Always && !t.mode.slow && !slices.Contains(ours, t) {
				scouts = append(scouts, &trial{call: t.call, mode: t.mode, base: t.base})
			}
		}
	}
	return ours, scouts, nil
}

// combines reports whether the combinations fall to this sweep. They grow from the results of all calls, so they are all one shard's.
func (s *sweeper) combines() bool {
	return s.Depth > 1 && !s.seeksFallback && (s.Shard == nil || s.Shard.Index == s.Shard.Count)
}

// attemptAll runs the trials, and those of the fallbacks that they bring out. It returns no attempt of a scout.
func (s *sweeper) attemptAll(ctx context.Context, trials, scouts []*trial) (attempts []*attempt, err error) {
	s.waits, s.recoveries, s.known = new(waits), new(recoveries), slices.Clip(s.healthy.calls)
	s.halted.Store(false)
	s.pool.resize(s.jobs(), s.jobs())
	if s.overlaps {
		s.pool.resize(mostOpen, 1)
	}
	plan := &schedule{sweeper: s}
	plan.ctx, s.cancel = context.WithCancel(ctx)
	defer s.cancel()
	addFallbacks := func(of []*attempt) []*attempt {
		deeper, learnErr := s.fallbackTrials(plan.ctx, of)
		if plan.ctx.Err() == nil {
			err = cmp.Or(err, learnErr)
		}
		return slices.DeleteFunc(plan.add(deeper), isSlow)
	}
	level := slices.DeleteFunc(plan.add(slices.Concat(scouts, trials)), isSlow)
	explorer := s.newExplorer(len(level))
	standing := explorer.takeIn(level)
	for depth := 2; depth <= s.Depth && len(level) > 0; depth++ {
		level = addFallbacks(level)
		next := explorer.takeIn(level)
		if s.combines() {
			combined := plan.add(explorer.extend(standing))
			level, next = append(level, combined...), append(next, explorer.takeIn(combined)...)
		}
		standing = next
	}
	plan.finish()
	addFallbacks(slices.DeleteFunc(slices.Clone(plan.attempts), isQuick))
	plan.finish()
	explorer.noteUntried()
	return withFollowers(plan.attempts[len(scouts):]), err
}

func (s *sweeper) conclude(ctx context.Context, attempts []*attempt) {
	s.retryMissed(ctx, attempts)
	s.findFragile(ctx, attempts)
	s.confirm(ctx, attempts)
	s.checkTheLast(ctx)
	s.noteCalls("Set aside, since services make them when idle: ", s.background.list())
	s.noteLeftOut(attempts)
	s.result.Partial = s.result.Partial || s.Depth < DefaultDepth || slices.ContainsFunc(attempts, func(a *attempt) bool { return a.leftOut == overBudget })
	if s.halted.Load() {
		s.note("The sweep ended early: the probe stayed broken, and there is no service to boot afresh.")
	}
	s.reportIdleLinks(ctx, attempts)
	// A fallback's call may lie outside a selection or a shard.
	if err := cmp.Or(s.checkNames("skip", s.Skip), s.checkNames("optional", s.Optional)); err != nil && len(s.Only) == 0 && s.Shard == nil {
		s.note(err.Error())
	}
	attempts, s.result.Cases = casesOf(attempts)
	s.result.Interrupted = ctx.Err() != nil
	s.result.Finish()
	if err := s.emitAll(attempts); err != nil {
		s.result.Spoil(err)
	}
}

// keepTelling shows now and then that work goes on, where there is no live line, until stop is called.
func (s *sweeper) keepTelling() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var telling sync.WaitGroup
	telling.Go(func() {
		for wait.Sleep(ctx, 30*time.Second) {
			s.Progress.Heartbeat(fmt.Sprintf("%s done, and %d running.", report.Count(int(s.finished.Load()), "case"), s.running.Load()))
		}
	})
	return func() {
		cancel()
		telling.Wait()
	}
}
