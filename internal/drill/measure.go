package drill

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// measure turns a log into figures. refusing names the links whose calls under the fault nobody saw.
func measure(log *probeLog, calls *callCounter, refusing []string, recovered bool) *report.Drill {
	samples := log.settled(recovered)
	d := &report.Drill{Interval: log.interval.Seconds(), Buckets: buckets(samples, log)}
	if log.detected != nil {
		d.Detect = new(log.detected.Seconds())
	}
	if recovered {
		d.Clear = new(timeToClear(samples, log.cleared).Seconds())
	}
	bounds := []time.Duration{0, log.onset, log.cleared, log.ended}
	for i, name := range []string{"baseline", "fault", "recovery"} {
		from, to := bounds[i], bounds[i+1]
		phase := report.Phase{Name: name, From: from.Seconds(), To: to.Seconds(), Calls: map[string]float64{}}
		phase.Probes = summarize(slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return log.phaseOf(s) != i }))
		begun := len(slices.DeleteFunc(slices.Clone(log.samples), func(s sample) bool { return s.start < from || s.start >= to }))
		for _, link := range slices.Sorted(maps.Keys(calls.starts)) {
			if slices.Contains(calls.lost, link) || name == "fault" && slices.Contains(refusing, link) {
				phase.Uncounted = append(phase.Uncounted, link)
			} else if begun > 0 {
				phase.Calls[link] = float64(calls.between(link, log.began.Add(from), log.began.Add(to))) / float64(begun)
			}
		}
		d.Phases = append(d.Phases, phase)
	}
	return d
}

// phaseOf gives the fault every probe that it could have touched.
func (l *probeLog) phaseOf(s sample) int {
	switch {
	case s.end <= l.onset:
		return 0
	case s.start < l.cleared:
		return 1
	}
	return 2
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
	case d.Detect == nil:
		fail("a probe to show what the case expects", "none did while the fault was held")
		because("under the fault, ", log.unexpected)
	case o.DetectWithin > 0 && *d.Detect > o.DetectWithin.Seconds():
		fail("the fault to be detected within "+conf.FormatDuration(o.DetectWithin), "it took "+report.Seconds(*d.Detect))
	}
	if wanted := "healthy again within " + conf.FormatDuration(o.ClearWithin) + " of the fault's end"; d.Clear == nil {
		fail(wanted, "it had not come to stay after "+report.Seconds((log.ended-log.cleared).Seconds()))
		because("after the fault, ", log.lingering)
	} else if *d.Clear > o.ClearWithin.Seconds() {
		fail(wanted, "it took "+report.Seconds(*d.Clear))
	}
	if success := d.Phases[1].Success(); success < o.MinSuccess {
		fail(fmt.Sprintf("%v%% of probes to be healthy under the fault", o.MinSuccess), fmt.Sprintf("%.1f%% were", success))
	}
	for _, phase := range d.Phases[1:] {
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
				"the calls on %s could not be counted in the %s phase: the kernel refused them unseen, or the journal overflowed", phase.Uncounted[0], phase.Name)})
		}
	}
	return problems
}
