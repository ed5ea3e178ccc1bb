package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// round is the drill of one case.
type round struct {
	Options
	of        *replayfile.Case
	rehearsal *rehearsal
	progress  report.Progress
	result    report.Case

	instance *topology.Instance
	probes   *prober
	calls    *callCounter
	aborted  string
	err      error // kept until the end, so that what was measured is still reported

	log                *probeLog
	watched, recovered bool // recovery was waited for, and came
}

func (r *round) run(ctx context.Context, w *experiment.Worker) {
	_, _ = w.Conduct(ctx, experiment.Experiment{
		Topology: r.of.Topology, Command: "drill",
		Healthy: r.baseline, Schedule: []experiment.Stage{{During: r.fault}, {During: r.recovery}}, Conclude: r.conclude,
	}, &r.result) // the result has the error
	if r.probes != nil {
		r.probes.stop()
	}
	if r.result.Verdict == report.Pass && r.rehearsal.playsWhole {
		r.rehearsal.playWhole(ctx, w, &r.result)
	}
}

func (r *round) invalid(why string) { r.result.Add(report.Problem{Got: why, Invalid: true}) }

func (r *round) conclude(ctx context.Context, run *experiment.Run) (fit bool, err error) {
	if ctx.Err() == nil {
		run.RequireFired()
	}
	err = errors.Join(r.err, r.calls.update(context.WithoutCancel(ctx)))
	r.result.Drill = measure(r.log, r.calls, run.Faults.Refusing(), r.recovered)
	r.result.Drill.Aborted, r.result.Drill.CutShort = r.aborted, !r.watched
	r.result.Steps = append(r.result.Steps, r.log.examples()...)
	if r.watched && r.result.Verdict != report.Invalid {
		r.result.Add(r.judge(r.result.Drill, r.log)...)
	}
	if died := r.instance.Died(); died != nil {
		r.result.Add(report.Problem{Got: died.Error()})
	}
	return err == nil && r.result.Verdict == report.Pass, err
}

// baseline reports whether every probe that began in it was healthy.
func (r *round) baseline(ctx context.Context, run *experiment.Run) (healthy bool, err error) {
	r.instance = run.Instance
	ready, err := r.rehearsal.prepare(ctx, run)
	if err != nil || !ready {
		return false, err
	}
	r.calls, err = newCallCounter(ctx, r.instance.Network)
	if err != nil {
		return false, err
	}
	r.probes = startProber(ctx, r.rehearsal, r.instance, r.interval())
	var last progress
	err = r.await(ctx, "baseline", r.Baseline, func(p progress) bool {
		last = p
		return p.failed > 0 || p.answeredTo >= r.Baseline || p.waiting >= MaxWaiting
	})
	if err != nil || last.failed == 0 && last.waiting < MaxWaiting {
		return err == nil, err
	}
	log := r.probes.stop()
	r.invalid("the probe is not healthy before any fault, so nothing was injected")
	if log.unhealthy == nil {
		r.invalid(tooManyWaiting)
	} else {
		r.result.Add(log.unhealthy.problems...)
		run.Steps = append(run.Steps, log.unhealthy.step)
	}
	return false, nil
}

var tooManyWaiting = fmt.Sprintf("%d probes are waiting for an answer; lower --rate, or give the probe a timeout", MaxWaiting)

func (r *round) fault(ctx context.Context, _ *experiment.Run) error {
	r.probes.awaitMidway(ctx)
	onset := r.probes.mark(&r.probes.onset)
	breaking, cancel := context.WithCancel(ctx)
	defer cancel()
	broken := make(chan []report.Problem, 1)
	go func() { broken <- r.rehearsal.script.Play(breaking, r.rehearsal.breaking) }()
	var problems []report.Problem
	ready := false
	r.err = r.await(ctx, "fault", r.Hold, func(p progress) bool {
		select {
		case problems = <-broken:
			ready = true
		default:
		}
		// Until the fault is in place, its steps may be acting on the services.
		r.aborted = r.abortReason(p, onset)
		if ready && r.instance.Died() != nil {
			r.aborted = "a service died"
		}
		return problems != nil || r.aborted != "" || ready && p.now-onset >= r.Hold
	})
	cancel()
	if !ready {
		<-broken
	}
	r.result.Add(problems...)
	r.probes.mark(&r.probes.cleared)
	return nil
}

func (r *round) abortReason(p progress, onset time.Duration) string {
	switch link, calls := r.calls.most(r.probes.began.Add(onset), p.sinceOnset); {
	case p.waiting >= MaxWaiting:
		return tooManyWaiting
	case r.AbortFailures != nil && p.failed > *r.AbortFailures:
		return fmt.Sprintf("over %s failed", report.Count(*r.AbortFailures, "probe"))
	case r.AbortLatency > 0 && p.slowest > r.AbortLatency:
		return "a probe took over " + conf.FormatDuration(r.AbortLatency)
	case r.AbortCalls > 0 && calls > r.AbortCalls:
		return fmt.Sprintf("link %s took %.1f calls for each probe, over %v", link, calls, r.AbortCalls)
	}
	return ""
}

// recovery waits for healthy to hold and stay, and then ends the probing.
func (r *round) recovery(ctx context.Context, run *experiment.Run) error {
	if r.err == nil && r.result.Verdict != report.Invalid {
		r.err = r.await(ctx, "recovery", 0, func(p progress) bool {
			r.recovered = p.healthyFor >= r.Settle
			return r.recovered || p.now-p.cleared > r.GiveUp+r.Settle+2*r.interval() || r.instance.Died() != nil
		})
		r.watched = r.err == nil
	}
	r.log = r.probes.stop()
	run.Felt = r.log.unhealthy != nil
	return nil
}

// await shows progress until done holds. length is how long the phase is meant to be, if that is known.
func (r *round) await(ctx context.Context, phase string, length time.Duration, done func(progress) bool) error {
	const pace, readEvery, printEvery = 10 * time.Millisecond, 200 * time.Millisecond, 10 * time.Second
	start, before := time.Now(), r.probes.progress()
	read, printed := start, start
	heading := r.result.Name() + ": " + phase
	if length > 0 {
		heading += " for " + conf.FormatDuration(length)
	}
	r.progress.Say(heading)
	defer r.progress.Status("")
	for ticks := time.Tick(pace); ; {
		p := r.probes.progress()
		if p.err != nil || done(p) {
			return p.err
		}
		if time.Since(read) >= readEvery {
			if err := r.calls.update(ctx); err != nil {
				return err
			}
			read = time.Now()
			status := fmt.Sprintf("  %s %s: %d healthy, %d failed, %d waiting", phase, time.Since(start).Truncate(time.Second), p.healthy-before.healthy, p.failed-before.failed, p.waiting)
			if p.detected != nil {
				status += "; detected after " + report.Seconds(p.detected.Seconds())
			}
			r.progress.Status(status)
			if time.Since(printed) >= printEvery {
				r.progress.Heartbeat(status)
				printed = printed.Add(printEvery)
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
