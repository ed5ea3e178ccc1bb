package sweep

import (
	"context"
	"slices"

	"github.com/faultproxy/faultproxy/internal/report"
)

// findFragile runs again each hang that failed the probe, where the probe does without that call if it fails at once.
func (s *sweeper) findFragile(ctx context.Context, attempts []*attempt) {
	for _, a := range attempts {
		if !a.isCase() || a.mode.name != hang(nil).name || a.when != report.Always || a.outcome.survived || s.halted.Load() ||
			a.result.Grade() != report.Named && a.result.Grade() != report.Vague {
			continue
		}
		if s.quickFailureOf(ctx, a.trial, attempts).outcome.survived {
			a.dispensable = true
			s.runAlone(ctx, a)
		}
	}
}

// quickFailureOf returns the attempt in which the same call is reset. It makes one if a selection or a shard has left that out.
func (s *sweeper) quickFailureOf(ctx context.Context, t *trial, attempts []*attempt) *attempt {
	isIt := func(other *trial) bool {
		return other.call == t.call && other.base == t.base && other.when == report.Always && other.mode.name == reset(nil).name
	}
	if i := slices.IndexFunc(attempts, func(a *attempt) bool { return isIt(a.trial) }); i >= 0 {
		return attempts[i]
	}
	trials := trialsOf([]*call{t.call}, t.base, s.Deadline)
	quick := &attempt{trial: trials[slices.IndexFunc(trials, isIt)]}
	s.runAlone(ctx, quick)
	return quick
}

func (g *grader) fragile() *ruling {
	if !g.dispensable || !g.failed {
		return nil
	}
	return rule(report.Fragile, "Give this call a timeout that ends well before that of whatever waits for its caller.",
		"%s when %s, though it does without that call if it fails at once", g.outcome(), g.truth())
}
