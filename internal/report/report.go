// Package report is the model of a run's result.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/service"
)

// Format is the version of the JSON that this package writes.
const Format = 1

// Verdict is the judgement of a case, or of a whole run.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"    // the system under test failed a check
	Invalid Verdict = "invalid" // no judgement was possible
)

// ExitCode is 0, 1 or 2.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass:
		return 0
	case Fail:
		return 1
	}
	return 2
}

// Worse returns the verdict that outranks the other.
func (v Verdict) Worse(other Verdict) Verdict {
	if other.ExitCode() > v.ExitCode() {
		return other
	}
	return v
}

// Report is the result of a run.
type Report struct {
	Format      int       `json:"format"`
	Command     string    `json:"command"`
	Seed        uint64    `json:"seed"`
	Shard       *Shard    `json:"shard,omitempty"`
	Verdict     Verdict   `json:"verdict"`
	Started     time.Time `json:"started"`
	Seconds     float64   `json:"seconds"`
	Interrupted bool      `json:"interrupted,omitempty"`
	Error       string    `json:"error,omitempty"`    // why the run as a whole is invalid
	Partial     bool      `json:"partial,omitempty"`  // a sweep of only some cases
	Cautions    []string  `json:"cautions,omitempty"` // what to know before reading the rest
	Notes       []string  `json:"notes,omitempty"`
	Findings    []Finding `json:"findings,omitzero"` // of a sweep
	Cases       []Case    `json:"cases"`
	Proofs      []Proof   `json:"proofs,omitempty"`
}

// Case is the result of one case, with its evidence.
type Case struct {
	Replay  string    `json:"replay"`
	Case    string    `json:"case"`
	Variant string    `json:"variant,omitempty"`
	Verdict Verdict   `json:"verdict"`
	Seconds float64   `json:"seconds"`
	Started time.Time `json:"started,omitzero"`
	Guards  string    `json:"guards,omitempty"`
	File    string    `json:"file,omitempty"`
	Line    int       `json:"line,omitempty"`
	Rerun   string    `json:"rerun,omitempty"`
	Proving bool      `json:"-"` // the case is meant to fail here

	Swept *Swept `json:"-"` // in place of Replay and Case
	Drill *Drill `json:"drill,omitempty"`

	Runs   int `json:"runs,omitempty"` // under --repeat
	Passes int `json:"passes,omitempty"`

	Notes       []string          `json:"-"` // for the report's own
	Receipts    []service.Receipt `json:"receipts,omitempty"`
	Problems    []Problem         `json:"problems,omitempty"`
	Faults      []Fault           `json:"faults,omitempty"`
	Steps       []Step            `json:"steps,omitempty"`
	Wire        []journal.Entry   `json:"wire,omitempty"`
	WireOmitted int               `json:"wire_omitted,omitempty"`
	Logs        []LogLine         `json:"logs,omitempty"`
}

// Group is what the case is one of: a replay, or a sweep's call.
func (c *Case) Group() string {
	if c.Swept != nil {
		return CallName(c.Swept.Link, c.Swept.Call, c.Swept.From)
	}
	return c.Replay
}

// Label identifies the case in its group.
func (c *Case) Label() string {
	switch {
	case c.Swept != nil:
		return c.Swept.Fault()
	case c.Variant != "":
		return c.Case + " [" + c.Variant + "]"
	}
	return c.Case
}

// Name identifies the case in a run.
func (c *Case) Name() string {
	if c.Swept != nil && c.Swept.Combined {
		return c.Swept.While + "; " + c.Group() + ": " + c.Label()
	}
	if c.Swept != nil { // a slash would read as part of the call's path
		return c.Group() + ": " + c.Label()
	}
	return c.Replay + "/" + c.Label()
}

// Grade is empty unless a sweep has judged the case.
func (c *Case) Grade() Grade {
	if c.Swept == nil || c.Verdict == Invalid {
		return ""
	}
	return c.Swept.Grade
}

// Judgement is the case's grade if it has one, and otherwise its verdict.
func (c *Case) Judgement() string { return cmp.Or(string(c.Grade()), string(c.Verdict)) }

// Evidence is why it has its grade, or "".
func (c *Case) Evidence() string { return cmp.Or(c.Swept, new(Swept)).Evidence }

// Add records problems, and worsens the verdict to match.
func (c *Case) Add(problems ...Problem) {
	for _, p := range problems {
		c.Problems = append(c.Problems, p)
		c.Verdict = c.Verdict.Worse(Fail)
		if p.Invalid {
			c.Verdict = Invalid
		}
	}
}

// Note adds to what the report says beside the verdicts, once.
func (c *Case) Note(text string) { c.Notes = withNew(c.Notes, []string{text}) }

// Fault is a fault that a case injected.
type Fault struct {
	Fault string    `json:"fault"`
	Hits  uint64    `json:"hits"`
	Fired bool      `json:"fired"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
}

// Step is one thing that a case did, and what the user got from it.
type Step struct {
	Step    string    `json:"step"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	Outcome string    `json:"outcome,omitempty"` // such as "status 502" or "exit 1"
	Output  string    `json:"output,omitempty"`
}

// LogLine is a line that a service printed.
type LogLine struct {
	Service string    `json:"service"`
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
}

// Proof says whether a replay noticed the bug in a variant.
type Proof struct {
	Replay  string  `json:"replay"`
	Variant string  `json:"variant"`
	Verdict Verdict `json:"verdict"` // pass: a case failed; fail: the variant survived
	Detail  string  `json:"detail"`
	Cases   []Case  `json:"cases"` // those that did not pass on the variant
}

// Word is the proof's verdict in its own terms.
func (p Proof) Word() string {
	return map[Verdict]string{Pass: "caught", Fail: "SURVIVED", Invalid: "INVALID"}[p.Verdict]
}

// New starts a report.
func New(seed uint64) *Report {
	return &Report{Format: Format, Seed: seed, Started: time.Now(), Cases: []Case{}}
}

// Finish sets the time and the verdict.
func (r *Report) Finish() {
	r.Seconds = time.Since(r.Started).Seconds()
	for i := range r.Cases {
		r.Notes = withNew(r.Notes, r.Cases[i].Notes)
	}
	r.judge()
}

// withNew adds the texts that are not there yet.
func withNew(texts, more []string) []string {
	for _, text := range more {
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// Spoil makes a finished report invalid, and keeps its cases.
func (r *Report) Spoil(err error) {
	r.Error = strings.TrimSpace(r.Error + "\n" + err.Error())
	r.judge()
}

// Failed is the report of a command that could not run.
func Failed(command string, err error) *Report {
	r := New(0)
	r.Command, r.Error = command, Printable(err.Error())
	r.Finish()
	return r
}

// Trouble says what is wrong with the run as a whole, if anything is.
func (r *Report) Trouble() string {
	switch {
	case r.Error != "":
		return r.Error
	case r.Interrupted:
		return "the run was interrupted; cases that had not started are missing"
	case len(r.Cases) == 0 && r.Shard == nil: // there may be more shards than replays
		return "no case ran"
	case r.provesNothing():
		return "no call affects the result, so the sweep proves nothing: give the upstream some data, and let the probe print what it gets"
	}
	return ""
}

func (r *Report) judge() {
	r.Verdict = Pass
	r.group()
	if r.Trouble() != "" {
		r.Verdict = Invalid
	}
	for i := range r.Cases {
		r.Verdict = r.Verdict.Worse(r.Cases[i].Verdict)
	}
	for _, p := range r.Proofs {
		r.Verdict = r.Verdict.Worse(p.Verdict)
	}
}
