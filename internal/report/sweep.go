package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The verdicts of a sweep's cases, in the order in which they are tried.
const (
	Hung       Verdict = "hung"
	Crashed    Verdict = "crashed"
	Stuck      Verdict = "stuck"
	Duplicated Verdict = "duplicated"
	Silent     Verdict = "silent"
	Storm      Verdict = "storm"
	Vague      Verdict = "vague"
	Named      Verdict = "named"
	Unproven   Verdict = "unproven"
	Tolerated  Verdict = "tolerated"
)

var sweepVerdicts = []Verdict{Hung, Crashed, Stuck, Duplicated, Silent, Storm, Vague, Named, Unproven, Tolerated, Invalid}

var meanings = map[Verdict]string{
	Hung: "no answer within the deadline", Crashed: "it did not handle the failure", Stuck: "still broken once the fault was cleared",
	Duplicated: "a write took effect twice", Silent: "it looked like success, but the result is wrong or a write was lost",
	Storm: "it retried too eagerly", Vague: "it failed or warned, but did not say why", Named: "it said what went wrong",
	Unproven: "the call failed and the result did not change", Tolerated: "the user got the healthy result", Invalid: "it could not be judged",
}

// Meanings explains the verdicts that a sweep gave.
func (r *Report) Meanings() (lines []string) {
	for _, verdict := range sweepVerdicts {
		if slices.ContainsFunc(r.Cases, func(c Case) bool { return c.Verdict == verdict }) {
			lines = append(lines, string(verdict)+": "+meanings[verdict])
		}
	}
	return lines
}

// SweepFaults names the ways in which a sweep fails a call, in the order of the matrix.
var SweepFaults = strings.Fields(`401 404 429 500 503 UNAUTHENTICATED NOT_FOUND RESOURCE_EXHAUSTED INTERNAL UNAVAILABLE 42501 53200 LOADING OOM
	hang drip reset lost-reply refused expired-cert cut-body html wrong-shape`)

// timings end the names of a sweep's faults, in the order of a cell of the matrix.
var timings = []string{" always", " once", " later"}

// timingOf indexes timings. A name with none is always.
func timingOf(fault string) int {
	return max(slices.IndexFunc(timings, func(timing string) bool { return strings.HasSuffix(fault, timing) }), 0)
}

// WayOf is a fault's name without its timing: "500" for "500 once".
func WayOf(fault string) string { return strings.TrimSuffix(fault, timings[timingOf(fault)]) }

// LooksHealthy is the Look of a case whose output cannot be told from a healthy one.
const LooksHealthy = "healthy"

// IsFinding reports whether a sweep's verdict fails the run.
func (v Verdict) IsFinding(strict bool) bool {
	return slices.Contains(sweepVerdicts[:6], v) || strict && (v == Vague || v == Unproven)
}

// FindingNames lists the verdicts that can fail a sweep.
func FindingNames() []string {
	return each(slices.DeleteFunc(slices.Clone(sweepVerdicts), func(v Verdict) bool { return !v.IsFinding(true) }), func(v Verdict) string { return string(v) })
}

// IsSweep tells a sweep's report from a run's.
func (r *Report) IsSweep() bool { return r.Command == "sweep" }

// provesNothing reports a whole sweep in which no failure ever changed what the user saw.
func (r *Report) provesNothing() bool {
	return r.IsSweep() && r.Shard == nil && !r.Partial &&
		slices.ContainsFunc(r.Cases, func(c Case) bool {
			return c.Verdict == Unproven
		}) &&
		!slices.ContainsFunc(r.Cases, func(c Case) bool { return c.Verdict != Unproven && c.Verdict != Tolerated })
}

// groupBy divides items by key, in the order in which the keys first come.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

func (r *Report) numbered() []numbered {
	all := make([]numbered, len(r.Cases))
	for i := range r.Cases {
		all[i] = numbered{&r.Cases[i], i}
	}
	return all
}

// grid is a sweep's calls against its faults.
type grid struct {
	Legend string
	Calls  []string
	Rows   []gridRow
}

type gridRow struct {
	Fault string
	Cells [][]numbered // for each call, by timing; a timing that did not run has no Case
}

// CallTitle names a sweep's call for people.
func (c *Case) CallTitle() string {
	title := c.Replay
	if runes := []rune(title); len(runes) > 70 { // a statement may be long
		title = string(runes[:67]) + "..."
	}
	if c.Call == "*" {
		title = c.Link + " (the whole link)"
	}
	if c.While != "" {
		title += " (fallback)"
	}
	return title
}

// Grid lays a sweep out. A link that refuses shows under each of its calls.
func (r *Report) Grid() (g grid) {
	cases := r.numbered()
	ofLink := func(c numbered) bool {
		return c.Call == "*" && slices.ContainsFunc(r.Cases, func(other Case) bool { return other.Link == c.Link && other.Call != "*" })
	}
	columns := groupBy(slices.DeleteFunc(slices.Clone(cases), ofLink), func(c numbered) string { return c.Replay })
	for _, column := range columns {
		g.Calls = append(g.Calls, column[0].CallTitle())
	}
	slices.SortStableFunc(cases, func(a, b numbered) int {
		return cmp.Or(slices.Index(SweepFaults, WayOf(a.Fault))-slices.Index(SweepFaults, WayOf(b.Fault)), timingOf(a.Fault)-timingOf(b.Fault))
	})
	last := 0
	for _, row := range groupBy(cases, func(c numbered) string { return WayOf(c.Fault) }) {
		cells := make([][]numbered, len(columns))
		for _, c := range row {
			for i, column := range columns {
				if c.Replay == column[0].Replay || c.Call == "*" && c.Link == column[0].Link {
					skipped := make([]numbered, max(timingOf(c.Fault)-len(cells[i]), 0))
					cells[i], last = append(append(cells[i], skipped...), c), max(last, timingOf(c.Fault))
				}
			}
		}
		g.Rows = append(g.Rows, gridRow{WayOf(row[0].Fault), cells})
	}
	g.Legend = strings.TrimSpace(strings.Join(timings[:last+1], " /"))
	return g
}

// cellText writes a cell of the matrix with paint.
func cellText(cell []numbered, paint func(Verdict, string) string) string {
	return cmp.Or(strings.Join(each(cell, func(c numbered) string {
		if c.Case == nil {
			return "-"
		}
		return paint(c.Outcome(), c.Word())
	}), " / "), "-")
}

// matrix prints the grid, as many calls at a time as fit across.
func (t *Terminal) matrix(g grid) string {
	const gap = 3
	faultWidth, across := 13, 120
	for _, row := range g.Rows {
		faultWidth = max(faultWidth, len(row.Fault)+2)
	}
	if t.width != nil {
		across = t.width()
	}
	plain := func(_ Verdict, text string) string { return text }
	var out strings.Builder
	for i := 0; i < len(g.Calls); {
		lines := []string{fmt.Sprintf("%*s", faultWidth, ""), fmt.Sprintf("%*s", faultWidth, "")}
		for _, row := range g.Rows {
			lines = append(lines, fmt.Sprintf("%-*s", faultWidth, Printable(row.Fault)))
		}
		for used := faultWidth; i < len(g.Calls); i++ {
			width := max(utf8.RuneCountInString(Printable(g.Calls[i])), len(g.Legend)) + gap
			for _, row := range g.Rows {
				width = max(width, len(cellText(row.Cells[i], plain))+gap)
			}
			if used > faultWidth && used+width-gap > across {
				break
			}
			used += width
			lines[0] += fmt.Sprintf("%-*s", width, Printable(g.Calls[i]))
			lines[1] += fmt.Sprintf("%-*s", width, g.Legend)
			for n, row := range g.Rows {
				lines[n+2] += cellText(row.Cells[i], t.Paint) + strings.Repeat(" ", width-len(cellText(row.Cells[i], plain)))
			}
		}
		out.WriteString("\n" + strings.Join(each(lines, func(line string) string { return strings.TrimRight(line, " ") }), "\n") + "\n")
	}
	return out.String()
}

// Word is the verdict, in capitals if it fails the run.
func (c *Case) Word() string {
	if c.Outcome() != Pass {
		return strings.ToUpper(string(c.Verdict))
	}
	return string(c.Verdict)
}

// faultsOf lists the cases' faults. A way that is there at all times stands for its other timings.
func faultsOf(cases []numbered) string {
	names := each(cases, func(c numbered) string { return c.Fault })
	return strings.Join(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != WayOf(name) && slices.Contains(names, WayOf(name)) }), ", ")
}

// Finding is the cases of one call that fail the run for one cause.
type Finding struct {
	First  numbered
	Faults string
}

// Findings groups the cases that do not pass, gravest first.
func (r *Report) Findings() (findings []Finding) {
	bad := slices.DeleteFunc(r.numbered(), func(c numbered) bool { return c.Outcome() == Pass })
	slices.SortStableFunc(bad, func(a, b numbered) int {
		return slices.Index(sweepVerdicts, a.Verdict) - slices.Index(sweepVerdicts, b.Verdict)
	})
	for _, group := range groupBy(bad, func(c numbered) string { return c.Replay + string(c.Verdict) }) {
		findings = append(findings, Finding{group[0], faultsOf(group)})
	}
	return findings
}

// Lookalikes lists the sets of different faults that the user cannot tell apart.
func (r *Report) Lookalikes() (lines []string) {
	told := slices.DeleteFunc(r.numbered(), func(c numbered) bool {
		return timingOf(c.Fault) > 0 || c.Look == "" || c.Verdict == Tolerated || c.Verdict == Hung
	})
	for _, group := range groupBy(told, func(c numbered) string { return c.Look }) {
		parts := each(groupBy(group, func(c numbered) string { return c.Replay }), func(same []numbered) string {
			return Printable(same[0].CallTitle()) + ": " + faultsOf(same)
		})
		if group[0].Look == LooksHealthy {
			parts = append(parts, "and no fault at all")
		} else if len(groupBy(group, func(c numbered) string { return c.Fault })) < 2 {
			continue
		}
		lines = append(lines, strings.Join(parts, "; "))
	}
	return lines
}

func (t *Terminal) sweepSummary(r *Report) string {
	var out strings.Builder
	out.WriteString(t.matrix(r.Grid()))
	out.WriteString("\n" + strings.Join(r.Meanings(), "\n") + "\n")
	for _, f := range r.Findings() {
		fmt.Fprintf(&out, "\n%s %s under %s\n%s", t.Paint(f.First.Outcome(), f.First.Word()), Printable(f.First.CallTitle()), f.Faults, f.First.Explain())
	}
	if lines := r.Lookalikes(); len(lines) > 0 {
		out.WriteString("\nThese look the same to the user:\n  " + strings.Join(lines, "\n  ") + "\n")
	}
	return out.String()
}

func (r *Report) sweepTally() string {
	count, accepted := map[Verdict]int{}, 0
	for _, c := range r.Cases {
		if count[c.Verdict]++; c.Accepted {
			accepted++
		}
	}
	var parts []string
	for _, verdict := range sweepVerdicts {
		if count[verdict] > 0 {
			parts = append(parts, fmt.Sprint(count[verdict], " ", verdict))
		}
	}
	if accepted > 0 {
		parts = append(parts, fmt.Sprint(accepted, " of them accepted"))
	}
	return strings.TrimSuffix(Count(len(r.Cases), "case")+": "+strings.Join(parts, ", "), ": ")
}

// Progress prints a line for a case where there is no status line to show that work goes on.
func (t *Terminal) Progress(c *Case) {
	if t.width == nil {
		t.Print(fmt.Sprintf("%-10s %s: %s (%s)\n", c.Word(), Printable(c.CallTitle()), c.Fault, Seconds(c.Seconds)))
	}
}

// withoutRepeats keeps the worst result of a fallback that several shards each found and swept.
func withoutRepeats(cases []Case) (kept []Case) {
	for _, same := range groupBy(cases, func(c Case) string { return c.Name() }) {
		kept = append(kept, slices.MaxFunc(same, func(a, b Case) int { return a.Outcome().ExitCode() - b.Outcome().ExitCode() }))
	}
	return kept
}
