package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// mostOpen is how many runs of a command may wait at once. Each holds its memory and its connections.
const mostOpen = 32

// mayOverlap reports whether the sweep is free to choose how many runs are open.
func (s *sweeper) mayOverlap() bool {
	return s.Jobs == 0 && s.Target.Topology.Jobs == nil && s.Target.isCommandAlone()
}

// runsOverlap reports whether one run can go on while another waits for any of the trials' calls.
func (s *sweeper) runsOverlap(ctx context.Context, trials []*trial) bool {
	s.Progress.Status("trying two runs at once")
	defer s.Progress.Status("")
	s.pool.resize(2, 2)
	var tried []*call
	for _, t := range trials {
		if c := t.call; !slices.Contains(tried, c) && (c.match != nil || !c.protocol.Takes(toxics.Request)) {
			if !s.runsBeside(ctx, c) {
				return false
			}
			tried = append(tried, c)
		}
	}
	return len(tried) > 0
}

// runsBeside holds one run at a call, makes a second meanwhile, and lets the first go on. Both have to be as healthy as any.
func (s *sweeper) runsBeside(ctx context.Context, c *call) bool {
	hold := toxics.New(c.link, &toxics.Blackhole{})
	if c.match != nil {
		hold = toxics.New(c.link, &toxics.Delay{Delay: time.Hour})
		hold.Match = c.match
	}
	second := false
	first := s.runsAsUsual(ctx, s.Deadline, []toxics.Fault{hold}, func(ctx context.Context, run *experiment.Run, ended <-chan struct{}) {
		defer run.Faults.Close(ctx)
		held := false
		wait.Until(ctx, func() bool {
			links, _ := run.Instance.Network.Links(ctx)
			held = slices.ContainsFunc(links, func(l control.Link) bool { return l.Hits[hold.Kind.Name] > 0 })
			select {
			case <-ended:
				return true
			default:
				return held
			}
		})
		second = held && s.runsAsUsual(ctx, min(s.Deadline, 3*s.healthy.slowest()+time.Second), nil, nil)
	})
	return first && second
}

func (s *sweeper) runsAsUsual(ctx context.Context, deadline time.Duration, faults []toxics.Fault, beside func(context.Context, *experiment.Run, <-chan struct{})) bool {
	seat := s.pool.take(ctx)
	if seat == nil {
		return false
	}
	defer seat.leave()
	o := s.newObserver(fmt.Sprint("overlap", s.runs.Add(1)))
	o.deadline = deadline
	if _, err := seat.conduct(ctx, o.asExperiment(faults, hooks{beside: beside}), new(report.Case)); err != nil || o.unhealthy(o.out) != "" {
		return false
	}
	return s.healthy.read(&o.observation, failureMode{}, 1).warning == "" && !slices.ContainsFunc(s.healthy.calls, func(c *call) bool {
		made := c.among(o.wire.Entries)
		return len(made) < c.fewestMade || journal.Effects(made).Least < c.fewestEffects
	})
}
