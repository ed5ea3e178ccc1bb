package sweep

import (
	"context"
	"fmt"
	"math"

	"github.com/faultproxy/faultproxy/internal/report"
)

// Planned is a case that a sweep would run.
type Planned struct {
	Link  string `json:"link"`
	Call  string `json:"call"`
	Fault string `json:"fault"`
}

// Plan is what a sweep would do, apart from its fallbacks. The times are in seconds.
type Plan struct {
	Cases []Planned `json:"cases"`
	// Seconds is the time if the program never waits, and WithWaits if it waits out the deadline.
	Seconds   float64 `json:"seconds"`
	WithWaits float64 `json:"seconds_with_waits"`
	// InTurn is WithWaits if runs turn out to disturb each other.
	InTurn float64 `json:"seconds_in_turn"`
}

// MakePlan learns the probe's calls, and lists the cases without running them.
func MakePlan(ctx context.Context, o Options) (*Plan, error) {
	s := newSweeper(o)
	defer s.pool.close()
	trials, _, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	} else if s.seeksFallback {
		return nil, s.nothingSelected()
	}
	plan, slow, links := &Plan{Cases: []Planned{}}, 0, map[string]bool{}
	for _, t := range trials {
		plan.Cases = append(plan.Cases, Planned{t.call.link, t.call.String(), t.name()})
		// It also runs if the program turns out to retry.
		if t.once != nil && t.call.fewestMade > 1 {
			plan.Cases = append(plan.Cases, Planned{t.call.link, t.call.String(), t.once.name()})
		}
		if t.mode.slow {
			slow, links[t.call.link] = slow+1, true
		}
	}
	const runsForACase = 2 // most are followed by a healthy one
	jobs, deadline := float64(s.jobs()), o.Deadline.Seconds()
	plan.Seconds = float64(healthyRuns+1)*s.healthy.slowest().Seconds() + float64(runsForACase*len(plan.Cases))*s.healthy.slowest().Seconds()/jobs
	full := min(slow, max(len(links), s.jobs()))
	plan.InTurn = plan.Seconds + math.Ceil(float64(full)/jobs)*deadline + math.Ceil(float64(slow-full)/jobs)*min(deadline, shortWait.Seconds())
	plan.WithWaits = plan.InTurn
	if s.mayOverlap() && slow > 0 {
		plan.WithWaits = min(plan.InTurn, plan.Seconds+deadline)
	}
	return plan, nil
}

// Estimate puts the times in words.
func (p *Plan) Estimate() string {
	about := func(seconds float64) string { return report.Seconds(math.Ceil(seconds)) }
	text := fmt.Sprintf("%s, in about %s", report.Count(len(p.Cases), "case"), about(p.Seconds))
	if p.WithWaits > p.Seconds {
		text += fmt.Sprintf("; %s if it has no timeout", about(p.WithWaits))
	}
	if p.InTurn > p.WithWaits {
		text += fmt.Sprintf(", and %s if its runs also have to take turns", about(p.InTurn))
	}
	return text + ". Its own timeouts, retries, fallbacks and combinations add to that."
}
