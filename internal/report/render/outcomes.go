package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

// outcome is one thing that the user of a swept system can get.
type outcome struct {
	Fewest numbered // a case with the fewest faults that leads to it
	Cases  int
}

// Faults lists those of Fewest.
func (o outcome) Faults() string {
	c := o.Fewest
	return strings.TrimPrefix(c.Swept.While+"; ", "; ") + c.Group() + ": " + c.Label()
}

func faultCount(c numbered) int {
	if c.Swept.While == "" {
		return 1
	}
	return 2 + strings.Count(c.Swept.While, "; ")
}

// worstOf prefers a case that fails the sweep.
func worstOf(cases []numbered) numbered {
	return slices.MinFunc(cases, func(a, b numbered) int {
		return cmp.Or(b.Verdict.ExitCode()-a.Verdict.ExitCode(), slices.Index(gradeOrder, a.Grade())-slices.Index(gradeOrder, b.Grade()))
	})
}

// outcomesOf returns none where the matrix says it all: no faults were combined, or there is only success and failure. Those that fail the sweep come first.
func outcomesOf(r *report.Report) (outcomes []outcome) {
	cases := slices.DeleteFunc(sweptCases(r), func(c numbered) bool { return c.Swept.OutcomeID == "" })
	if !slices.ContainsFunc(cases, func(c numbered) bool { return c.Swept.Combined }) {
		return nil
	}
	for _, same := range groupBy(cases, func(c numbered) string { return c.Swept.OutcomeID }) {
		outcomes = append(outcomes, outcome{slices.MinFunc(same, func(a, b numbered) int { return faultCount(a) - faultCount(b) }), len(same)})
	}
	if len(outcomes) <= 2 {
		return nil
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int {
		return cmp.Or(b.Fewest.Verdict.ExitCode()-a.Fewest.Verdict.ExitCode(), faultCount(a.Fewest)-faultCount(b.Fewest))
	})
	return outcomes
}

func (t *Terminal) outcomes(all []outcome) string {
	const most = 12
	if all == nil {
		return ""
	}
	text := fmt.Sprintf("\nThe user can get %s. Each is shown with the fewest faults that lead to it.\n", report.Count(len(all), "outcome"))
	for _, o := range all[:min(len(all), most)] {
		text += fmt.Sprintf("  %s\n    %s under %s\n", report.Printable(o.Fewest.Swept.Outcome), t.Paint(o.Fewest.Verdict, word(o.Fewest.Case)), report.Printable(o.Faults()))
	}
	if len(all) > most {
		text += fmt.Sprintf("  and %d more, which --out DIR lists\n", len(all)-most)
	}
	return text
}
