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
)

// plot is a drill's outcomes and latency over time, as shapes for the page's SVG.
type plot struct {
	Window       box
	Bars         []box
	Lines        []line
	Rules, Marks []rule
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

func plotOf(d *report.Drill) *plot {
	if d == nil || len(d.Phases) < 3 || len(d.Buckets) == 0 {
		return nil
	}
	fault, length := d.Phases[1], max(d.Buckets[len(d.Buckets)-1].To, d.Phases[2].To, .001)
	x := func(seconds float64) float64 { return tenth(plotLeft + seconds/length*(plotRight-plotLeft)) }
	p := &plot{Window: box{X: x(fault.From), Y: plotTop, Width: tenth(x(fault.To) - x(fault.From)), Height: latencyFoot - plotTop, Title: "fault held " + report.Seconds(fault.To-fault.From)}}
	p.addOutcomes(d.Buckets, x)
	p.addLatency(d.Buckets, x)
	step := niceStep(length / 10)
	for n := math.Ceil(-fault.From / step); n*step+fault.From <= length; n++ {
		at := x(fault.From + n*step)
		p.Rules = append(p.Rules, rule{at, latencyFoot, at, latencyFoot + 5, at, latencyFoot + 20, signed(n * step), "middle"})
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
	mark(fault.From, d.Detect, "detected after ", plotTop+13)
	mark(fault.To, d.Clear, "cleared after ", plotTop+34)
	return p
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
