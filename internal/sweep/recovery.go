package sweep

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/report"
)

// recoveries spares a command the healthy runs that would show nothing new. What one of those
// runs would have found is still there for a later one, since nothing resets a command's state.
type recoveries struct {
	mu        sync.Mutex
	seen      map[string]bool // ways of failing from which the probe has recovered
	unchecked []*attempt      // since the last healthy run
	culprit   *attempt        // the last of those, if the next healthy run failed
	stuck     string
}

// wayOfFailing is the same for runs that took the same path through the program, as far as can be seen from outside.
func wayOfFailing(t *trial, o *observation, r ruling) string {
	fault := t.ownFault().Kind.Name
	if t.mode.body != "" && t.mode.upstreamActs {
		fault = t.mode.name // a program may keep one bad body and not another
	}
	return fmt.Sprintln(t.call.key(), fault, r.grade, o.out.Outcome(), len(r.reading.missing), len(o.wire.Entries))
}

// gradeWithRecovery first runs the probe with no fault until it is healthy, unless there is no need.
func (j *judge) gradeWithRecovery(ctx context.Context, run *experiment.Run, others []*call, fired bool) ruling {
	t, way := j.attempt.trial, ""
	var first ruling
	if j.Target.isCommandAlone() {
		first = grade(t, &j.observation, others, j.Failing)
		way = wayOfFailing(t, &j.observation, first)
		if fired && !j.thorough && j.recoveries.spare(j.attempt, way, first.grade == report.Tolerated) {
			return first
		}
	}
	j.awaitRecovery(ctx, run)
	if j.after != nil {
		j.seat.lastHealthy = j.after.Body
	}
	r := first
	// Only a changed result can be explained by what the later run shows.
	if way == "" || j.stuck != "" || j.died != nil || first.reading.changed != "" && !first.reading.failed {
		r = grade(t, &j.observation, others, j.Failing)
	}
	if j.stuck == "" {
		j.recoveries.healthy(way, r.grade == first.grade)
	} else if r.grade == report.Stuck {
		r.evidence += j.recoveries.suspects(nil)
	}
	return r
}

func (o *observer) awaitRecovery(ctx context.Context, run *experiment.Run) {
	run.AwaitRecovery(ctx, o.Target.RecoverWithin(), o.healthy.slowest(), func(limit time.Duration) bool {
		o.after, o.stuck = o.probeHealthy(ctx, min(o.Deadline, limit))
		return o.stuck == ""
	})
	o.died = run.Instance.Died()
}

// stillBroken runs the probe with no fault until it is healthy. It says how it is broken if it never is.
func (s *sweeper) stillBroken(ctx context.Context) string {
	seat := s.pool.take(ctx)
	if seat == nil {
		return ""
	}
	defer seat.leave()
	o := s.newObserver(fmt.Sprint("recovery", s.runs.Add(1)))
	e := o.asExperiment(nil, hooks{})
	e.Schedule = []experiment.Stage{{During: func(ctx context.Context, run *experiment.Run) error {
		o.awaitRecovery(ctx, run)
		return nil
	}}}
	if _, err := seat.conduct(ctx, e, new(report.Case)); err != nil && ctx.Err() == nil {
		return err.Error()
	}
	return o.stuck
}

// spare reports whether an attempt needs no healthy run after it.
func (r *recoveries) spare(a *attempt, way string, endedHealthy bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen[way] || endedHealthy {
		r.unchecked = append(r.unchecked, a)
		return true
	}
	return false
}

// healthy follows a healthy run. If typical, a run that fails in the same way gets the same grade without one.
func (r *recoveries) healthy(way string, typical bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]bool{}
	}
	r.seen[way], r.unchecked = typical, nil
}

// blameEarlier puts a probe that is broken down to the last attempt that had no healthy run after it, if there is one.
func (r *recoveries) blameEarlier(stuck string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unchecked) > 0 && r.culprit == nil {
		r.culprit, r.stuck = r.unchecked[len(r.unchecked)-1], stuck
	}
	return r.culprit != nil
}

// suspects names the attempts, other than one, that may as well have broken the probe.
func (r *recoveries) suspects(other *attempt) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for _, a := range r.unchecked {
		if a != other {
			names = append(names, a.call.String()+": "+a.name())
		}
	}
	if names == nil {
		return ""
	}
	return ". It may also have come of an earlier case: " + report.Shorten(strings.Join(names, "; "), 300)
}

// checkTheLast makes up for the healthy runs that were spared, once all attempts have ended.
func (s *sweeper) checkTheLast(ctx context.Context) {
	r := s.recoveries
	if len(r.unchecked) > 0 && !s.halted.Load() {
		if stuck := s.stillBroken(ctx); stuck != "" && ctx.Err() == nil && r.blameEarlier(stuck) {
			s.halted.Store(true)
		}
	}
	if a := r.culprit; a != nil && a.isCase() {
		swept := a.result.Swept
		stuck := (&grader{trial: a.trial, observation: &observation{stuck: r.stuck}}).stuckAfter()
		swept.Grade, swept.Evidence, swept.Cure = stuck.grade, stuck.evidence+r.suspects(a), stuck.cure
		a.result.Verdict, swept.Accepted, swept.Changed = report.Fail, false, nil
		a.expect = s.endsInTime()
	}
}
