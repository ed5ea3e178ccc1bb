package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// explorer puts together the faults that a system survives. It tries smaller sets first, and blames a set
// only for what none of its parts does, so that a set which fails has no fault to spare.
type explorer struct {
	*sweeper
	// standIns has, for each call, one attempt for each way in which the system meets its faults.
	standIns []*attempt
	tried    map[string]*attempt // by their sets of faults
	order    []*attempt

	room, untried int
}

// newExplorer leaves room for as many combinations as make the sweep about three times as long, unless there is a budget.
func (s *sweeper) newExplorer(singles int) *explorer {
	const most = 300
	e := &explorer{sweeper: s, tried: map[string]*attempt{}, room: min(2*singles, most)}
	if s.Budget > 0 {
		e.room = 100 * most
	}
	return e
}

// faultSet names faults by their calls and by how the system meets them.
type faultSet []string

func setOf(trials []*trial) faultSet {
	return slices.Sorted(slices.Values(report.Each(trials, func(t *trial) string { return t.call.key() + " " + t.behaviour })))
}

func (f faultSet) key() string { return strings.Join(f, "\n") }

func (f faultSet) holds(other faultSet) bool {
	return !slices.ContainsFunc(other, func(fault string) bool { return !slices.Contains(f, fault) })
}

// goesOn reports an attempt to which more faults may be added. A silent combination does, since other outcomes may lie beyond it.
func (a *attempt) goesOn() bool {
	grade := a.result.Grade()
	return a.isCase() && a.outcome.survived && (!slices.Contains(report.FailingGrades(false), grade) || a.combined && grade == report.Silent)
}

// takeIn learns from attempts that have ended, and returns those that stand for the rest.
func (e *explorer) takeIn(attempts []*attempt) (chosen []*attempt) {
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool {
		wholeOfMany := a.call.match == nil && a.call.protocol.Takes(toxics.Request)
		return !a.isCase() || a.when != report.Always || wholeOfMany
	})
	// Shards come by them in another order.
	slices.SortStableFunc(attempts, func(a, b *attempt) int {
		return cmp.Or(strings.Compare(a.call.key(), b.call.key()), report.CompareFaults(a.result.Swept, b.result.Swept))
	})
	alike := map[string][]*attempt{}
	for _, a := range attempts {
		if !a.combined {
			a.behaviour = a.outcome.behaviour
		}
		alike[a.set().key()] = append(alike[a.set().key()], a)
	}
	for _, a := range attempts {
		if key := a.set().key(); e.tried[key] == nil {
			// Where only some of a group are findings, the others still lead on.
			if onward := slices.DeleteFunc(slices.Clone(alike[key]), func(a *attempt) bool { return !a.goesOn() }); len(onward) > 0 {
				a = cheapest(onward)
			}
			e.tried[key], e.order, chosen = a, append(e.order, a), append(chosen, a)
			// A fallback that is not survived where it was found may be elsewhere.
			if !a.combined && (a.goesOn() || len(a.base.under) > 0 && !a.outcome.survived && a.result.Verdict == report.Pass) {
				e.standIns = append(e.standIns, a)
			}
		}
	}
	return chosen
}

func (t *trial) set() faultSet { return setOf(t.withThoseBeneath()) }

// extend adds one more fault to each of some attempts, in every way that may show something new.
func (e *explorer) extend(attempts []*attempt) (trials []*trial) {
	planned := map[string]bool{}
	for _, a := range attempts {
		for _, next := range e.standIns {
			held := a.withThoseBeneath()
			if !a.goesOn() || !a.outcome.made(next.call) || slices.ContainsFunc(held, func(t *trial) bool { return t.call.isSame(next.call) }) {
				continue
			}
			set := setOf(append(slices.Clip(held), next.trial))
			if e.tried[set.key()] != nil || planned[set.key()] || !e.isWorthTrying(set, held, next.trial) {
				continue
			}
			if planned[set.key()] = true; e.room == 0 {
				e.untried++
				continue
			}
			e.room--
			trials = append(trials, &trial{call: next.call, mode: next.mode, behaviour: next.behaviour, combined: true, base: e.healthy.combining(held, e.partsOf(set))})
		}
	}
	return trials
}

// isWorthTrying refuses a set that holds one which failed, or in which the new fault keeps another's call from being made.
func (e *explorer) isWorthTrying(set faultSet, held []*trial, next *trial) bool {
	for i, t := range held {
		if rest := e.tried[setOf(slices.Concat(held[:i], held[i+1:], []*trial{next})).key()]; rest != nil && !rest.outcome.made(t.call) {
			return false
		}
	}
	return !slices.ContainsFunc(e.partsOf(set), func(part *attempt) bool { return !part.goesOn() })
}

func (e *explorer) partsOf(set faultSet) []*attempt {
	return slices.DeleteFunc(slices.Clone(e.order), func(a *attempt) bool { return !set.holds(a.set()) })
}

func (e *explorer) noteUntried() {
	if e.untried > 0 {
		e.note(fmt.Sprintf("Not tried: %s of faults, and those that they lead to. --budget TIME goes on for that long.", report.Count(e.untried, "more combination")))
	}
}

// combining is the baseline of a set of faults. What its parts lose or say by themselves is known, and only the rest is the set's doing.
func (b *baseline) combining(held []*trial, parts []*attempt) *baseline {
	with := *b
	with.under, with.excused, with.calls = held, map[*template]bool{}, nil
	var calls []*call
	for _, part := range parts {
		for _, line := range part.outcome.reading.missing {
			with.excused[line] = true
		}
		with.saidByParts, calls = append(with.saidByParts, part.outcome.reading.news...), slices.Concat(calls, part.base.calls, part.others)
	}
	with.told = nil
	for _, lines := range b.told {
		with.told = append(with.told, slices.Concat(lines, with.saidByParts))
	}
	for _, c := range slices.Concat(b.calls, calls) {
		if !slices.ContainsFunc(with.calls, c.isSame) {
			known := *c
			for _, part := range parts {
				known.fewestEffects = min(known.fewestEffects, journal.Effects(c.among(part.outcome.entries)).Least)
			}
			with.calls = append(with.calls, &known)
		}
	}
	return &with
}
