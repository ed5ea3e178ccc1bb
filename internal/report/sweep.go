package report

import (
	"slices"
	"strings"
	"sync"

	"github.com/faultproxy/faultproxy/internal/protocols"
)

// Swept is what a sweep's case has beyond any other.
type Swept struct {
	Link, Call string
	From       string // the captured service that makes the call, if one does
	Mode       string // one of FailureModes
	Timing     Timing
	While      string // the faults that were held: to bring a fallback out, or to combine with
	Combined   bool

	Grade     Grade  // empty if the case is invalid
	Evidence  string // what the user was told, and what was true
	Cure      string
	Changed   []string // lines of the output that went, after "- ", and that came, after "+ "
	About     string   // what there is to fix, where that is not the call that was failed
	Confirmed bool     // a second run showed the same, or the wire left no doubt
	Accepted  bool
	Look      string // the same for cases that the user cannot tell apart
	// Outcome is what the user got, against a run with no fault and without the words for its cause.
	Outcome, OutcomeID string
}

// CallName identifies a call in a sweep.
func CallName(link, call, from string) string {
	if from == "" {
		return link + " " + call
	}
	return link + " " + call + " from " + from
}

// WholeLink is the Call of a fault on all of a link's traffic.
const WholeLink = "*"

// LooksHealthy is the Look of a case whose output cannot be told from a healthy one.
const LooksHealthy = "healthy"

// Fault names the mode and the timing, as in "500" and "500 once".
func (s *Swept) Fault() string { return FaultName(s.Mode, s.Timing) }

// Timing is which of a call's requests fail.
type Timing int

// The timings.
const (
	Always Timing = iota
	Once
	Later // all but the first, such as the further pages of a list
)

func (t Timing) String() string { return [...]string{"always", "once", "later"}[t] }

// FaultName is how users and files name a mode at a timing.
func FaultName(mode string, timing Timing) string {
	if timing == Always {
		return mode
	}
	return mode + " " + timing.String()
}

// ParseFault reads such a name.
func ParseFault(name string) (mode string, timing Timing) {
	for timing := range Later + 1 {
		if mode, found := strings.CutSuffix(name, " "+timing.String()); found {
			return mode, timing
		}
	}
	return name, Always
}

// FailureModes names the ways in which a sweep fails a call: each protocol's own errors, and then those of any.
var FailureModes = sync.OnceValue(func() (modes []string) {
	for _, p := range protocols.All() {
		for _, sort := range p.Calls {
			for _, failure := range sort.Failures {
				if !slices.Contains(modes, failure.Name) {
					modes = append(modes, failure.Name)
				}
			}
		}
	}
	return append(modes, strings.Fields("hang stall drip reset lost-reply goaway refused stale dns expired-cert cut-body reset-body html wrong-shape")...)
})

// IsSweep tells a sweep's report from a run's.
func (r *Report) IsSweep() bool { return r.Command == "sweep" }

// provesNothing reports a whole sweep in which no failure ever changed what the user saw.
func (r *Report) provesNothing() bool {
	return r.IsSweep() && r.Shard == nil && !r.Partial &&
		slices.ContainsFunc(r.Cases, func(c Case) bool { return c.Grade() == Unproven }) &&
		!slices.ContainsFunc(r.Cases, func(c Case) bool { return c.Grade() != Unproven && c.Grade() != Tolerated })
}

// withoutRepeats keeps the worst result of a fallback that several shards each found and swept.
func withoutRepeats(cases []Case) (kept []Case) {
	index := map[string]int{}
	for _, c := range cases {
		switch i, seen := index[c.Name()]; {
		case !seen:
			index[c.Name()], kept = len(kept), append(kept, c)
		case c.Verdict.ExitCode() > kept[i].Verdict.ExitCode():
			kept[i] = c
		}
	}
	return kept
}

// group makes the findings follow from the cases.
func (r *Report) group() {
	r.Findings = nil
	if r.IsSweep() {
		r.Findings = FindingsOf(r.Cases)
	}
}
