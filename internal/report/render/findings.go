package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

// finding is a report's finding as it is shown; or else cases that are invalid for one reason.
type finding struct {
	First   numbered
	Cases   []numbered
	Title   string
	Summary string
}

func findingsOf(r *report.Report) (findings []finding) {
	for _, f := range r.Findings {
		var cases []numbered
		for _, i := range f.Cases {
			cases = append(cases, numbered{&r.Cases[i], i})
		}
		findings = append(findings, finding{cases[0], cases, titleOf(cases), f.Summary})
	}
	invalid := slices.DeleteFunc(sweptCases(r), func(c numbered) bool { return c.Verdict != report.Invalid })
	for _, cases := range groupBy(invalid, numbered.Headline) {
		findings = append(findings, finding{cases[0], cases, titleOf(cases), cases[0].Headline()})
	}
	return findings
}

// callsOf has one of the cases for each call. A whole link counts only if there is no other.
func callsOf(cases []numbered) (calls []numbered) {
	for _, same := range groupBy(cases, numbered.Group) {
		if same[0].Swept.Call != report.WholeLink {
			calls = append(calls, same[0])
		}
	}
	if calls == nil {
		return cases[:1]
	}
	return calls
}

func titleOf(cases []numbered) string {
	calls := callsOf(cases)
	switch first := cases[0]; {
	case first.Grade() == report.Duplicated && first.Swept.About != "":
		return first.Swept.About
	case len(calls) > 1:
		return callTitle(calls[0].Case) + ", and " + report.Count(len(calls)-1, "more call")
	}
	return callTitle(calls[0].Case)
}

// Under lists the faults that show it.
func (f finding) Under() string {
	text := faultsOf(f.Cases)
	if len(f.Cases) > 1 {
		text += fmt.Sprintf(" (%d cases)", len(f.Cases))
	}
	return text
}

// Explain shows the finding by its first case. In brief, it leaves out how to go on from there.
func (f finding) Explain(brief bool) string {
	c := f.First
	if c.Verdict == report.Invalid {
		return report.Section("under", f.Under()) + c.Explain()
	}
	text := "  " + strings.ReplaceAll(strings.TrimSuffix(c.Swept.Evidence, "."), "\n", "\n  ") + ".\n"
	if c.Swept.Accepted {
		return text + "  The baseline accepts it.\n"
	}
	text += report.Section("cure", c.Swept.Cure)
	if brief {
		return text + report.Section("under", f.Under())
	}
	text += report.Section("changed", c.Swept.Changed...) + report.Section("under", f.Under()) + report.Section("while", c.Swept.While)
	return text + report.Section("replay", c.File) + report.Section("rerun", c.Rerun)
}

// findingsTally counts the findings that fail the sweep, and the others.
func findingsTally(r *report.Report) string {
	var failing, others []string
	for _, same := range groupBy(r.Findings, func(f report.Finding) string { return string(f.Grade) + string(f.Gate) }) {
		if count := fmt.Sprint(len(same), " ", same[0].Grade); same[0].Gate == report.Fail {
			failing = append(failing, count)
		} else {
			others = append(others, count)
		}
	}
	switch {
	case len(r.Findings) == 0 && len(r.Cases) == 0:
		return "Nothing was tested"
	case len(r.Findings) == 0:
		return "No findings"
	case others == nil:
		return "Findings that fail the sweep: " + strings.Join(failing, ", ")
	case failing == nil:
		return "No finding fails the sweep. Others: " + strings.Join(others, ", ")
	}
	return "Findings that fail the sweep: " + strings.Join(failing, ", ") + ". Others: " + strings.Join(others, ", ")
}

// sweepResults has a result for each finding, and one for each call that is in none.
func sweepResults(r *report.Report) (results []result) {
	inFinding := map[string]bool{}
	for _, f := range findingsOf(r) {
		one := resultOf(f.First.Case)
		one.Group, one.Label, one.Name = f.First.Swept.Link, f.First.Judgement()+": "+f.Title, f.Title
		one.Headline, one.Explanation = f.Summary, f.Explain(false)
		results = append(results, one)
		for _, c := range f.Cases {
			inFinding[c.Group()] = true
		}
	}
	for _, cases := range groupBy(sweptCases(r), numbered.Group) {
		if first := cases[0]; !inFinding[first.Group()] {
			results = append(results, result{Group: first.Swept.Link, Label: callTitle(first.Case), Verdict: report.Pass})
		}
	}
	return results
}
