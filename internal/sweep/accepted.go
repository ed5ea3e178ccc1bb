package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/report"
)

const acceptedFormat = 1

// Accepted is a baseline file: findings that someone has reviewed, and that no longer fail a run.
type Accepted struct {
	Format   int     `key:"format,required"`
	Findings []Known `key:"accepted"`

	updating bool
}

// Known is one accepted finding. The same case with another verdict is a new one.
type Known struct {
	Link    string       `key:"link,required"`
	Call    string       `key:"call,required"`
	Fault   string       `key:"fault,required"`
	Verdict report.Grade `key:"verdict,required"`
	Reason  string       `key:"reason"`
}

// Validate implements conf.Validator. A misspelt entry would accept nothing, and never be found outdated.
func (k *Known) Validate() error {
	if !slices.Contains(report.FailureModes(), modeOf(k.Fault)) {
		return conf.Unknown("fault", k.Fault, report.FailureModes())
	}
	if !k.Verdict.IsFinding(true) {
		return conf.Unknown("finding", string(k.Verdict), report.FindingNames())
	}
	k.Fault = report.FaultName(report.ParseFault(k.Fault))
	return nil
}

// ReadAccepted reads a baseline file. One that is about to be written need not exist.
func ReadAccepted(path string, updating bool) (*Accepted, error) {
	a := &Accepted{Format: acceptedFormat, updating: updating}
	node, err := conf.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && updating {
		return a, nil
	} else if err != nil {
		return nil, err
	}
	if format := node.Get("format"); format != nil && format.Text != fmt.Sprint(acceptedFormat) {
		return nil, format.Pos.Errorf("this faultproxy reads baselines of format %d, not %s", acceptedFormat, format.Text)
	}
	return a, conf.Decoder{}.Decode(node, a)
}

func (k Known) isCase(c *report.Case) bool {
	return k.Link == c.Swept.Link && withoutSecrets(k.Call) == c.Swept.Call && k.Fault == c.Label()
}

func (a *Accepted) accepts(c *report.Case) bool { return a != nil && (a.updating || a.has(c)) }

func (a *Accepted) has(c *report.Case) bool {
	return slices.ContainsFunc(a.Findings, func(k Known) bool { return k.isCase(c) && k.Verdict == c.Grade() })
}

// outdated reports an entry whose case ran and no longer has that verdict.
func outdated(k Known, r *report.Report) bool {
	return slices.ContainsFunc(r.Cases, func(c report.Case) bool { return k.isCase(&c) && c.Grade() != k.Verdict && c.Grade() != "" })
}

// NoteOutdated tells of entries that could be taken out.
func (a *Accepted) NoteOutdated(r *report.Report) {
	if n := len(slices.DeleteFunc(slices.Clone(a.Findings), func(k Known) bool { return !outdated(k, r) })); n > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s of the baseline did not come up again; --update-baseline prunes the file.", report.Count(n, "finding")))
	}
}

// Update writes the report's findings to the file. It keeps the
// reasons that were given, and the entries of cases that did not run.
func (a *Accepted) Update(path string, r *report.Report) error {
	a.Findings = slices.DeleteFunc(a.Findings, func(k Known) bool { return outdated(k, r) })
	for i := range r.Cases {
		if c := &r.Cases[i]; c.Swept.Accepted && !a.has(c) {
			a.Findings = append(a.Findings, Known{Link: c.Swept.Link, Call: c.Swept.Call, Fault: c.Label(), Verdict: c.Grade()})
		}
	}
	entries := &conf.Node{Kind: conf.List}
	for _, k := range a.Findings {
		k.Call = withoutSecrets(k.Call)
		entries.Items = append(entries.Items, conf.Encode(k))
	}
	text, err := entry("format", conf.Encode(acceptedFormat)).With("accepted", entries).
		YAML("# Findings of faultproxy sweep that are known. Give each a reason: ... when you review it.")
	if err != nil {
		return err
	}
	return files.Replace(map[string][]byte{path: text})
}
