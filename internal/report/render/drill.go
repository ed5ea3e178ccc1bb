package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/faultproxy/faultproxy/internal/report"
)

// drillTimes words the time to detect and the time to clear.
func drillTimes(d *report.Drill) string {
	detect, clear := "never detected", "never healthy again"
	if d.CutShort {
		detect, clear = "not detected", "recovery not measured"
	}
	if d.Detect != nil {
		detect = "detected after " + report.Seconds(*d.Detect)
	}
	if d.Clear != nil {
		clear = "cleared after " + report.Seconds(*d.Clear)
	}
	if d.Aborted != "" {
		clear += "; aborted"
	}
	return detect + ", " + clear
}

// drillTable is the phases, under a row of headings.
func drillTable(d *report.Drill) [][]string {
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
		row := []string{p.Name, report.Seconds(p.To - p.From), fmt.Sprint(p.Total()), "-", "-", "-", "-", "-", report.Printable(strings.Join(calls, ", "))}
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
	return report.Seconds(seconds)
}

// printDrill prints a finished drill's figures.
func (t *Terminal) printDrill(c *report.Case) {

	var out strings.Builder
	fmt.Fprintf(&out, "%s %s: %s\n", t.label(c.Verdict), report.Printable(c.Name()), drillTimes(c.Drill))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range drillTable(c.Drill) {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	_ = table.Flush()
	t.Print(out.String())
}
