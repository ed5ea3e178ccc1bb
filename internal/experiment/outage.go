package experiment

import (
	"context"
	"time"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Faulted reports whether anything is broken on purpose right now.
func (r *Run) Faulted() bool {
	for _, running := range r.Instance.Services {
		if running.Outage() != "" {
			return true
		}
	}
	return r.Faults.active()
}

// LinkFaults stands for a case's link faults among its holds, which are otherwise by service.
const LinkFaults = ""

// Hold keeps a service that is down, or LinkFaults, from being mended for so long.
func (r *Run) Hold(what string, d time.Duration) {
	if r.holds == nil {
		r.holds = map[string]time.Time{}
	}
	if until := time.Now().Add(d); until.After(r.holds[what]) {
		r.holds[what] = until
	}
}

// Clear ends the faults of one link or profile, or all of them, once their hold is over.
func (r *Run) Clear(ctx context.Context, name string) error {
	r.awaitHold(ctx, LinkFaults)
	r.Window.Settle(ctx)
	return r.Faults.clear(ctx, name)
}

// mend ends a stage at once.
func (r *Run) mend(ctx context.Context) {
	r.holds = nil
	r.closeFaults(ctx)
	r.putBack(ctx)
}

func (r *Run) awaitHold(ctx context.Context, what string) {
	if until, held := r.holds[what]; held {
		wait.Sleep(ctx, time.Until(until))
		delete(r.holds, what)
	}
}

// Act does something to a service, and keeps the receipt whatever comes of it.
func (r *Run) Act(ctx context.Context, name string, action service.Action, note string) error {
	target, err := r.Instance.Service(name)
	if err != nil {
		return err
	}
	if action.Undo() == "" {
		r.awaitHold(ctx, name)
	}
	receipt, err := target.Do(ctx, action)
	if note != "" {
		receipt.Note = note
	}
	r.receipts = append(r.receipts, receipt)
	return err
}

// putBack starts and resumes what the steps left down.
// A case that has failed does not sit out its holds.
func (r *Run) putBack(ctx context.Context) {
	if r.Result.Verdict != report.Pass {
		r.holds = nil
	}
	r.awaitHold(ctx, LinkFaults)
	for _, broken := range r.Instance.Services {
		if broken.Outage() == "" {
			continue
		}
		if r.Lost || ctx.Err() != nil {
			return
		}
		// Link faults go first, since they might keep a service from starting.
		r.closeFaults(ctx)
		if err := r.Act(ctx, broken.Name(), broken.Outage().Undo(), "put back at the end of the case"); err != nil {
			r.Result.Add(report.Problem{Got: err.Error()})
			r.Lost = true
			return
		}
	}
}
