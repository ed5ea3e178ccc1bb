package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
)

// healthyRuns is how many runs a baseline is learnt from, after one that warms caches.
const healthyRuns = 3

// learn runs the probe several times, healthy or under faults that bring out a fallback.
func (s *sweeper) learn(ctx context.Context, under []*trial) (*baseline, error) {
	seat := s.pool.take(ctx)
	if seat == nil {
		return nil, ctx.Err()
	}
	defer seat.leave()
	s.Progress.Status("learning what the probe does")
	defer s.Progress.Status("")
	runs, err := s.sample(ctx, seat, under)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	calls, unsteady := s.callsIn(runs)
	var chores []*call
	calls = slices.DeleteFunc(calls, func(c *call) bool {
		isChore := s.background.isQueueOf(c) && (len(under) > 0 || c.match != nil && !c.writes)
		if isChore {
			chores = append(chores, c)
		}
		return isChore
	})
	if len(under) == 0 {
		s.noteCalls("Not swept, since only some healthy runs made them: ", unsteady)
		s.noteCalls("Set aside, as a worker's dealings with its queue: ", chores)
		s.unsteady = unsteady
	}
	if len(under) == 0 {
		s.work.longestPause = 0 // that of the first run was a cold start's
		for _, run := range runs {
			s.work.longestPause = max(s.work.longestPause, longestPause(s.ownWork(run.wire.Entries), run.answered()))
		}
	}
	return newBaseline(runs, calls, under), nil
}

func (s *sweeper) sample(ctx context.Context, seat *seat, under []*trial) (runs []*observation, err error) {
	if len(under) == 0 && s.Target.Topology.Captures() {
		err = s.runForReal(ctx, seat)
	} else {
		_, err = s.learningRun(ctx, seat, under, 0)
	}
	for i := 1; i <= healthyRuns && err == nil; i++ {
		var run *observation
		run, err = s.learningRun(ctx, seat, under, i)
		runs = append(runs, run)
	}
	return runs, err
}

// learningRun makes one of them. It returns what there was to see even if that is an error.
func (s *sweeper) learningRun(ctx context.Context, seat *seat, under []*trial, number int) (*observation, error) {
	healthy := len(under) == 0
	o, record, h := s.newObserver(fmt.Sprint("learn", s.runs.Add(1))), report.Case{Verdict: report.Pass}, hooks{}
	o.patient = slices.ContainsFunc(under, func(t *trial) bool { return t.call.late })
	if healthy && number == 0 {
		o.isFirst = true
		h.before = func(ctx context.Context, _ *experiment.Run) error { return s.survey(ctx, o.site) }
	} else if healthy && number == healthyRuns && s.pool.fresh && !s.Target.Topology.Captures() {
		h.after = o.visitAgain
	}
	if _, err := seat.conduct(ctx, o.asExperiment(faultsOf(under), h), &record); err != nil || !healthy {
		return &o.observation, err
	}
	if o.missed != "" {
		return &o.observation, unrecorded(o.missed)
	}
	err := s.checkHealthy(o.site, &o.observation, &record)
	if err == nil {
		return &o.observation, nil
	}
	record.Clean()
	hint := "Check that it works by itself, and that each upstream is running"
	if number > 0 {
		hint = "It passed before, so it may not be repeatable. A sweep runs it many times; --before can reset what it changes"
	} else if exit := o.out.Exit; s.Target.command != nil && exit != nil && exit.Signal == "" && record.Verdict != report.Pass && !reachedNothing(o.wire.Entries) {
		hint += fmt.Sprintf(". If that is its answer when all is well, add --healthy-exit %d", exit.Code)
	}
	return &o.observation, fmt.Errorf("%w. %s.\n%s", err, hint, record.Explain())
}

// visitAgain learns what the probe prints at addresses that it has seen before, as it will have when its recovery is checked.
func (o *observer) visitAgain(ctx context.Context, _ *experiment.Run) (fit bool, err error) {
	if err := o.prepareProbe(ctx); err != nil {
		return false, err
	}
	_, o.after, err = o.probe(ctx, o.deadline)
	return true, err
}

func (s *sweeper) checkHealthy(site *script.Site, run *observation, record *report.Case) error {
	wanted, err := site.Checks(s.Target.Healthy)
	if err != nil {
		return err
	}
	record.Add(wanted.JudgeOutput(run.out)...)
	if record.Verdict != report.Pass {
		return errors.New("the probe fails with no fault injected")
	}
	for _, link := range run.crossed {
		// A client may try TLS first, and then HTTP.
		seen := slices.ContainsFunc(run.wire.Entries, func(e journal.Entry) bool { return e.Link == link && e.IsRequest() })
		if why := run.wire.Blind(link); why != "" && (!seen || slices.Contains(run.wire.Dropped, link)) {
			return fmt.Errorf("%s; if it is not HTTP, give its upstream as host:port", why)
		}
	}
	for _, e := range run.wire.Entries {
		if e.NamesUpstream && e.Link != s.entrance {
			return errors.New(evidence.LeadsRound(e.Link))
		}
	}
	return nil
}

// survey notes the links, and says which upstreams will be called before any is.
func (s *sweeper) survey(ctx context.Context, site *script.Site) error {
	links, err := site.Instance.Network.Links(ctx)
	if err != nil {
		return err
	}
	action, err := site.Probe()
	if err != nil {
		return err
	}
	s.links.learn(links)
	for _, service := range site.Instance.Services {
		if action.HTTP != nil && strings.Contains(action.HTTP.URL+"/", site.Instance.Addr(service.Name())+"/") {
			s.front = service.Name()
		}
	}
	var upstreams []string
	for _, l := range links {
		if l.Captured != nil {
			continue
		}
		if action.HTTP != nil {
			if target, err := url.Parse(action.HTTP.URL); err == nil && strings.Contains(l.URL+"/", target.Host+"/") {
				s.entrance = l.Name
			}
		}
		upstreams = append(upstreams, fmt.Sprintf("%s (%s)", cmp.Or(l.Upstream, "a stub"), l.Name))
	}
	if upstreams != nil {
		s.Progress.Say("Calling " + strings.Join(upstreams, ", ") + " many times; writes will be repeated.")
	}
	return nil
}

func (s *sweeper) noteCalls(why string, calls []*call) {
	if len(calls) > 0 {
		s.note(why + report.Shorten(strings.Join(slices.Sorted(slices.Values(report.Each(calls, (*call).key))), "; "), 600))
	}
}

func reachedNothing(entries []journal.Entry) bool {
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.End != journal.Unreachable })
}
