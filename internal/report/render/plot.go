package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// The layout of a drill's plot, in the units of its viewBox.
const (
	plotLeft, plotRight       = 84.0, 985.0
	plotTop                   = 24.0
	outcomesTop, outcomesFoot = 62.0, 152.0
	latencyTop, latencyFoot   = 186.0, 326.0
	laneHeight                = 30.0
	mostLanes                 = 20
)

// plot is a drill's outcomes and latency over time, as shapes for the page's SVG.
type plot struct {
	Windows               []box
	Lanes                 []rule // the labels of those for faults and watches
	Foot, Height, Caption float64
	Bars                  []box
	Lines                 []line
	Rules, Marks          []rule
}

type box struct {
	X, Y, Width, Height float64
	Class, Title        string
}

type line struct{ Points, Class string }

// rule is a straight line with a label.
type rule struct {
	X1, Y1, X2, Y2, X, Y float64
	Text, Anchor         string
}

func tenth(value float64) float64 { return math.Round(value*10) / 10 }

func plotOf(c *report.Case) *plot {
	d := c.Drill
	if d == nil || len(d.Phases) == 0 || len(d.Buckets) == 0 && d.Began.IsZero() {
		return nil
	}
	last := d.Phases[len(d.Phases)-1]
	length := max(last.To, .001)
	if len(d.Buckets) > 0 {
		length = max(length, d.Buckets[len(d.Buckets)-1].To)
	}
	x := func(seconds float64) float64 {
		return tenth(plotLeft + min(max(seconds/length, 0), 1)*(plotRight-plotLeft))
	}
	p := &plot{Foot: latencyFoot}
	if len(d.Buckets) > 0 {
		p.addOutcomes(d.Buckets, x)
		p.addLatency(d.Buckets, x)
	}
	if isStaged(d) || d.Watches != nil {
		p.addLanes(c, x)
	}
	p.Caption, p.Height = p.Foot+40, p.Foot+44
	var faults []report.Phase
	for _, phase := range d.Phases {
		if phase.Name == report.FaultPhase {
			faults = append(faults, phase)
			window := box{X: x(phase.From), Y: plotTop, Width: tenth(max(x(phase.To)-x(phase.From)-2, 1)), Height: p.Foot - plotTop}
			if window.Width > 100 || !isStaged(d) {
				window.Title = "fault held " + report.Seconds(phase.To-phase.From)
			}
			p.Windows = append(p.Windows, window)
		}
	}
	onset, step := append(faults, report.Phase{})[0].From, niceStep(length/10)
	for n := math.Ceil(-onset / step); n*step+onset <= length; n++ {
		at := x(onset + n*step)
		p.Rules = append(p.Rules, rule{at, p.Foot, at, p.Foot + 5, at, p.Foot + 20, signed(n * step), "middle"})
	}
	mark := func(from float64, took *float64, text string, y float64) {
		if took != nil {
			at := x(from + *took)
			r := rule{at, y - 11, at, latencyFoot, at + 5, y, text + report.Seconds(*took), "start"}
			if at > plotRight-280 {
				r.X, r.Anchor = at-5, "end"
			}
			p.Marks = append(p.Marks, r)
		}
	}
	if i := slices.IndexFunc(faults, func(phase report.Phase) bool { return phase.Detect != nil }); i >= 0 {
		mark(faults[i].From, faults[i].Detect, "detected after ", plotTop+13)
	} else {
		mark(onset, d.Detect, "detected after ", plotTop+13)
	}
	mark(last.From, d.Clear, "cleared after ", plotTop+34)
	return p
}

// addLanes gives each fault and each watch a line of its own, beneath the latency.
func (p *plot) addLanes(c *report.Case, x func(float64) float64) {
	since := func(t time.Time) float64 { return t.Sub(c.Drill.Began).Seconds() }
	lane := func(text, class string, spans ...[2]float64) {
		if len(p.Lanes) == mostLanes {
			return
		}
		label := rule{X: plotLeft, Y: p.Foot + 20, Text: report.Abridge(text, 90), Anchor: "start"}
		for i, span := range spans {
			p.Bars = append(p.Bars, box{x(span[0]), p.Foot + 24, tenth(max(x(span[1])-x(span[0]), 3)), 6, class, text})
			if i == 0 {
				label.X = x(span[0])
			}
		}
		if label.X+6.5*float64(len(label.Text)) > plotRight {
			label.X, label.Anchor = plotRight, "end"
		}
		p.Lanes, p.Foot = append(p.Lanes, label), p.Foot+laneHeight
	}
	for _, w := range c.Drill.Watches {
		lane("watch "+w.Name+" "+watchTimes(w), "firing", w.Firing...)
	}
	for _, f := range c.Faults {
		if since(f.From) < c.Drill.Phases[len(c.Drill.Phases)-1].To { // and not of the run that may follow
			lane(f.Fault, "held", [2]float64{since(f.From), since(f.To)})
		}
	}
	p.Foot += 8
}

func (p *plot) addOutcomes(buckets []report.Bucket, x func(float64) float64) {
	for _, b := range buckets {
		title := fmt.Sprintf("%d healthy, %d as expected, %d other; p50 %s, max %s", b.Healthy, b.Expected, b.Other, latency(b.P50), latency(b.Max))
		foot := outcomesFoot
		for i, count := range []int{b.Healthy, b.Expected, b.Other} {
			if height := (outcomesFoot - outcomesTop) * float64(count) / float64(b.Total()); count > 0 {
				foot -= height
				p.Bars = append(p.Bars, box{x(b.From), tenth(foot), tenth(max(x(b.To)-x(b.From)-1, 1)), tenth(height), []string{"healthy", "expected", "other"}[i], title})
			}
		}
	}
	p.Rules = append(p.Rules, level(outcomesTop, "100%"), level(outcomesFoot, "0%"))
}

// addLatency uses a logarithmic scale, since a hang is a thousand times a healthy answer.
func (p *plot) addLatency(buckets []report.Bucket, x func(float64) float64) {
	least, most := math.Inf(1), 0.0
	for _, b := range buckets {
		least, most = min(least, b.P50), max(most, b.Max)
	}
	low := math.Floor(math.Log10(max(least, 1e-4)))
	high := max(math.Ceil(math.Log10(max(most, 1e-4))), low+1)
	y := func(seconds float64) float64 {
		return tenth(latencyFoot - max(math.Log10(seconds)-low, 0)/(high-low)*(latencyFoot-latencyTop))
	}
	for power := low; power <= high; power++ {
		p.Rules = append(p.Rules, level(y(math.Pow(10, power)), latency(math.Pow(10, power))))
	}
	var median, slowest []string
	for _, b := range buckets {
		at := x((b.From + b.To) / 2)
		median, slowest = append(median, fmt.Sprint(at, ",", y(b.P50))), append(slowest, fmt.Sprint(at, ",", y(b.Max)))
	}
	p.Lines = []line{{strings.Join(slowest, " "), "slowest"}, {strings.Join(median, " "), "median"}}
}

func level(y float64, text string) rule {
	return rule{plotLeft, y, plotRight, y, plotLeft - 8, y + 4, text, "end"}
}

func niceStep(least float64) float64 {
	steps := []float64{.1, .2, .5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600}
	if i := slices.IndexFunc(steps, func(step float64) bool { return step >= least }); i >= 0 {
		return steps[i]
	}
	return math.Ceil(least/3600) * 3600
}

func signed(seconds float64) string {
	text := conf.FormatDuration(time.Duration(math.Abs(seconds) * float64(time.Second)).Round(time.Millisecond))
	if seconds < 0 {
		return "−" + text
	}
	return text
}
