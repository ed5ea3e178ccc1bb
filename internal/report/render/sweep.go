package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

var meanings = map[report.Grade]string{
	report.Silent:     "it looked like success, but the result is wrong or a write was lost",
	report.Duplicated: "a write took effect twice",
	report.Stuck:      "still broken once the fault was cleared",
	report.Crashed:    "it died, or ended in an exception that does not give the cause",
	report.Hung:       "at the deadline it was waiting in silence",
	report.Fragile:    "it does without a call that fails at once, yet fails when that call hangs",
	report.Degraded:   "the result changed with no warning, but a fallback supplied it",
	report.Storm:      "it retried too eagerly",
	report.Slow:       "no answer by the deadline, but data was arriving, or it said that it was retrying",
	report.Vague:      "it failed or warned, but did not say why",
	report.Unproven:   "the call failed and the result did not change",
	report.Warned:     "it said that it failed, yet looked like success to a script",
	report.Named:      "it said what went wrong",
	report.Tolerated:  "the user got the healthy result",
	ungraded:          "it could not be judged",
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

// callTitle names a sweep's call for people.
func callTitle(c *report.Case) string {
	title := report.Abridge(c.Group(), 70)
	if c.Swept.Call == report.WholeLink {
		title = report.CallName(c.Swept.Link, "(the whole link)", c.Swept.From)
	}
	if c.Swept.Combined {
		title += " (with other faults)"
	} else if c.Swept.While != "" {
		title += " (fallback)"
	}
	return title
}

// word is the verdict, in capitals if it fails the run.
func word(c *report.Case) string {
	if c.Verdict != report.Pass {
		return strings.ToUpper(c.Judgement())
	}
	return c.Judgement()
}

func faultsOf(cases []numbered) string {
	var plain []*report.Case
	for _, c := range cases {
		plain = append(plain, c.Case)
	}
	return strings.Join(report.FaultNames(plain), ", ")
}

// lookalikes lists the sets of different faults that the user cannot tell apart.
func lookalikes(r *report.Report) (lines []string) {
	told := slices.DeleteFunc(sweptCases(r), func(c numbered) bool {
		return int(c.Swept.Timing) > 0 || c.Swept.Combined || c.Swept.Look == "" || c.Grade() == report.Tolerated || c.Grade() == report.Hung
	})
	for _, group := range groupBy(told, func(c numbered) string { return c.Swept.Look }) {
		parts := report.Each(groupBy(group, func(c numbered) string { return c.Group() }), func(same []numbered) string {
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
	for _, caution := range r.Cautions {
		fmt.Fprintf(&out, "\n%s\n", t.Paint(report.Invalid, report.Printable(caution)))
	}
	for _, f := range findingsOf(r) {
		fmt.Fprintf(&out, "\n%s %s\n%s", t.Paint(f.First.Verdict, word(f.First.Case)), report.Printable(f.Title), f.Explain(f.First.Verdict == report.Pass))
	}
	out.WriteString(t.matrix(gridOf(r)) + t.outcomes(outcomesOf(r)))
	out.WriteString("\n" + strings.Join(meaningsOf(r), "\n") + "\n")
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
