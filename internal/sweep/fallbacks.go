package sweep

import (
	"context"
	"slices"
)

// isNew reports a call that has not been swept. Fallbacks are learnt only between the cases of a topology with services.
func (s *sweeper) isNew(c *call) bool { return !slices.ContainsFunc(s.known, c.isSame) }

// fallbackTrials sweeps each call that appeared only under a fault, with the first such fault held.
func (s *sweeper) fallbackTrials(ctx context.Context, done []*attempt) (trials []*trial, err error) {
	isKnown := func(c *call) bool { return !s.isNew(c) || slices.ContainsFunc(s.unsteady, c.isSame) }
	tried := map[string]bool{}
	done = slices.DeleteFunc(slices.Clone(done), func(a *attempt) bool { return !a.isCase() || len(a.withThoseBeneath()) >= s.Depth })
	for _, first := range done {
		for _, c := range first.others {
			if isKnown(c) || tried[c.key()] || ctx.Err() != nil {
				continue
			}
			tried[c.key()] = true
			under := cheapest(slices.DeleteFunc(slices.Clone(done), func(a *attempt) bool {
				return !slices.ContainsFunc(a.others, c.isSame)
			}))
			base, err := s.learn(ctx, under.withThoseBeneath())
			if err != nil {
				return nil, err
			}
			fresh := slices.DeleteFunc(slices.Clone(base.calls), isKnown)
			s.known, trials = append(s.known, fresh...), append(trials, trialsOf(fresh, base, s.Deadline)...)
		}
	}
	return s.selected(trials), nil
}
