package sweep

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/report"
)

// schedule starts attempts, and keeps them in the order of their trials.
type schedule struct {
	*sweeper
	ctx      context.Context // ends early if the probe stays broken
	attempts []*attempt
	putOff   []*attempt // waits that would hold up quicker cases
}

// add returns once those of the trials that are not slow have ended. Slow ones go first if they can wait side by side, and otherwise last.
func (s *schedule) add(trials []*trial) (added []*attempt) {
	const keptForQuick = 4
	s.Progress.Expect(len(trials))
	for _, t := range trials {
		added = append(added, &attempt{trial: t, done: make(chan struct{})})
	}
	s.attempts = append(s.attempts, added...)
	slow := slices.DeleteFunc(slices.Clone(added), isQuick)
	// A hang goes first, since what it shows may shorten the other waits.
	slices.SortStableFunc(slow, func(a, b *attempt) int {
		return slices.Index(report.FailureModes(), a.mode.name) - slices.Index(report.FailureModes(), b.mode.name)
	})
	for _, a := range slow {
		if s.overlaps && len(s.pool.open) < mostOpen-keptForQuick {
			s.start(a)
		} else {
			s.putOff = append(s.putOff, a)
		}
	}
	quick := slices.DeleteFunc(slices.Clone(added), isSlow)
	for _, a := range quick {
		s.start(a)
	}
	for _, a := range quick {
		<-a.done
	}
	return added
}

func (s *sweeper) isOverBudget() bool { return s.Budget > 0 && time.Since(s.result.Started) > s.Budget }

func isSlow(a *attempt) bool { return a.mode.slow }

func isQuick(a *attempt) bool { return !a.mode.slow }

// finish returns once all attempts have ended.
func (s *schedule) finish() {
	for _, a := range s.putOff {
		s.start(a)
	}
	s.putOff = nil
	for _, a := range s.attempts {
		<-a.done
	}
}

func (s *schedule) start(a *attempt) {
	seat := s.pool.take(s.ctx)
	if seat == nil {
		close(a.done)
		return
	}
	if s.isOverBudget() {
		a.leftOut = overBudget
		seat.leave()
		close(a.done)
		return
	}
	go func() {
		defer close(a.done)
		defer seat.leave()
		s.run(s.ctx, seat, a, false)
		// Where the fault fired only once, the run was already that of once. A second hang would be the same finding.
		if a.once != nil && a.hits > 1 && a.isCase() && a.result.Grade() != report.Hung && s.ctx.Err() == nil && !s.isOverBudget() {
			s.Progress.Expect(1)
			a.next = &attempt{trial: a.once}
			s.run(s.ctx, seat, a.next, false)
		}
	}()
}

// withFollowers puts each attempt's once after it.
func withFollowers(attempts []*attempt) (all []*attempt) {
	for _, a := range attempts {
		all = append(all, a)
		if a.next != nil {
			all = append(all, a.next)
		}
	}
	return all
}

// waits knows the links on which the program has waited out the deadline. To do so again would show the same finding.
type waits struct{ hung, trickled sync.Map }

func (w *waits) note(t *trial, grade report.Grade) {
	if grade == report.Hung && t.mode.slow {
		w.hung.Store(t.call.link, true)
	} else if grade == report.Slow && t.mode.trickles {
		w.trickled.Store(t.call.link, true)
	}
}

// shortWait is long enough to see what a call with a timeout of its own comes to.
const shortWait = 5 * time.Second

// limit is how long a trial is waited for.
func (w *waits) limit(t *trial, deadline time.Duration) time.Duration {
	_, hung := w.hung.Load(t.call.link)
	_, trickled := w.trickled.Load(t.call.link)
	short := (t.base.slowest() + shortWait).Round(time.Second)
	if (t.mode.slow && hung || t.mode.trickles && trickled) && short <= deadline/2 {
		return short
	}
	return deadline
}
