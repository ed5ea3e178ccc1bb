package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// round is the drill of one case.
type round struct {
	Options
	of        *replay.Case
	rehearsal *replay.Rehearsal
	progress  report.Progress
	result    report.Case

	copy    *topology.Instance
	probes  *prober
	calls   *callCounter
	aborted string
}

func (r *round) run(ctx context.Context, bench *replay.Bench) {
	c, err := bench.Copy(ctx, r.of.Topology)
	r.result.Started = time.Now()

	if err == nil {
		r.copy = c
		err = r.play(ctx)
	}
	if err == nil && r.result.Verdict == report.Pass {
		r.rehearsal.PlayWhole(ctx, bench, &r.result)
	}
	if ctx.Err() != nil {
		err = errors.New("the drill was interrupted")
	}
	if err != nil {
		r.invalid(err.Error())
	}
	r.result.Seconds = time.Since(r.result.Started).Seconds()
	r.result.Clean()
	if r.result.Verdict != report.Pass {
		bench.Discard()
	}
}

func (r *round) invalid(why string) { r.result.Add(report.Problem{Got: why, Invalid: true}) }

func (r *round) play(ctx context.Context) (err error) {
	if err := r.rehearsal.Prepare(ctx, r.copy, &r.result); err != nil || r.result.Verdict != report.Pass {
		return err
	}
	if r.calls, err = newCallCounter(ctx, r.copy.Network); err != nil {
		return err
	}

	r.probes = startProber(ctx, r.rehearsal, r.copy, r.interval())
	defer r.probes.stop()
	if healthy, err := r.baseline(ctx); err != nil || !healthy {
		return err
	}
	if err := r.rehearsal.Watch(ctx); err != nil {
		return err
	}
	r.probes.awaitMidway(ctx)
	err = r.fault(ctx)
	r.probes.mark(&r.probes.cleared)
	r.rehearsal.Mend(ctx, &r.result)
	recovered, watched := false, false
	if err == nil && r.result.Verdict != report.Invalid {
		recovered, err = r.recovery(ctx)
		watched = err == nil
	}
	log := r.probes.stop()
	err = errors.Join(err, r.calls.update(context.WithoutCancel(ctx)), r.rehearsal.Record(ctx, &r.result, log.unhealthy != nil))
	r.result.Drill = measure(log, r.calls, r.rehearsal.Refusing(), recovered)
	r.result.Drill.Aborted, r.result.Drill.CutShort = r.aborted, !watched
	r.result.Steps = append(r.result.Steps, log.examples()...)
	if watched && r.result.Verdict != report.Invalid {
		r.result.Add(r.judge(r.result.Drill, log)...)
	}
	if died := r.copy.Died(); died != nil {
		r.result.Add(report.Problem{Got: died.Error()})
	}
	return err
}

// baseline reports whether every probe that began in it was healthy.
func (r *round) baseline(ctx context.Context) (healthy bool, err error) {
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
		r.result.Steps = append(r.result.Steps, log.unhealthy.step)
	}
	return false, errors.Join(r.rehearsal.Record(ctx, &r.result, false), r.copy.Died())
}

var tooManyWaiting = fmt.Sprintf("%d probes are waiting for an answer; lower --rate, or give the probe a timeout", MaxWaiting)

func (r *round) fault(ctx context.Context) error {
	onset := r.probes.mark(&r.probes.onset)
	breaking, cancel := context.WithCancel(ctx)
	defer cancel()
	broken := make(chan []report.Problem, 1)
	go func() { broken <- r.rehearsal.Break(breaking) }()
	var problems []report.Problem
	ready := false
	err := r.await(ctx, "fault", r.Hold, func(p progress) bool {
		select {
		case problems = <-broken:
			ready = true
		default:
		}
		// Until the fault is in place, its steps may be acting on the services.
		if r.aborted = r.abortReason(p, onset); ready && r.copy.Died() != nil {
			r.aborted = "a service died"
		}
		return problems != nil || r.aborted != "" || ready && p.now-onset >= r.Hold
	})
	if cancel(); !ready {
		<-broken
	}
	r.result.Add(problems...)
	return err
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

// recovery reports whether healthy came to hold and stay.
func (r *round) recovery(ctx context.Context) (recovered bool, err error) {
	err = r.await(ctx, "recovery", 0, func(p progress) bool {
		recovered = p.healthyFor >= r.Settle
		return recovered || p.now-p.cleared > r.GiveUp+r.Settle+2*r.interval() || r.copy.Died() != nil
	})
	return recovered, err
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
