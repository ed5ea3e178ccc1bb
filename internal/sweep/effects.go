package sweep

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// duplicated finds a write that took effect more often than it does when healthy.
func duplicated(t *trial, calls []*call, entries []journal.Entry) (_ *call, how string) {
	for _, c := range calls {
		// To sign in again is the right answer to a 401.
		if !c.nonIdempotent || (t.meets(proto.Unauthorized) || t.meets(proto.Forbidden)) && !c.isSame(t.call) && signIn.MatchString(c.match.Path) {
			continue
		}
		made, took := c.among(entries), "took effect"
		effects := journal.Effects(made)
		if effects.Least < effects.Most {
			took = "may have taken effect"
		}
		if copies := mostCopies(made); copies > max(c.mostCopies, 1) {
			return c, fmt.Sprintf("%s %d times with the same content", took, copies)
		}
		// Content that holds a time or a new id cannot show a repeat. To send it again when its own reply was lost does.
		replyLost := t.mode.upstreamActs && (c.isSame(t.call) || c.link == t.call.link && !t.call.writes)
		if c.contentVaries && replyLost && c.mostEffects > 0 && effects.Most > c.mostEffects {
			return c, fmt.Sprintf("%s %d times, against %d when healthy", took, effects.Most, c.mostEffects)
		}
	}
	return nil, ""
}

// lostWrite finds a healthy run's write that did not take effect. standIn is
// whether a call that healthy runs do not make succeeded in the failed one's place.
func lostWrite(t *trial, entries []journal.Entry, others []*call) (lost *call, standIn bool) {
	rescued := false
	for _, other := range others {
		if slices.ContainsFunc(other.among(entries), func(e journal.Entry) bool { return !e.Failed() }) {
			standIn, rescued = true, rescued || other.writes
		}
	}
	for _, c := range t.base.calls {
		// To be told that what one wanted gone is not there is no loss that a client could know of.
		goneAnyway := c.isSame(t.call) && c.match != nil && c.match.Method == http.MethodDelete && t.mode.cause == proto.NotFound
		if c.writes && !c.optional && !rescued && !goneAnyway && journal.Effects(c.among(entries)).Least < c.fewestEffects {
			return c, standIn
		}
	}
	return nil, standIn
}

// failedForGood reports a call whose last attempt met the fault.
func failedForGood(t *trial, entries []journal.Entry) bool {
	if t.call.match == nil && t.when == report.Always {
		return t.mode.connections != toxics.OpenOnly // a new connection gets through
	}
	own := t.ownFault().Kind
	return slices.ContainsFunc(journal.ByTarget(t.call.among(entries)), func(attempts []journal.Entry) bool {
		return slices.Contains(attempts[len(attempts)-1].Faults, own.Name)
	})
}

// futileRetries counts the times that a request was made again after a 404, which no retry mends.
func futileRetries(t *trial, entries []journal.Entry) (most int) {
	if t.mode.cause != proto.NotFound || t.when != report.Always {
		return 0
	}
	for _, attempts := range journal.ByTarget(t.call.among(entries)) {
		most = max(most, len(attempts)-t.call.mostRepeats)
	}
	return most
}

// isSupplied reports that a call which the baseline does not make, or not so often, gave an answer in the failed one's place.
// A write may only be telling someone of the failure, unless the failed call was one too.
func isSupplied(t *trial, entries []journal.Entry, others []*call) bool {
	answers := func(c *call, usual int) bool {
		return c.match != nil && !c.isSame(t.call) && (!c.writes || t.call.writes) && successes(c.among(entries)) > usual
	}
	return slices.ContainsFunc(others, func(c *call) bool { return answers(c, 0) }) || len(t.base.under) > 0 && !t.combined &&
		slices.ContainsFunc(t.base.calls, func(c *call) bool { return answers(c, c.mostSuccesses) })
}
