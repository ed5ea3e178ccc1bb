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

// LooksHealthy is the Look of a case whose output cannot be told from a healthy one.
const LooksHealthy = "healthy"

// IsFinding reports whether a sweep's verdict fails the run.
func (v Verdict) IsFinding(strict bool) bool {
	return slices.Contains(sweepVerdicts[:6], v) || strict && (v == Vague || v == Unproven)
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
	Calls []string
	Rows  []gridRow
}

type gridRow struct {
	Fault string
	Cells [][]numbered // for each call: always, then once
}

func (c *Case) callTitle() string {
	if c.While != "" {
		return c.Replay + " (fallback)"
	}
	return c.Replay
}

// Grid lays a sweep out. A link that refuses shows under each of its calls.
func (r *Report) Grid() (g grid) {
	cases := r.numbered()
	ofLink := func(c numbered) bool {
		return c.Call == "*" && slices.ContainsFunc(r.Cases, func(other Case) bool { return other.Link == c.Link && other.Call != "*" })
	}
	columns := groupBy(slices.DeleteFunc(slices.Clone(cases), ofLink), func(c numbered) string { return c.Replay })
	for _, column := range columns {
		g.Calls = append(g.Calls, column[0].callTitle())
	}
	for _, row := range groupBy(cases, func(c numbered) string { return strings.TrimSuffix(c.Fault, " once") }) {
		slices.SortStableFunc(row, func(a, b numbered) int { return len(a.Fault) - len(b.Fault) })
		cells := make([][]numbered, len(columns))
		for _, c := range row {
			for i, column := range columns {
				if c.Replay == column[0].Replay || c.Call == "*" && c.Link == column[0].Link {
					cells[i] = append(cells[i], c)
				}
			}
		}
		g.Rows = append(g.Rows, gridRow{strings.TrimSuffix(row[0].Fault, " once"), cells})
	}
	return g
}

// matrix prints the grid, a few calls at a time.
func (t *Terminal) matrix(g grid) string {
	const callsAcross, faultWidth, cellWidth = 3, 15, 24
	var out strings.Builder
	for first := 0; first < len(g.Calls); first += callsAcross {
		calls := g.Calls[first:min(first+callsAcross, len(g.Calls))]
		line := fmt.Sprintf("\n%-*s", faultWidth, "always / once")
		width := func(i int) int { return max(utf8.RuneCountInString(calls[i])+2, cellWidth) }
		for i, call := range calls {
			line += fmt.Sprintf("%-*s", width(i), Printable(call))
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
		for _, row := range g.Rows {
			line = fmt.Sprintf("%-*s", faultWidth, row.Fault)
			for i := range calls {
				cell := row.Cells[first+i]
				plain := cmp.Or(strings.Join(each(cell, func(c numbered) string { return c.Word() }), " / "), "-")
				painted := cmp.Or(strings.Join(each(cell, func(c numbered) string { return t.Paint(c.Outcome(), c.Word()) }), " / "), "-")
				line += painted + strings.Repeat(" ", max(width(i)-len(plain), 1))
			}
			out.WriteString(strings.TrimRight(line, " ") + "\n")
		}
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

func faultsOf(cases []numbered) string {
	return strings.Join(each(cases, func(c numbered) string { return c.Fault }), ", ")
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
		return strings.HasSuffix(c.Fault, " once") || c.Look == "" || c.Verdict == Tolerated || c.Verdict == Hung
	})
	for _, group := range groupBy(told, func(c numbered) string { return c.Look }) {
		parts := each(groupBy(group, func(c numbered) string { return c.Replay }), func(same []numbered) string {
			return Printable(same[0].Replay) + ": " + faultsOf(same)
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
	for _, f := range r.Findings() {
		fmt.Fprintf(&out, "\n%s %s under %s\n%s", t.Paint(f.First.Outcome(), f.First.Word()), Printable(f.First.callTitle()), f.Faults, f.First.Explain())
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
		t.Print(fmt.Sprintf("%-10s %s: %s (%s)\n", c.Word(), Printable(c.Replay), c.Fault, Seconds(c.Seconds)))
	}
}

// withoutRepeats keeps the worst result of a fallback that several shards each found and swept.
func withoutRepeats(cases []Case) (kept []Case) {
	for _, same := range groupBy(cases, func(c Case) string { return c.Name() }) {
		kept = append(kept, slices.MaxFunc(same, func(a, b Case) int { return a.Outcome().ExitCode() - b.Outcome().ExitCode() }))
	}
	return kept
}
