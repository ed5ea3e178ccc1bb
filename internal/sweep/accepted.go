package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// acceptedFormat 1 has an entry for each case. 2 has one for each finding, and may keep the others.
const acceptedFormat = 2

// Accepted is a baseline file: findings that someone has reviewed, and that no longer fail a run.
type Accepted struct {
	Format   int     `key:"format,required"`
	Findings []Known `key:"accepted"`

	updating bool
}

// Known is one accepted finding. Under another verdict, call or fault, it is a new one.
type Known struct {
	Link    string       `key:"link,required"`
	Verdict report.Grade `key:"verdict,required"`
	Calls   []string     `key:"calls"`  // none is any
	Faults  []string     `key:"faults"` // likewise
	Call    string       `key:"call"`   // with Fault, just one case
	Fault   string       `key:"fault"`
	Reason  string       `key:"reason"`
}

// Validate implements conf.Validator. A misspelt entry would accept nothing, and never be found outdated.
func (k *Known) Validate() error {
	if (k.Call == "") != (k.Fault == "") || k.Call != "" && len(k.Calls)+len(k.Faults) > 0 {
		return errors.New("give the lists calls and faults; or, for just one case, both call and fault")
	}
	k.Fault = report.FaultName(report.ParseFault(k.Fault))
	for i, fault := range k.Faults {
		k.Faults[i] = report.FaultName(report.ParseFault(fault))
	}
	for _, fault := range k.faults() {
		if !slices.Contains(report.FailureModes(), modeOf(fault)) {
			return conf.Unknown("fault", fault, report.FailureModes())
		}
	}
	_, err := report.ParseGrade(string(k.Verdict))
	return err
}

func (k Known) isOneCase() bool { return k.Call != "" }

func (k Known) faults() []string {
	if k.isOneCase() {
		return []string{k.Fault}
	}
	return k.Faults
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
	if format := node.Get("format"); format != nil && format.Text != "1" && format.Text != fmt.Sprint(acceptedFormat) {
		return nil, format.Pos.Errorf("this faultproxy reads baselines up to format %d, not %s", acceptedFormat, format.Text)
	}
	return a, conf.Decoder{}.Decode(node, a)
}

var (
	// nearestModes is those that stand for a mode which was not tried on a call when its case was accepted.
	nearestModes = map[string][]string{
		"dns": {"refused"}, "403": {"401"}, "503-html": {"503"}, "stall": {"hang", "drip", "cut-body"}, "html": {"cut-body"}, "wrong-shape": {"cut-body"},
		"reset-body": {"cut-body"}, "goaway": {"reset"}, "stale": {"refused", "reset"},
	}
	// splitInto is what a case may be graded now that once had a wider grade.
	splitInto = map[report.Grade][]report.Grade{
		report.Hung:    {report.Slow, report.Storm, report.Duplicated},
		report.Crashed: {report.Stuck, report.Duplicated, report.Storm, report.Vague},
	}
)

// isAbout reports whether a case is one of the entry's, whatever its grade.
func (k Known) isAbout(c *report.Swept) bool {
	isCall := func(call string) bool { return withoutSecrets(call) == c.Call }
	if k.isOneCase() {
		mode, timing := report.ParseFault(k.Fault)
		return k.Link == c.Link && isCall(k.Call) && timing == c.Timing && (mode == c.Mode || slices.Contains(nearestModes[c.Mode], mode))
	}
	return k.Link == c.Link && (len(k.Calls) == 0 || slices.ContainsFunc(k.Calls, isCall)) && (len(k.Faults) == 0 || slices.ContainsFunc(k.Faults, func(fault string) bool {
		return fault == c.Fault() || fault == c.Mode
	}))
}

func (k Known) accepts(c *report.Case) bool {
	return k.isAbout(c.Swept) && (k.Verdict == c.Grade() || k.isOneCase() && slices.Contains(splitInto[k.Verdict], c.Grade()))
}

func (a *Accepted) accepts(c *report.Case) bool {
	return a != nil && (a.updating || slices.ContainsFunc(a.Findings, func(k Known) bool { return k.accepts(c) }))
}

// ran reports whether the sweep tried what the entry is about. A once is tried by an always that fires only once.
func (k Known) ran(r *report.Report) bool {
	if mode, timing := report.ParseFault(k.Fault); timing == report.Once && !r.Partial {
		k.Fault = mode
	}
	return slices.ContainsFunc(r.Cases, func(c report.Case) bool {
		return c.Grade() != "" && k.isAbout(c.Swept) && (!k.isOneCase() || c.Swept.Mode == modeOf(k.Fault))
	})
}

// outdated reports an entry that the sweep tried, and that no longer accepts any case. Part of a sweep cannot tell that of an entry for many calls.
func (k Known) outdated(r *report.Report) bool {
	if calls := slices.DeleteFunc(slices.Clone(k.Calls), isWholeLink); (r.Partial || r.Shard != nil) && !k.isOneCase() && (len(calls) > 1 || len(k.Calls) == 0) {
		return false
	}
	twin := k
	twin.Fault = modeOf(k.Fault)
	return k.ran(r) && !slices.ContainsFunc(r.Cases, func(c report.Case) bool { return k.accepts(&c) || twin.accepts(&c) })
}

func isWholeLink(call string) bool { return call == report.WholeLink }

// NoteOutdated tells of entries that could be taken out.
func (a *Accepted) NoteOutdated(r *report.Report) {
	if n := len(slices.DeleteFunc(slices.Clone(a.Findings), func(k Known) bool { return !k.outdated(r) })); n > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s of the baseline did not come up again; --update-baseline prunes the file.", report.Count(n, "finding")))
	}
}
