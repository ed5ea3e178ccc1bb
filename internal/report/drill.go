package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Drill is what a drill measured of one case. Times are in seconds, and moments count from the first probe.
type Drill struct {
	Interval float64  `json:"interval"`
	Detect   *float64 `json:"time_to_detect"` // null if expect never held
	Clear    *float64 `json:"time_to_clear"`  // null if healthy did not come to stay
	Aborted  string   `json:"aborted,omitempty"`
	CutShort bool     `json:"cut_short,omitempty"` // recovery was not waited for
	Phases   []Phase  `json:"phases"`              // baseline, fault and recovery
	Buckets  []Bucket `json:"buckets"`
}

// Probes sums up some probes.
type Probes struct {
	Healthy  int     `json:"healthy"`
	Expected int     `json:"expected"` // not healthy, and as the case expects
	Other    int     `json:"other"`
	P50      float64 `json:"p50"`
	P90      float64 `json:"p90"`
	P99      float64 `json:"p99"`
	Max      float64 `json:"max"`
}

// Total counts them all.
func (p Probes) Total() int { return p.Healthy + p.Expected + p.Other }

// Success is the percentage that was healthy.
func (p Probes) Success() float64 { return 100 * float64(p.Healthy) / float64(max(p.Total(), 1)) }

// Phase is one part of a drill.
type Phase struct {
	Name string  `json:"name"`
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Probes
	Calls     map[string]float64 `json:"calls_per_probe"` // by link
	Uncounted []string           `json:"uncounted,omitempty"`
}

// Bucket is the probes that began in one stretch of time.
type Bucket struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Probes
}

// Times words the time to detect and the time to clear.
func (d *Drill) Times() string {
	detect, clear := "never detected", "never healthy again"
	if d.CutShort {
		detect, clear = "not detected", "recovery not measured"
	}
	if d.Detect != nil {
		detect = "detected after " + Seconds(*d.Detect)
	}
	if d.Clear != nil {
		clear = "cleared after " + Seconds(*d.Clear)
	}
	if d.Aborted != "" {
		clear += "; aborted"
	}
	return detect + ", " + clear
}

// Table is the phases, under a row of headings.
func (d *Drill) Table() [][]string {
	rows := [][]string{{"phase", "lasted", "probes", "healthy", "p50", "p90", "p99", "max", "calls for each probe"}}
	for _, p := range d.Phases {
		var calls []string
		for _, link := range slices.Sorted(maps.Keys(p.Calls)) {
			calls = append(calls, fmt.Sprintf("%s %.1f", link, p.Calls[link]))
		}
		for _, link := range p.Uncounted {
			calls = append(calls, link+" unseen")
		}
		slices.Sort(calls)
		row := []string{p.Name, Seconds(p.To - p.From), fmt.Sprint(p.Total()), "-", "-", "-", "-", "-", Printable(strings.Join(calls, ", "))}
		if p.Total() > 0 {
			success := fmt.Sprintf("%v%%", float64(int(p.Success()*10))/10) // never rounded up to 100
			copy(row[3:], []string{success, latency(p.P50), latency(p.P90), latency(p.P99), latency(p.Max)})
		}
		rows = append(rows, row)
	}
	return rows
}

func latency(seconds float64) string {
	if seconds < .00995 {
		return fmt.Sprintf("%.2gms", seconds*1000)
	}
	return Seconds(seconds)
}

// DrillCase prints a finished drill's figures.
func (t *Terminal) DrillCase(c *Case) {
	if c.Drill == nil {
		t.Case(c)
		return
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s %s: %s\n", t.label(c.Verdict), Printable(c.Name()), c.Drill.Times())
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range c.Drill.Table() {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	_ = table.Flush()
	t.Print(out.String())
}
