package experiment

import (
	"context"
	"errors"
	"time"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Run is an experiment that is under way.
type Run struct {
	Instance *topology.Instance
	Result   *report.Case
	Window   *evidence.Window
	Faults   *Injection
	Steps    []report.Step
	Wire     *evidence.Wire // once it is recorded

	// Felt says that a user saw trouble while something was broken.
	Felt bool
	// Lost says that a service would not come back.
	Lost bool

	receipts []service.Receipt
	holds    map[string]time.Time
	closeErr error
	settled  bool
}

// NewRun starts to watch an instance.
func NewRun(ctx context.Context, instance *topology.Instance, result *report.Case) (*Run, error) {
	r := &Run{Instance: instance, Result: result, Faults: NewInjection(instance.Network)}
	return r, errors.Join(instance.StartDigests(ctx), r.watch(ctx))
}

// watch starts the evidence afresh.
func (r *Run) watch(ctx context.Context) (err error) {
	r.Window, err = evidence.OpenWindow(ctx, r.Instance)
	return err
}

// Record ends the faults, and puts the evidence into the result.
func (r *Run) Record(ctx context.Context) (err error) {
	r.Result.Receipts = r.receipts
	r.Settle(ctx)
	// Reading first keeps what the clearing itself does out of the evidence.
	r.Wire, err = r.Window.Wire(context.WithoutCancel(ctx))
	r.closeFaults(ctx)
	if err := errors.Join(err, r.closeErr); err != nil {
		return err
	}
	r.Result.Steps, r.Result.Faults = r.Steps, r.Faults.Report(r.Felt)
	r.Window.Record(r.Wire, r.Result)
	unfired := r.Faults.UnfiredKinds(r.Felt)
	for i := range r.Result.Wire {
		r.Result.Wire[i].Faults = journal.FaultsWithout(r.Result.Wire[i].Faults, unfired)
	}
	for _, note := range r.Instance.Uncaptured() {
		r.Result.Note(note)
	}
	if len(r.Result.Faults)+len(r.receipts) > 0 {
		r.Instance.LastBroken = time.Now()
	}
	return nil
}

func (r *Run) closeFaults(ctx context.Context) {
	r.closeErr = errors.Join(r.closeErr, r.Faults.Close(ctx))
}

// RequireFired makes the result invalid if a fault did not do what the case relied on.
// Those problems come first, since they explain whatever else went wrong.
func (r *Run) RequireFired() {
	others := r.Result.Problems
	r.Result.Problems = nil
	r.Result.Add(append(r.Faults.Judge(r.Wire.Unparsed, r.Felt), others...)...)
}

// AwaitRecovery reports whether healthy comes to hold within a time, before any service dies. usual is how long it takes when all is well.
// A slow probe is not a slow recovery, but one that waits for the service to recover is, so it is told how long it may take.
func (r *Run) AwaitRecovery(ctx context.Context, within, usual time.Duration, healthy func(limit time.Duration) bool) (recovered bool) {
	const noise, inARow = 250 * time.Millisecond, 3
	allowed := within + usual + usual/4 + noise
	deadline, again := time.Now().Add(allowed), 0
	wait.Within(ctx, within, func() bool {
		if r.Instance.Died() != nil {
			return true
		}
		recovered = healthy(max(time.Until(deadline).Round(time.Millisecond), time.Millisecond))
		for i := 0; i < again && recovered; i++ {
			recovered = healthy(allowed)
		}
		again = inARow - 1 // what has been unhealthy may be healthy only by turns
		return recovered
	})
	return recovered
}

// Settle gives open requests a moment to end, after the last thing that the run does. Only the first call waits.
func (r *Run) Settle(ctx context.Context) {
	if !r.settled {
		r.Window.Settle(ctx)
	}
	r.settled = true
}
