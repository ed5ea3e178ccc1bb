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
	if d.ByHand {
		return report.Count(len(d.Phases), "phase")
	}
	detect, clear := "never detected, ", "never healthy again"
	if d.CutShort {
		detect, clear = "not detected, ", "recovery not measured"
	}
	if d.Detect != nil {
		detect = "detected after " + report.Seconds(*d.Detect) + ", "
	} else if d.NothingExpected {
		detect = ""
	}
	if d.Clear != nil {
		clear = "cleared after " + report.Seconds(*d.Clear)
	} else if d.Unprobed {
		clear = "played with no probe"
	}
	if d.Aborted != "" {
		clear += "; aborted"
	}
	return detect + clear
}

func watchTimes(w report.Watch) string {
	switch {
	case w.Fire == nil:
		return "never fired"
	case w.Stop == nil:
		return "fired after " + report.Seconds(*w.Fire) + ", and was not seen to stop"
	}
	return "fired after " + report.Seconds(*w.Fire) + ", stopped after " + report.Seconds(*w.Stop)
}

// isStaged tells a drill whose phases need more than their names to be told apart.
func isStaged(d *report.Drill) bool { return len(d.Phases) > 3 || d.ByHand }

// drillTable is the phases, under a row of headings.
func drillTable(d *report.Drill) [][]string {
	rows := [][]string{{"phase", "lasted", "probes", "healthy", "p50", "p90", "p99", "max", "calls for each probe"}}
	if d.ByHand {
		rows[0][2], rows[0][3], rows[0][8] = "calls", "succeeded", ""
	}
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
		if isStaged(d) && p.Cause != "" && p.Cause != "clear" {
			row[0] += ": " + report.Printable(report.Abridge(p.Cause, 60))
		}
		if isStaged(d) && p.Detect != nil {
			row[0] += ", detected after " + report.Seconds(*p.Detect)
		}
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
	label := t.label(c.Verdict)
	if c.Drill.ByHand {
		label = "record " // nothing was judged
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s %s: %s\n", label, report.Printable(c.Name()), drillTimes(c.Drill))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range drillTable(c.Drill) {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	_ = table.Flush()
	for _, w := range c.Drill.Watches {
		fmt.Fprintf(&out, "  watch %s %s\n", report.Printable(w.Name), watchTimes(w))
	}
	t.Print(out.String())
}
