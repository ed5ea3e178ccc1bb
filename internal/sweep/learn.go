package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
)

// healthyRuns is how many runs a baseline is learnt from, after one that warms caches.
const healthyRuns = 3

// learn runs the probe several times, healthy or under faults that bring out a fallback.
func (s *sweeper) learn(ctx context.Context, under []*trial) (base *baseline, err error) {
	s.Progress.Status("learning what the probe does")
	defer s.Progress.Status("")
	s.Lab.Each(ctx, 1, 1, func(worker *experiment.Worker, _ int) {
		var runs []*observation
		runs, err = s.sample(ctx, worker, under)
		if err != nil {
			return
		}
		calls, unsteady := s.callsIn(runs)
		base = newBaseline(runs, calls, under)
		if len(unsteady) > 0 && s.result != nil && len(under) == 0 {
			s.note("Not swept, since only some healthy runs made them: " + strings.Join(unsteady, "; "))
		}
	})
	return base, cmp.Or(ctx.Err(), err)
}

func (s *sweeper) sample(ctx context.Context, w *experiment.Worker, under []*trial) (runs []*observation, err error) {
	healthy := len(under) == 0
	for i := range 1 + healthyRuns {
		o, record := &observer{sweeper: s, purpose: fmt.Sprint("learn", healthy, i)}, report.Case{Verdict: report.Pass}
		before := func(ctx context.Context, _ *experiment.Run) error {
			if healthy && i == 0 {
				return s.survey(ctx, o.site)
			}
			return nil
		}
		after := func(_ context.Context, run *experiment.Run) (fit bool, err error) {
			return healthy || run.Instance.Died() == nil, nil
		}
		_, err := w.Conduct(ctx, o.asExperiment(faultsOf(under), before, after), &record)
		if err != nil {
			return nil, err
		}
		if healthy {
			err = s.checkHealthy(o.site, &o.observation, &record)
		}
		if err != nil {
			record.Clean()
			hint := "Check that it works by itself, and that each upstream is running"
			if i > 0 {
				hint = "It passed before, so it may not be repeatable; a sweep runs it many times"
			}
			return nil, fmt.Errorf("%w. %s.\n%s", err, hint, record.Explain())
		}
		runs = append(runs, &o.observation)
	}
	return runs[1:], nil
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
		if why := run.wire.Blind(link); why != "" {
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
	s.protocols = map[string]*proto.Protocol{}
	var upstreams []string
	for _, l := range links {
		s.protocols[l.Name] = l.Protocol()
		if action.HTTP != nil {
			if target, err := url.Parse(action.HTTP.URL); err == nil && strings.Contains(l.URL+"/", target.Host+"/") {
				s.entrance = l.Name
			}
		}
		upstreams = append(upstreams, fmt.Sprintf("%s (%s)", cmp.Or(l.Upstream, "a stub"), l.Name))
	}
	s.Progress.Say("Calling " + strings.Join(upstreams, ", ") + " many times; writes will be repeated.")
	return nil
}
