// Package experiment takes a topology through a schedule of faults.
package experiment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Experiment is faults to put on a topology, with the probes to run meanwhile.
type Experiment struct {
	Topology *topology.Topology
	At       conf.Pos // where it is written
	Command  string   // as in "the run was interrupted"

	// Healthy comes before any fault. If it returns false, having said why in the result, no fault follows.
	Healthy  func(context.Context, *Run) (bool, error)
	Schedule []Stage
	// Conclude comes once all is mended and the evidence is in. It reports whether the instance is fit for another experiment.
	Conclude func(context.Context, *Run) (fit bool, err error)
}

// Stage is a set of faults, and how long they last: until During returns. That may add more, which end with them.
type Stage struct {
	Faults []toxics.Fault
	During func(context.Context, *Run) error
}

// Conduct takes an experiment from the boot to its result. An error makes that invalid, and is returned too.
// An instance that is not fit afterwards is discarded.
func (w *Worker) Conduct(ctx context.Context, e Experiment, result *report.Case) (fit bool, err error) {
	instance, err := w.Instance(ctx, e.Topology)
	result.Started = time.Now()
	if err == nil {
		fit, err = e.runOn(ctx, instance, result)
		instance.LastUsed = time.Now()
	}
	// A hold or a recovery may have been cut short.
	if ctx.Err() != nil && (err != nil || result.Verdict != report.Invalid) {
		err = fmt.Errorf("the %s was interrupted", e.Command)
	}
	if err != nil {
		result.Add(report.InvalidBecause(err, e.At))
	}
	result.Seconds = time.Since(result.Started).Seconds()
	result.Clean()
	if !fit {
		w.Discard()
	}
	return fit, err
}

func (e Experiment) runOn(ctx context.Context, instance *topology.Instance, result *report.Case) (fit bool, err error) {
	if err := instance.Died(); err != nil {
		return false, err
	}
	run, err := NewRun(ctx, instance, result)
	if err != nil {
		return false, err
	}
	healthy, err := e.Healthy(ctx, run)
	if err != nil {
		return false, err
	}
	if !healthy {
		return false, errors.Join(run.Record(ctx), instance.Died())
	}
	if err := run.watch(ctx); err != nil {
		return false, err
	}
	err = e.follow(ctx, run)
	run.putBack(ctx)
	if err := errors.Join(err, run.Record(ctx)); err != nil {
		return false, err
	}
	return e.Conclude(ctx, run)
}

// follow leaves the last stage's faults in place, so that the evidence can be read before they end.
func (e Experiment) follow(ctx context.Context, run *Run) error {
	for i, stage := range e.Schedule {
		if i > 0 {
			run.mend(ctx)
		}
		if len(stage.Faults) > 0 {
			if err := run.Faults.Add(ctx, stage.Faults); err != nil {
				return err
			}
		}
		if err := stage.During(ctx, run); err != nil {
			return err
		}
	}
	return nil
}
