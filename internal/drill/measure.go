package drill

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// measure turns a log into figures.
func measure(log *probeLog, calls *callCounter, recovered bool) *report.Drill {
	samples := log.settled(recovered)
	d := &report.Drill{Began: log.began, Interval: log.interval.Seconds(), Buckets: buckets(samples, log), NothingExpected: true}
	if first := log.firstUnderFault(); first != nil {
		d.Detect, d.NothingExpected = secondsOf(first.met), false
	}
	if recovered {
		d.Clear = new(timeToClear(samples, log.cleared).Seconds())
	}
	for i, each := range log.phases {
		from, to := each.from, cmp.Or(each.to, log.ended)
		phase := report.Phase{Name: each.name, Cause: each.cause, From: from.Seconds(), To: to.Seconds(), Calls: map[string]float64{}}
		phase.Probes = summarize(slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return log.phaseOf(s) != i }))
		if first := slices.IndexFunc(log.expectations, func(e *expectation) bool { return e.phase == each }); first >= 0 && each.name == report.FaultPhase {
			phase.Detect = secondsOf(log.expectations[first].met)
		}
		begun := len(slices.DeleteFunc(slices.Clone(log.samples), func(s sample) bool { return s.start < from || s.start >= to }))
		for _, link := range slices.Sorted(maps.Keys(calls.starts)) {
			if calls.serversLost || slices.Contains(calls.lost, link) || slices.Contains(each.refusing, link) {
				phase.Uncounted = append(phase.Uncounted, link)
			} else if begun > 0 {
				phase.Calls[link] = float64(calls.between(link, log.began.Add(from), log.began.Add(to))) / float64(begun)
			}
		}
		d.Phases = append(d.Phases, phase)
	}
	return d
}

func secondsOf(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return new(d.Seconds())
}

// phaseOf is the one in which a probe began, but the first fault gets every probe that it could have touched.
func (l *probeLog) phaseOf(s sample) int {
	if s.end <= l.onset {
		return 0
	}
	return max(slices.IndexFunc(l.phases, func(p *phase) bool { return p.to == 0 || s.start < p.to }), 1)
}

// settled returns the samples that count. After a recovery, those still waiting had only just begun; otherwise they have failed.
func (l *probeLog) settled(recovered bool) []sample {
	samples := slices.Clone(l.samples)
	if open := slices.IndexFunc(samples, func(s sample) bool { return s.end == 0 }); recovered && open >= 0 {
		return samples[:open]
	}
	for i := range samples {
		if samples[i].end == 0 {
			samples[i].end = l.ended
		}
	}
	return samples
}

// timeToClear runs until the last failure is over and a healthy answer has followed it.
func timeToClear(samples []sample, cleared time.Duration) time.Duration {
	var at time.Duration
	for i, s := range samples {
		if !s.healthy {
			at = max(at, s.end, samples[min(i+1, len(samples)-1)].end)
		}
	}
	return max(at-cleared, 0)
}

func summarize(samples []sample) (p report.Probes) {
	times := make([]float64, len(samples))
	for i, s := range samples {
		times[i] = (s.end - s.start).Seconds()
		switch {
		case s.healthy:
			p.Healthy++
		case s.expected:
			p.Expected++
		default:
			p.Other++
		}
	}
	slices.Sort(times)
	if len(times) > 0 {
		rank := func(share float64) float64 { return times[int(math.Ceil(share*float64(len(times))))-1] }
		p.P50, p.P90, p.P99, p.Max = rank(.5), rank(.9), rank(.99), rank(1)
	}
	return p
}

// buckets groups samples by when they began, a whole number of probes to each.
func buckets(samples []sample, log *probeLog) (all []report.Bucket) {
	const most = 120
	for group := range slices.Chunk(samples, len(samples)/most+1) {
		all = append(all, report.Bucket{From: group[0].start.Seconds(), To: (group[len(group)-1].start + log.interval).Seconds(), Probes: summarize(group)})
	}
	return all
}

// judge holds the figures to the limits.
func (o *Options) judge(d *report.Drill, log *probeLog) (problems []report.Problem) {
	fail := func(wanted, got string) { problems = append(problems, report.Problem{Wanted: wanted, Got: got}) }
	because := func(prefix string, e *example) {
		if e != nil {
			for _, p := range e.problems {
				p.Wanted = prefix + p.Wanted
				problems = append(problems, p)
			}
		}
	}
	switch {
	case d.Aborted != "":
		fail("the fault to run its course", "the drill was aborted: "+d.Aborted)
	case d.NothingExpected && o.DetectWithin > 0:
		problems = append(problems, report.Problem{Invalid: true, Got: "no step says what the probe shows under a fault, so there is nothing for --detect-within to time"})
	}
	for _, e := range log.expectations {
		switch {
		case e.met != nil || d.Aborted != "":
		case e.phase.name == report.FaultPhase:
			fail("a probe to show what the case expects", "none did while the fault was held ("+e.phase.cause+")")
			because("under the fault, ", e.unexpected)
		default:
			fail("a probe to show what the case expects", "none did in the "+e.phase.name+" phase")
			because("", e.unexpected)
		}
	}
	if d.Unprobed {
		return problems
	}
	if wanted := "healthy again within " + conf.FormatDuration(o.ClearWithin) + " of the fault's end"; d.Clear == nil {
		fail(wanted, "it had not come to stay after "+report.Seconds((log.ended-log.cleared).Seconds()))
		because("after the fault, ", log.lingering)
	} else if *d.Clear > o.ClearWithin.Seconds() {
		fail(wanted, "it took "+report.Seconds(*d.Clear))
	}
	for _, phase := range d.Phases[1:] {
		if o.DetectWithin > 0 && phase.Detect != nil && *phase.Detect > o.DetectWithin.Seconds() && d.Aborted == "" {
			fail("the fault to be detected within "+conf.FormatDuration(o.DetectWithin), "it took "+report.Seconds(*phase.Detect))
		}
		if success := phase.Success(); phase.Name == report.FaultPhase && phase.Total() > 0 && success < o.MinSuccess {
			fail(fmt.Sprintf("%v%% of probes to be healthy under the fault", o.MinSuccess), fmt.Sprintf("%.1f%% were", success))
		}
		if o.MaxP99 > 0 && phase.P99 > o.MaxP99.Seconds() {
			fail("a p99 of "+conf.FormatDuration(o.MaxP99)+" at most", fmt.Sprintf("it was %s in the %s phase", report.Seconds(phase.P99), phase.Name))
		}
		for _, link := range slices.Sorted(maps.Keys(phase.Calls)) {
			if o.MaxCalls > 0 && phase.Calls[link] > o.MaxCalls {
				fail(fmt.Sprintf("%v calls for each probe at most", o.MaxCalls), fmt.Sprintf("link %s took %.2f in the %s phase", link, phase.Calls[link], phase.Name))
			}
		}
		if o.MaxCalls > 0 && phase.Uncounted != nil {
			problems = append(problems, report.Problem{Invalid: true, Got: fmt.Sprintf(
				"the calls on %s could not be counted in the %s phase: the kernel refused them unseen, the journal overflowed, or a server went", phase.Uncounted[0], phase.Name)})
		}
	}
	return problems
}
