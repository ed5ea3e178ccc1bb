package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/faultproxy/faultproxy/internal/report"
)

var meanings = map[report.Grade]string{
	report.Hung: "no answer within the deadline", report.Crashed: "it did not handle the failure", report.Stuck: "still broken once the fault was cleared",
	report.Duplicated: "a write took effect twice", report.Silent: "it looked like success, but the result is wrong or a write was lost",
	report.Storm: "it retried too eagerly", report.Vague: "it failed or warned, but did not say why", report.Named: "it said what went wrong",
	report.Unproven: "the call failed and the result did not change", report.Tolerated: "the user got the healthy result", ungraded: "it could not be judged",
}

// ungraded is the grade of an invalid case.
const ungraded report.Grade = ""

var gradeOrder = append(slices.Clone(report.Grades), ungraded)

func nameOf(grade report.Grade) string { return cmp.Or(string(grade), string(report.Invalid)) }

// meaningsOf explains the grades that a sweep gave.
func meaningsOf(r *report.Report) (lines []string) {
	for _, grade := range gradeOrder {
		if slices.ContainsFunc(r.Cases, func(c report.Case) bool { return c.Grade() == grade }) {
			lines = append(lines, nameOf(grade)+": "+meanings[grade])
		}
	}
	return lines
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

// sweptCases leaves out any that a merge brought in from a run.
func sweptCases(r *report.Report) (all []numbered) {
	for i := range r.Cases {
		if r.Cases[i].Swept != nil {
			all = append(all, numbered{&r.Cases[i], i})
		}
	}
	return all
}

func each[T any](items []T, show func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, show(item))
	}
	return texts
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

// callTitle names a sweep's call for people.
func callTitle(c *report.Case) string {
	title := c.Group()
	if runes := []rune(title); len(runes) > 70 { // a statement may be long
		title = string(runes[:67]) + "..."
	}
	if c.Swept.Call == report.WholeLink {
		title = c.Swept.Link + " (the whole link)"
	}
	if c.Swept.While != "" {
		title += " (fallback)"
	}
	return title
}

// gridOf lays a sweep out. A link that refuses shows under each of its calls.
func gridOf(r *report.Report) (g grid) {
	cases := sweptCases(r)
	ofLink := func(c numbered) bool {
		return c.Swept.Call == report.WholeLink && slices.ContainsFunc(cases, func(other numbered) bool {
			return other.Swept.Link == c.Swept.Link && other.Swept.Call != report.WholeLink
		})
	}
	columns := groupBy(slices.DeleteFunc(slices.Clone(cases), ofLink), func(c numbered) string { return c.Group() })
	for _, column := range columns {
		g.Calls = append(g.Calls, callTitle(column[0].Case))
	}
	slices.SortStableFunc(cases, func(a, b numbered) int {
		return cmp.Or(slices.Index(report.FailureModes(), a.Swept.Mode)-slices.Index(report.FailureModes(), b.Swept.Mode), int(a.Swept.Timing)-int(b.Swept.Timing))
	})
	last := 0
	for _, row := range groupBy(cases, func(c numbered) string { return c.Swept.Mode }) {
		cells := make([][]numbered, len(columns))
		for _, c := range row {
			for i, column := range columns {
				if c.Group() == column[0].Group() || c.Swept.Call == report.WholeLink && c.Swept.Link == column[0].Swept.Link {
					skipped := make([]numbered, max(int(c.Swept.Timing)-len(cells[i]), 0))
					cells[i], last = append(append(cells[i], skipped...), c), max(last, int(c.Swept.Timing))
				}
			}
		}
		g.Rows = append(g.Rows, gridRow{row[0].Swept.Mode, cells})
	}
	g.Legend = strings.Join(each([]report.Timing{report.Always, report.Once, report.Later}[:last+1], report.Timing.String), " / ")
	return g
}

// cellText writes a cell of the matrix with paint.
func cellText(cell []numbered, paint func(report.Verdict, string) string) string {
	return cmp.Or(strings.Join(each(cell, func(c numbered) string {
		if c.Case == nil {
			return "-"
		}
		return paint(c.Verdict, word(c.Case))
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
	plain := func(_ report.Verdict, text string) string { return text }
	var out strings.Builder
	for i := 0; i < len(g.Calls); {
		lines := []string{fmt.Sprintf("%*s", faultWidth, ""), fmt.Sprintf("%*s", faultWidth, "")}
		for _, row := range g.Rows {
			lines = append(lines, fmt.Sprintf("%-*s", faultWidth, report.Printable(row.Fault)))
		}
		for used := faultWidth; i < len(g.Calls); i++ {
			width := max(utf8.RuneCountInString(report.Printable(g.Calls[i])), len(g.Legend)) + gap
			for _, row := range g.Rows {
				width = max(width, len(cellText(row.Cells[i], plain))+gap)
			}
			if used > faultWidth && used+width-gap > across {
				break
			}
			used += width
			lines[0] += fmt.Sprintf("%-*s", width, report.Printable(g.Calls[i]))
			lines[1] += fmt.Sprintf("%-*s", width, g.Legend)
			for n, row := range g.Rows {
				lines[n+2] += cellText(row.Cells[i], t.Paint) + strings.Repeat(" ", width-len(cellText(row.Cells[i], plain)))
			}
		}
		out.WriteString("\n" + strings.Join(each(lines, func(line string) string { return strings.TrimRight(line, " ") }), "\n") + "\n")
	}
	return out.String()
}

// word is the verdict, in capitals if it fails the run.
func word(c *report.Case) string {
	if c.Verdict != report.Pass {
		return strings.ToUpper(c.Judgement())
	}
	return c.Judgement()
}

// faultsOf lists the cases' faults. A mode that is there at all times stands for its other timings.
func faultsOf(cases []numbered) string {
	covered := func(c numbered) bool {
		return c.Swept.Timing != report.Always &&
			slices.ContainsFunc(cases, func(other numbered) bool {
				return other.Swept.Timing == report.Always && other.Swept.Mode == c.Swept.Mode
			})
	}
	return strings.Join(each(slices.DeleteFunc(slices.Clone(cases), covered), numbered.Label), ", ")
}

// finding is the cases of one call that fail the run for one cause.
type finding struct {
	First  numbered
	Faults string
}

// findingsOf groups the cases that do not pass, gravest first.
func findingsOf(r *report.Report) (findings []finding) {
	bad := slices.DeleteFunc(sweptCases(r), func(c numbered) bool { return c.Verdict == report.Pass })
	slices.SortStableFunc(bad, func(a, b numbered) int {
		return slices.Index(gradeOrder, a.Grade()) - slices.Index(gradeOrder, b.Grade())
	})
	for _, group := range groupBy(bad, func(c numbered) string { return c.Group() + c.Judgement() }) {
		findings = append(findings, finding{group[0], faultsOf(group)})
	}
	return findings
}

// lookalikes lists the sets of different faults that the user cannot tell apart.
func lookalikes(r *report.Report) (lines []string) {
	told := slices.DeleteFunc(sweptCases(r), func(c numbered) bool {
		return int(c.Swept.Timing) > 0 || c.Swept.Look == "" || c.Grade() == report.Tolerated || c.Grade() == report.Hung
	})
	for _, group := range groupBy(told, func(c numbered) string { return c.Swept.Look }) {
		parts := each(groupBy(group, func(c numbered) string { return c.Group() }), func(same []numbered) string {
			return report.Printable(callTitle(same[0].Case)) + ": " + faultsOf(same)
		})
		if group[0].Swept.Look == report.LooksHealthy {
			parts = append(parts, "and no fault at all")
		} else if len(groupBy(group, func(c numbered) string { return c.Label() })) < 2 {
			continue
		}
		lines = append(lines, strings.Join(parts, "; "))
	}
	return lines
}

func (t *Terminal) sweepSummary(r *report.Report) string {
	var out strings.Builder
	out.WriteString(t.matrix(gridOf(r)))
	out.WriteString("\n" + strings.Join(meaningsOf(r), "\n") + "\n")
	for _, f := range findingsOf(r) {
		fmt.Fprintf(&out, "\n%s %s under %s\n%s", t.Paint(f.First.Verdict, word(f.First.Case)), report.Printable(callTitle(f.First.Case)), f.Faults, f.First.Explain())
	}
	if lines := lookalikes(r); len(lines) > 0 {
		out.WriteString("\nThese look the same to the user:\n  " + strings.Join(lines, "\n  ") + "\n")
	}
	return out.String()
}

func sweepTally(r *report.Report) string {
	count, accepted := map[report.Grade]int{}, 0
	for _, c := range sweptCases(r) {
		count[c.Grade()]++
		if c.Swept.Accepted {
			accepted++
		}
	}
	var parts []string
	for _, grade := range gradeOrder {
		if count[grade] > 0 {
			parts = append(parts, fmt.Sprint(count[grade], " ", nameOf(grade)))
		}
	}
	if accepted > 0 {
		parts = append(parts, fmt.Sprint(accepted, " of them accepted"))
	}
	return strings.TrimSuffix(report.Count(len(r.Cases), "case")+": "+strings.Join(parts, ", "), ": ")
}
