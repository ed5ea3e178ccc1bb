package drill

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// sample is one probe. Its times count from the drill's start.
type sample struct {
	start, end time.Duration // end is zero while it waits
	healthy    bool
	expected   bool // it shows what the case expects under the fault
}

// example is a probe that stands for its like in the report.
type example struct {
	step     report.Step
	problems []report.Problem
}

// probeLog is what the probes have shown.
type probeLog struct {
	began          time.Time
	interval       time.Duration
	onset, cleared time.Duration // of the first fault and the last; zero until then
	ended          time.Duration
	samples        []sample
	phases         []*phase
	expectations   []*expectation

	// The first that was not healthy, and the last such after the faults.
	unhealthy, lingering *example
}

// phase lasts until the next begins.
type phase struct {
	name, cause string
	from, to    time.Duration // to is zero until then
	refusing    []string      // links whose calls nobody saw
}

// expectation is a step's expect, which some probe of its phase has to meet.
type expectation struct {
	checks *checks.Checks
	phase  *phase
	from   time.Duration
	met    *time.Duration // from the phase's start
	// The first probe that met it, and the last that did not.
	telling, unexpected *example
}

// covers gives the first fault every probe that it could have touched.
func (e *expectation) covers(start, end, onset time.Duration) bool {
	return (start >= e.from || e.from == onset && end > onset) && (e.phase.to == 0 || start < e.phase.to)
}

// firstUnderFault returns what a fault is detected by, or nil.
func (l *probeLog) firstUnderFault() *expectation {
	if i := slices.IndexFunc(l.expectations, func(e *expectation) bool { return e.phase.name == report.FaultPhase }); i >= 0 {
		return l.expectations[i]
	}
	return nil
}

func (l *probeLog) examples() (steps []report.Step) {
	var examples []*example
	for _, e := range l.expectations {
		examples = append(examples, cmp.Or(e.telling, e.unexpected))
	}
	for _, e := range append(examples, l.lingering) {
		if e != nil {
			steps = append(steps, e.step)
		}
	}
	return steps
}

// prober fires the probe on a fixed schedule, whether or not earlier ones have answered.
type prober struct {
	rehearsal *rehearsal
	instance  *topology.Instance
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu sync.Mutex
	probeLog
	tally      progress
	firstOpen  int // the oldest sample that waits
	lastFailed int // of the samples, counted from 1
}

// progress is the probes so far.
type progress struct {
	now, cleared             time.Duration
	healthy, failed, waiting int
	sinceOnset               int           // probes begun
	slowest                  time.Duration // since the onset, with those that still wait
	answeredTo               time.Duration // every probe that began by then has its answer
	healthyFor               time.Duration // since the fault was cleared, or the last failure after that
	detected                 *time.Duration
	err                      error
}

func startProber(ctx context.Context, rehearsal *rehearsal, c *topology.Instance, interval time.Duration) *prober {
	p := &prober{rehearsal: rehearsal, instance: c, probeLog: probeLog{began: time.Now(), interval: interval, phases: []*phase{{name: report.BaselinePhase}}}}
	ctx, p.cancel = context.WithCancel(ctx)
	if !rehearsal.hasProbe() {
		return p
	}
	p.running.Go(func() {
		for due := p.began.Add(interval); ; due = due.Add(interval) {
			p.fire(ctx)
			select {
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
				return
			}
		}
	})
	return p
}

// awaitMidway returns halfway between two probes. A system's own timers are round
// figures, and would otherwise race a probe and be seen a whole interval late.
func (p *prober) awaitMidway(ctx context.Context) {
	select {
	case <-time.After(p.interval - (time.Since(p.began)+p.interval/2)%p.interval):
	case <-ctx.Done():
	}
}

func (p *prober) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// begin ends the phase that is under way.
func (p *prober) begin(name, cause string) *phase {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := &phase{name: name, cause: cause, from: time.Since(p.began)}
	p.phases[len(p.phases)-1].to, p.phases = next.from, append(p.phases, next)
	p.onset, p.cleared = cmp.Or(p.onset, next.from), next.from
	if name == report.FaultPhase {
		p.cleared = 0
	}
	return next
}

// expect has the probes of a phase held to some checks, from a moment on.
func (p *prober) expect(wanted *checks.Checks, in *phase, from time.Duration) *expectation {
	e := &expectation{checks: wanted, phase: in, from: from}
	p.locked(func() { p.expectations = append(p.expectations, e) })
	return e
}

func (p *prober) hasMet(e *expectation) (met bool) {
	p.locked(func() { met = e.met != nil })
	return met
}

func (p *prober) fire(ctx context.Context) {
	action, err := p.rehearsal.nextProbe()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally.err = cmp.Or(p.tally.err, err)
	if err != nil || p.tally.waiting >= MaxWaiting {
		return
	}
	n := len(p.samples)
	p.samples = append(p.samples, sample{start: time.Since(p.began)})
	p.tally.waiting++
	if p.onset > 0 {
		p.tally.sinceOnset++
	}
	p.running.Go(func() {
		out, err := action.Do(ctx, p.instance)
		if ctx.Err() == nil {
			p.finish(ctx, n, &action, out, err)
		}
	})
}

func (p *prober) finish(ctx context.Context, n int, action *probe.Action, out *probe.Output, err error) {
	end := time.Since(p.began)
	step := report.Step{Step: action.String(), Start: p.began.Add(end - out.Elapsed), Seconds: out.Elapsed.Seconds(), Outcome: out.Outcome(), Output: out.Text()}
	unhealthy := p.rehearsal.healthy.JudgeShown(out)
	p.mu.Lock()
	start := p.samples[n].start
	faulted := p.onset > 0 && end > p.onset && (p.cleared == 0 || start < p.cleared)
	covering := slices.DeleteFunc(slices.Clone(p.expectations), func(e *expectation) bool { return !e.covers(start, end, p.onset) })
	p.mu.Unlock()
	expected := false
	for _, e := range covering {
		expected = p.judge(ctx, e, out, step, end) || expected
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.samples[n] = sample{start, end, len(unhealthy) == 0, expected}
	p.tally.waiting, p.tally.err = p.tally.waiting-1, cmp.Or(p.tally.err, err)
	if faulted {
		p.tally.slowest = max(p.tally.slowest, end-start)
	}
	if len(unhealthy) == 0 {
		p.tally.healthy++
		return
	}
	p.tally.failed++
	p.lastFailed, p.unhealthy = max(p.lastFailed, n+1), cmp.Or(p.unhealthy, &example{step, unhealthy})
	if p.cleared > 0 && !faulted {
		p.lingering = &example{step, unhealthy}
	}
}

// judge reports whether a probe shows what is expected. Only one that could be the first to do so has its logs read.
func (p *prober) judge(ctx context.Context, e *expectation, out *probe.Output, step report.Step, end time.Duration) (shown bool) {
	unmet, mayBeFirst := e.checks.JudgeShown(out), false
	isEarliest := func() bool { return e.met == nil || end-e.phase.from < *e.met }
	p.locked(func() { mayBeFirst = isEarliest() })
	shown = len(unmet) == 0
	if mayBeFirst && shown {
		unmet = p.rehearsal.unmet(ctx, e.checks, out) // this may wait for a log line
	}
	p.locked(func() {
		if mayBeFirst && len(unmet) > 0 {
			e.unexpected = &example{step, unmet}
		} else if mayBeFirst && isEarliest() {
			e.met, e.telling = new(end-e.phase.from), &example{step, nil}
		}
	})
	return shown
}

func (p *prober) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.tally
	now.now, now.cleared, now.answeredTo = time.Since(p.began), p.cleared, -1
	if first := p.firstUnderFault(); first != nil {
		now.detected = first.met
	}
	if !p.rehearsal.hasProbe() {
		now.answeredTo, now.healthyFor = now.now, math.MaxInt64
		return now
	}
	for p.firstOpen < len(p.samples) && p.samples[p.firstOpen].end > 0 {
		p.firstOpen++
	}
	if p.firstOpen > 0 {
		now.answeredTo = p.samples[p.firstOpen-1].start
	}
	if p.firstOpen < len(p.samples) && p.onset > 0 {
		now.slowest = max(now.slowest, now.now-p.samples[p.firstOpen].start)
	}
	now.healthyFor = -1
	if p.lastFailed < p.firstOpen {
		now.healthyFor = now.answeredTo - max(p.cleared, p.samples[p.lastFailed].start)
	}
	return now
}

// stop ends the probes, and returns their log.
func (p *prober) stop() *probeLog {
	p.cancel()
	p.running.Wait()
	if p.ended == 0 {
		p.ended, p.samples = time.Since(p.began), slices.Clip(p.samples)
	}
	return &p.probeLog
}
