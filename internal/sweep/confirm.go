package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

// casesOf returns the attempts that make cases, and those cases.
func casesOf(all []*attempt) (attempts []*attempt, cases []report.Case) {
	cases = []report.Case{}
	for _, a := range all {
		if a.isCase() {
			attempts, cases = append(attempts, a), append(cases, a.result)
		}
	}
	return attempts, cases
}

func (s *sweeper) runAlone(ctx context.Context, a *attempt) {
	if seat := s.pool.take(ctx); seat != nil {
		defer seat.leave()
		s.Progress.Expect(1)
		s.run(ctx, seat, a, true)
	}
}

// retryMissed runs again what did not make its call. A call that healthy runs all made, and that now never comes, leaves the sweep in doubt.
func (s *sweeper) retryMissed(ctx context.Context, attempts []*attempt) {
	for _, a := range attempts {
		if a.leftOut != notMade || a.when != report.Always || a.combined || s.halted.Load() {
			continue
		}
		s.runAlone(ctx, a)
		if a.leftOut == notMade && len(a.base.under) == 0 && !s.halted.Load() {
			a.leftOut = ""
			a.result.Add(report.InvalidAt(conf.Pos{}, "the fault never fired: the probe no longer makes the call. If it keeps a cache, empty that with --before"))
		}
	}
}

// confirm runs one case of each finding that fails the sweep again, with nothing else running. If that case then shows something else, the next is tried.
func (s *sweeper) confirm(ctx context.Context, all []*attempt) {
	for ctx.Err() == nil && !s.halted.Load() {
		a := s.nextToConfirm(all)
		if a == nil {
			return
		}
		was := a.result.Grade()
		s.runAlone(ctx, a)
		if now := a.result.Grade(); now != was && ctx.Err() == nil {
			s.note(fmt.Sprintf("%s was %s, but not when it was run again alone.", a.result.Name(), was))
		}
	}
}

func (s *sweeper) nextToConfirm(all []*attempt) *attempt {
	attempts, cases := casesOf(all)
	for _, f := range report.FindingsOf(cases) {
		if !s.fails(f.Grade) || cases[f.Cases[0]].Swept.Confirmed {
			continue
		}
		var alike []*attempt
		for _, i := range f.Cases {
			if cases[i].Verdict == f.Gate {
				alike = append(alike, attempts[i])
			}
		}
		return cheapest(alike)
	}
	return nil
}

// cheapest picks the first of the attempts that had least to wait for. It goes by what they did and
// never by how long they took, or a busy machine would change what a seeded sweep tries and reports.
func cheapest(attempts []*attempt) *attempt {
	cost := func(a *attempt) []uint64 {
		var outlastsDeadline, wasToldToWait uint64
		if a.mode.slow {
			outlastsDeadline = 1
		}
		if slices.ContainsFunc(a.result.Wire, func(e journal.Entry) bool { return e.RetryAfter > 0 }) {
			wasToldToWait = 1
		}
		return []uint64{outlastsDeadline, uint64(a.when), max(a.hits, 1), wasToldToWait}
	}
	return slices.MinFunc(attempts, func(a, b *attempt) int { return slices.Compare(cost(a), cost(b)) })
}

// noteLeftOut says which trials made no case, and why.
func (s *sweeper) noteLeftOut(attempts []*attempt) {
	for _, why := range []leftOut{noBody, notMade, notPooled, notLookedUp, notRecorded, alreadyHung, overBudget} {
		var names []string
		for _, a := range attempts {
			if a.leftOut == why {
				names = append(names, a.call.String()+": "+a.name())
			}
		}
		if names != nil && !s.halted.Load() {
			s.note(fmt.Sprintf("Left out %s, since %s: %s.", report.Count(len(names), "case"), why, report.Shorten(strings.Join(names, "; "), 200)))
		}
	}
}
