package drill

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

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
	onset, cleared time.Duration // zero until then
	ended          time.Duration
	samples        []sample
	detected       *time.Duration // from onset

	// The first that was not healthy; that met expect; and the last that did not, under the fault and after it.
	unhealthy, telling, unexpected, lingering *example
}

func (l *probeLog) examples() (steps []report.Step) {
	for _, e := range []*example{cmp.Or(l.telling, l.unexpected), l.lingering} {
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
	p := &prober{rehearsal: rehearsal, instance: c, probeLog: probeLog{began: time.Now(), interval: interval}}
	ctx, p.cancel = context.WithCancel(ctx)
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

// mark sets one of the log's times to now.
func (p *prober) mark(moment *time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	*moment = time.Since(p.began)
	return *moment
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
	unhealthy, unmet := p.rehearsal.healthy.JudgeShown(out), p.rehearsal.expect.JudgeShown(out)
	p.mu.Lock()
	start := p.samples[n].start
	faulted := p.onset > 0 && end > p.onset && (p.cleared == 0 || start < p.cleared)
	undetected := faulted && (p.detected == nil || end-p.onset < *p.detected)
	p.mu.Unlock()
	expected := len(unmet) == 0
	if undetected && expected {
		unmet = p.rehearsal.unmet(ctx, out) // this may wait for a log line
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.samples[n] = sample{start, end, len(unhealthy) == 0, expected}
	p.tally.waiting, p.tally.err = p.tally.waiting-1, cmp.Or(p.tally.err, err)
	if faulted {
		p.tally.slowest = max(p.tally.slowest, end-start)
	}
	if undetected && len(unmet) > 0 {
		p.unexpected = &example{step, unmet}
	} else if undetected && (p.detected == nil || end-p.onset < *p.detected) {
		p.detected, p.telling = new(end-p.onset), &example{step, nil}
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

func (p *prober) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.tally
	now.now, now.cleared, now.detected, now.answeredTo = time.Since(p.began), p.cleared, p.detected, -1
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
