package render

import "github.com/faultproxy/faultproxy/internal/report"

// result is one row of a report as a CI system lists it.
type result struct {
	Group, Label, Name    string
	Verdict               report.Verdict
	Judgement             string
	Headline, Explanation string
	Seconds               float64
	File, ProblemFile     string
	Line, ProblemLine     int
}

func resultOf(c *report.Case) result {
	r := result{Group: c.Group(), Label: c.Label(), Name: c.Name(), Verdict: c.Verdict, Judgement: c.Judgement(), Seconds: c.Seconds, File: c.File, Line: c.Line}
	if c.Verdict != report.Pass {
		r.Headline, r.Explanation = c.Headline(), c.Explain()
		r.ProblemFile, r.ProblemLine = c.Place()
	}
	return r
}

// everyResult is the cases, or a sweep's findings, with one more for each proof and for whatever is wrong with the run itself.
func everyResult(r *report.Report) (all []result) {
	if r.IsSweep() {
		all = sweepResults(r)
	}
	for i := range r.Cases {
		if r.Cases[i].Swept == nil || !r.IsSweep() {
			all = append(all, resultOf(&r.Cases[i]))
		}
	}
	for _, p := range r.Proofs {
		all = append(all, resultOf(&report.Case{Replay: p.Replay, Case: "fails on " + p.Variant, Verdict: p.Verdict, Problems: []report.Problem{{Got: p.Detail}}}))
	}
	if why := r.Trouble(); why != "" {
		all = append(all, resultOf(&report.Case{Replay: "faultproxy", Case: "the run", Verdict: report.Invalid, Problems: []report.Problem{{Got: why}}}))
	}
	return all
}
