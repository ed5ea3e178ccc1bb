package report

import (
	"strings"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// mostOutput is how much of a step's output a report keeps.
const mostOutput = 8000

// KeptOutput is the part of a step's output that a report keeps. It notices the credentials
// in it, which a check that failed may quote with nothing to tell them by.
func KeptOutput(text string) string {
	const mostNoticed = 1 << 20
	secret.Notice("", text[:min(len(text), mostNoticed)])
	return Shorten(text, mostOutput)
}

// clean does not cut a text again that has been cut before, and has since grown by its escapes.
func clean(text *string, most int) {
	if len(*text) > 5*most || !strings.Contains(*text, " bytes ...] ") {
		*text = Shorten(*text, most)
	}
	*text = Printable(*text)
}

// Clean makes every text of the case fit to leave the process: masked, printable and bounded.
func (c *Case) Clean() {
	for _, name := range []*string{&c.Replay, &c.Case, &c.Variant, &c.Guards, &c.File, &c.Rerun} {
		*name = Printable(*name)
	}
	if s := c.Swept; s != nil {
		s.Link, s.Call, s.Mode, s.While = Printable(s.Link), Printable(s.Call), Printable(s.Mode), Printable(s.While)
		s.Cure, s.About, s.From = Printable(s.Cure), Printable(s.About), Printable(s.From)
		s.Outcome, s.OutcomeID = Printable(s.Outcome), Printable(s.OutcomeID)
		clean(&s.Evidence, 4000)
		for i := range s.Changed {
			clean(&s.Changed[i], 1000)
		}
	}
	if d := c.Drill; d != nil {
		for i := range d.Phases {
			clean(&d.Phases[i].Cause, 300)
		}
		for i := range d.Watches {
			clean(&d.Watches[i].Name, 300)
		}
	}
	for i := range c.Notes {
		clean(&c.Notes[i], 1000)
	}
	for i := range c.Receipts {
		clean(&c.Receipts[i].Note, 1000)
	}
	for i := range c.Problems {
		clean(&c.Problems[i].Wanted, 1000)
		clean(&c.Problems[i].Got, mostOutput)
		clean(&c.Problems[i].File, 4000)
	}
	for i := range c.Faults {
		clean(&c.Faults[i].Fault, 1000)
	}
	for i := range c.Steps {
		clean(&c.Steps[i].Step, 1000)
		clean(&c.Steps[i].Outcome, 1000)
		clean(&c.Steps[i].Output, mostOutput)
	}
	for i := range c.Logs {
		clean(&c.Logs[i].Text, 1000)
	}
	for i := range c.Wire {
		e := &c.Wire[i]
		clean(&e.Link, 300)
		clean(&e.From, 300)
		clean(&e.Server, 300)
		clean(&e.To, 300)
		clean(&e.Method, 200)
		clean(&e.Target, 1000)
		clean(&e.Note, 1000)
		clean(&e.ReplyType, 200)
		e.Digests = nil
		e.Header, e.Exact, e.Others, e.Parts, e.BodySum, e.TargetSum, e.KeySum = nil, "", nil, nil, 0, "", ""
	}
}

// Clean is the last thing done to a report before it is shown. A case has been cleaned
// as it ended, but a secret that it printed may have been learnt only in a later one.
func (r *Report) Clean() {
	r.Error = Printable(r.Error)
	for _, texts := range [][]string{r.Cautions, r.Notes} {
		for i := range texts {
			texts[i] = Printable(texts[i])
		}
	}
	for i := range r.Cases {
		r.Cases[i].Clean()
	}
	r.group()
	for i := range r.Proofs {
		proof := &r.Proofs[i]
		proof.Replay, proof.Variant, proof.Detail = Printable(proof.Replay), Printable(proof.Variant), Printable(proof.Detail)
		for n := range proof.Cases {
			proof.Cases[n].Clean()
		}
	}
}
