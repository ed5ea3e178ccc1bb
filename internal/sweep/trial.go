package sweep

import (
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// trial is one case of a sweep.
type trial struct {
	call *call
	mode failureMode
	when report.Timing
	base *baseline // what the probe does without this fault
	once *trial    // of the same mode, to follow this one if it may show more

	combined    bool   // its call has been swept already, and this adds one of those faults to others
	behaviour   string // as in outcome, once it has run
	dispensable bool   // the probe succeeds if its call fails at once
}

// exactName picks this trial alone, where name would pick the way at any time.
func (t *trial) exactName() string { return t.mode.name + " " + t.when.String() }

func (t *trial) name() string { return report.FaultName(t.mode.name, t.when) }

func modeOf(fault string) string {
	mode, _ := report.ParseFault(fault)
	return mode
}

// withThoseBeneath lists the trials whose faults are in place for this one: those that bring a fallback out, and then itself.
func (t *trial) withThoseBeneath() []*trial { return append(slices.Clip(t.base.under), t) }

// meets reports whether the probe meets this cause, by any of those faults.
func (t *trial) meets(c *proto.Cause) bool {
	return slices.ContainsFunc(t.withThoseBeneath(), func(each *trial) bool { return each.mode.cause == c })
}

// mentions reports whether a line gives the cause of any of those faults.
func (t *trial) mentions(line string) bool {
	return slices.ContainsFunc(t.withThoseBeneath(), func(each *trial) bool { return each.mode.cause.Words.MatchString(line) })
}

// selectors is the flags that pick this trial alone, or with as few others as lead to it.
func (t *trial) selectors() (flags []string) {
	trials := t.withThoseBeneath()
	if len(trials) == 2 && !t.combined {
		trials = trials[1:] // a sweep looks for a fallback that is named
	}
	var names []string
	for _, each := range trials {
		names = union(names, []string{each.call.link, each.call.String(), each.exactName()})
		if !slices.ContainsFunc(trials, func(other *trial) bool { return other.call.from == "" }) {
			names = union(names, []string{callerName(each.call.from)})
		}
	}
	for _, name := range names {
		flags = append(flags, "--only", name)
	}
	return flags
}

func (t *trial) faults() []toxics.Fault { return faultsOf(t.withThoseBeneath()) }

func faultsOf(trials []*trial) (faults []toxics.Fault) {
	for _, t := range trials {
		faults = append(faults, t.ownFault())
	}
	return faults
}

func (t *trial) ownFault() toxics.Fault {
	f := toxics.New(t.call.link, t.mode.effect)
	f.From, f.Connections = t.call.from, t.mode.connections
	if f.Kind.Level.OnRequests() {
		f.Match = t.call.match
	}
	switch t.when {
	case report.Once:
		f.First = new(1)
	case report.Later:
		f.After = 1
	}
	return f
}

// truth says what happened to the call.
func (t *trial) truth() string {
	subject := t.call.String()
	if t.call.match == nil {
		subject = "link " + t.call.link
	}
	text := report.Abridge(subject, 70) + " " + t.mode.story
	if t.combined {
		return text + ", along with " + report.Count(len(t.base.under), "other fault")
	}
	switch t.when {
	case report.Once:
		return text + " once"
	case report.Later:
		return text + " after the first time"
	}
	return text
}

func trialsOf(calls []*call, base *baseline, deadline time.Duration) (trials []*trial) {
	for _, c := range calls {
		for _, mode := range failureModes(c, deadline) {
			for _, when := range mode.timings(c) {
				trials = append(trials, &trial{call: c, mode: mode, when: when, base: base})
			}
		}
	}
	return trials
}

func (m failureMode) timings(c *call) []report.Timing {
	switch level := toxics.New("", m.effect).Kind.Level; {
	case m.only != nil:
		return m.only
	case level != toxics.Connection && !level.OnRequests():
		return []report.Timing{report.Always}
	case c.fewestMade > 1 && !m.slow && c.match != nil:
		return []report.Timing{report.Always, report.Once, report.Later}
	}
	return []report.Timing{report.Always, report.Once}
}

// chained has each once follow its always, where both are among the trials.
func chained(trials []*trial) (heads []*trial) {
	for _, t := range trials {
		if last := len(heads) - 1; t.when == report.Once && last >= 0 && heads[last].call == t.call && heads[last].mode.name == t.mode.name {
			heads[last].once = t
		} else {
			heads = append(heads, t)
		}
	}
	return heads
}
