package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/faultproxy/faultproxy/internal/report"
)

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

// gridOf lays a sweep out. A link that refuses shows under each of its calls.
func gridOf(r *report.Report) (g grid) {
	cases := slices.DeleteFunc(sweptCases(r), func(c numbered) bool { return c.Swept.Combined })
	ofLink := func(c numbered) bool {
		return c.Swept.Call == report.WholeLink && slices.ContainsFunc(cases, func(other numbered) bool {
			return onSameEdge(other, c) && other.Swept.Call != report.WholeLink
		})
	}
	columns := groupBy(slices.DeleteFunc(slices.Clone(cases), ofLink), func(c numbered) string { return c.Group() })
	for _, column := range columns {
		g.Calls = append(g.Calls, callTitle(column[0].Case))
	}
	slices.SortStableFunc(cases, func(a, b numbered) int { return report.CompareFaults(a.Swept, b.Swept) })
	last := 0
	for _, row := range groupBy(cases, func(c numbered) string { return c.Swept.Mode }) {
		cells := make([][]numbered, len(columns))
		for _, c := range row {
			for i, column := range columns {
				if c.Group() == column[0].Group() || c.Swept.Call == report.WholeLink && onSameEdge(c, column[0]) {
					skipped := make([]numbered, max(int(c.Swept.Timing)-len(cells[i]), 0))
					cells[i], last = append(append(cells[i], skipped...), c), max(last, int(c.Swept.Timing))
				}
			}
		}
		g.Rows = append(g.Rows, gridRow{row[0].Swept.Mode, cells})
	}
	g.Legend = strings.Join(report.Each([]report.Timing{report.Always, report.Once, report.Later}[:last+1], report.Timing.String), " / ")
	return g
}

func onSameEdge(a, b numbered) bool {
	return a.Swept.Link == b.Swept.Link && a.Swept.From == b.Swept.From
}

// cellText writes a cell of the matrix with paint.
func cellText(cell []numbered, paint func(report.Verdict, string) string) string {
	return cmp.Or(strings.Join(report.Each(cell, func(c numbered) string {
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
		first := i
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
		for n, row := range slices.Backward(g.Rows) {
			if len(slices.Concat(row.Cells[first:i]...)) == 0 {
				lines = slices.Delete(lines, n+2, n+3)
			}
		}
		out.WriteString("\n" + strings.Join(report.Each(lines, func(line string) string { return strings.TrimRight(line, " ") }), "\n") + "\n")
	}
	return out.String()
}
