package sweep

import (
	"context"
	"slices"
)

// fallbackTrials sweeps each call that appeared only under a fault, with the first such fault held.
func (s *sweeper) fallbackTrials(ctx context.Context, done []*attempt) (trials []*trial, err error) {
	isKnown := func(c *call) bool {
		return slices.ContainsFunc(s.known, func(known *call) bool { return known.key() == c.key() })
	}
	tried := map[string]bool{}
	done = slices.DeleteFunc(slices.Clone(done), func(a *attempt) bool { return !a.isCase() })
	for _, first := range done {
		for _, c := range first.others {
			if isKnown(c) || tried[c.key()] || ctx.Err() != nil {
				continue
			}
			tried[c.key()] = true
			under := firstQuick(slices.DeleteFunc(slices.Clone(done), func(a *attempt) bool {
				return !slices.ContainsFunc(a.others, func(other *call) bool { return other.key() == c.key() })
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
