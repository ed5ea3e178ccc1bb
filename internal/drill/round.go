package drill

import (
	"cmp"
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

	instance  *topology.Instance
	probes    *prober
	calls     *callCounter
	watchers  watchers
	stage     *stage
	shown     *phase // the last whose heading was
	printed   time.Time
	read      time.Time
	before    progress // as it began
	aborted   string
	leftToRun bool  // a step failed for what may be the probes' doing, so a plain run is to decide
	err       error // kept until the end, so that what was measured is still reported

	log                *probeLog
	watched, recovered bool // recovery was waited for, and came
}

func (r *round) run(ctx context.Context, w *experiment.Worker) {
	_, _ = w.Conduct(ctx, experiment.Experiment{
		Topology: r.of.Topology, Command: "drill",
		Healthy: r.baseline, Schedule: []experiment.Stage{{During: r.play}, {During: r.recovery}}, Conclude: r.conclude,
	}, &r.result) // the result has the error
	if r.probes != nil {
		r.probes.stop()
	}
	r.watchers.stop()
	if r.result.Verdict == report.Pass {
		r.rehearsal.checkTheRest(ctx, w, &r.result)
	}
}

func (r *round) invalid(why string) { r.result.Add(report.Problem{Got: why, Invalid: true}) }

func (r *round) conclude(ctx context.Context, run *experiment.Run) (fit bool, err error) {
	if ctx.Err() == nil {
		run.RequireFired()
	}
	err = errors.Join(r.err, r.calls.update(context.WithoutCancel(ctx)))
	r.result.Drill = measure(r.log, r.calls, r.recovered)
	d := r.result.Drill
	d.Aborted, d.CutShort = r.aborted, !r.watched
	if !r.rehearsal.hasProbe() {
		d.Unprobed, d.Clear = true, nil
	}
	r.result.Steps = append(r.result.Steps, r.log.examples()...)
	judged, ranItsCourse := r.watched && r.result.Verdict != report.Invalid, r.goesOn()
	if judged {
		r.result.Add(r.judge(d, r.log)...)
	}
	for _, w := range r.watchers.all {
		d.Watches = append(d.Watches, w.measure(r.log, r.Settle))
		if w.last.Outcome != "" {
			r.result.Steps = append(r.result.Steps, w.last)
		}
		if judged && (ranItsCourse || r.leftToRun) {
			r.result.Add(w.judge(d.Watches[len(d.Watches)-1], r.log)...)
		}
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
	if err := r.startWatchers(ctx); err != nil {
		return false, err
	}
	err = r.await(ctx, r.probes.phases[0], r.Baseline, func(p progress) bool {
		last = p
		polled := r.watchers.every(func(w *watcher) bool { return w.answered > 0 || w.trouble != "" })
		return p.failed > 0 || p.answeredTo >= r.Baseline && polled || p.waiting >= MaxWaiting
	})
	if err = cmp.Or(err, r.calls.update(ctx)); err != nil || last.failed == 0 && last.waiting < MaxWaiting {
		return err == nil && r.watchers.every(func(w *watcher) bool { return w.checkBaseline(&r.result) }), err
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

// recovery waits for healthy to hold and stay, and for the watches, and then ends the probing.
func (r *round) recovery(ctx context.Context, run *experiment.Run) error {
	if r.err == nil && r.result.Verdict != report.Invalid {
		awaitsWatches := r.aborted == "" && r.result.Verdict == report.Pass
		r.err = r.await(ctx, r.probes.phases[len(r.probes.phases)-1], 0, func(p progress) bool {
			r.recovered = p.healthyFor >= r.Settle
			probed := r.recovered || p.now-p.cleared > r.GiveUp+r.Settle+2*r.interval()
			return probed && (!awaitsWatches || r.watchers.every(func(w *watcher) bool { return w.isOver(&r.Options, r.probes.onset, p) })) || r.instance.Died() != nil
		})
		r.watched = r.err == nil
	}
	r.watchers.stop()
	r.log = r.probes.stop()
	run.Felt = run.Felt || r.log.unhealthy != nil
	return nil
}

// await shows progress until done holds. length is how long the phase is meant to be, if that is known.
func (r *round) await(ctx context.Context, in *phase, length time.Duration, done func(progress) bool) error {
	const pace, readEvery = 10 * time.Millisecond, 200 * time.Millisecond
	if r.shown != in {
		r.shown, r.printed, r.before = in, time.Now(), r.probes.progress()
		heading := r.result.Name() + ": " + in.name
		if length > 0 {
			heading += " for " + conf.FormatDuration(length)
		}
		if r.rehearsal.stages() > 1 && in.cause != "" {
			heading += " (" + in.cause + ")"
		}
		r.progress.Say(report.Printable(heading))
	}
	defer r.progress.Status("")
	for ticks := time.Tick(pace); ; {
		p := r.probes.progress()
		if p.err != nil || done(p) {
			return p.err
		}
		if time.Since(r.read) >= readEvery {
			if err := r.calls.update(ctx); err != nil {
				return err
			}
			r.read = time.Now()
			r.showStatus(in, p)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *round) showStatus(in *phase, p progress) {
	const printEvery = 10 * time.Second
	status := fmt.Sprintf("  %s %s: %d healthy, %d failed, %d waiting", in.name, (p.now - in.from).Truncate(time.Second), p.healthy-r.before.healthy, p.failed-r.before.failed, p.waiting)
	if p.detected != nil {
		status += "; detected after " + report.Seconds(p.detected.Seconds())
	}
	r.watchers.every(func(w *watcher) bool {
		if w.isFiring() {
			status += "; " + report.Printable(w.name) + " fires"
		}
		return true
	})
	r.progress.Status(status)
	if time.Since(r.printed) >= printEvery {
		r.progress.Heartbeat(status)
		r.printed = r.printed.Add(printEvery)
	}
}
