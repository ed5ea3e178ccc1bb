package sweep

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
)

// observation is all that one run of the probe showed.
type observation struct {
	out      *probe.Output
	wire     *evidence.Wire
	crossed  []string
	received map[string]int64 // bytes from each link's upstream
	logs     string
	saved    []string // values that the setup or ${random} made
	died     error
	after    *probe.Output // of the run that showed it healthy again
	stuck    string        // how the probe was still broken afterwards
}

// finding is a verdict with its evidence.
type finding struct {
	grade    report.Grade
	evidence string
	call     *call // the call that the evidence is about, where that is not the one that was failed
	reading  reading
	crash    string
}

// grade is a pure function of what was observed. The first verdict that fits is given.
func grade(t *trial, o *observation, others []*call) finding {
	lost, standIn := lostWrite(t, o.wire.Entries, others)
	unanswered, detours := !standIn && failedForGood(t, o.wire.Entries), 0
	if !unanswered && lost == nil {
		detours = max(len(slices.DeleteFunc(slices.Clone(o.wire.Entries), func(e journal.Entry) bool { return len(e.Faults) == 0 })), 1)
	}
	r := t.base.read(o.out, t.mode.echo, detours)
	if r.changed != "" && !r.failed && o.after != nil && len(t.base.under) == 0 {
		r = t.base.with(o.after).read(o.out, t.mode.echo, detours)
	}
	found := func(grade report.Grade, format string, args ...any) finding {
		return finding{grade: grade, evidence: fmt.Sprintf(format, args...), reading: r}
	}
	newLogs := t.base.logs.compare(o.logs).extra
	if o.out.TimedOut && t.mode.name == "drip" {
		return found(report.Hung, "no answer: the probe %s; a timeout on each read does not end a reply that keeps trickling", o.out.Error)
	} else if o.out.TimedOut {
		return found(report.Hung, "no answer: the probe %s", o.out.Error)
	}
	if o.died != nil {
		return found(report.Crashed, "%s", o.died)
	}
	if sign := cmp.Or(crashIn(o.out, r.news), crashes.FindString(strings.Join(newLogs, "\n"))); sign != "" {
		f := found(report.Crashed, "it did not handle the failure: %s", strings.TrimSpace(sign))
		if lines := linesOf(o.out.Stderr); sign == traceback {
			f.evidence += ": " + report.Shorten(lines[len(lines)-1], 200)
		}
		f.crash = sign
		return f
	}
	if o.stuck != "" {
		return found(report.Stuck, "with the fault cleared, %s", o.stuck)
	}
	if c, how := duplicated(t, slices.Concat(t.base.calls, others), o.wire.Entries); c != nil {
		f := found(report.Duplicated, "%s %s, with no idempotency key that stayed the same", c, how)
		f.call = c
		return f
	}
	told := said(t.mode.cause.Words, r.news, strings.Join(r.news, "\n"), nil)
	if told != "" && !r.failed && r.warning == "" {
		// In an output that looks like success, the words must be the program's own, and new.
		told = said(t.mode.cause.Words, r.news, o.out.Text(), t.base.texts)
		if r.echoed && t.mode.cause == proto.NotJSON {
			told = "" // to print a page's type as one passes it on is not to object to it
		}
	}
	if o.out.Succeeded() && r.warning == "" && told == "" && (r.changed != "" || lost != nil) {
		f := found(report.Silent, "%s and no warning, but %s", o.out.Outcome(), r.changed)
		if lost != nil {
			f = found(report.Silent, "%s and no warning, but %s never took effect", o.out.Outcome(), lost)
		}
		f.call = lost
		return f
	}
	if how := journal.Storm(t.call.among(o.wire.Entries), max(t.call.mostRepeats, 1)); how != "" {
		return found(report.Storm, "%s", how)
	}
	harmed := r.failed || r.changed != "" || lost != nil
	if told == "" && (harmed || r.warning != "") {
		told = said(t.mode.cause.Words, newLogs, o.logs, t.base.logged)
	}
	switch {
	case told != "":
		return found(report.Named, "it says: %s", report.Shorten(told, 300))
	case harmed && (r.failed || o.out.Succeeded()):
		return found(report.Vague, "%s", vagueness(t.mode.cause, r, newLogs))
	case lost == nil && unanswered && !t.call.writes:
		return found(report.Unproven, "the call failed for good and the result did not change: it is optional, or the healthy data is empty")
	}
	return found(report.Tolerated, "the user got the healthy result")
}

func vagueness(right *proto.Cause, r reading, logs []string) string {
	lines := slices.Concat(r.news, logs)
	for _, other := range blamable {
		if line := said(other.Words, lines, strings.Join(lines, "\n"), nil); line != "" {
			return fmt.Sprintf("the cause was %s, but it points to %s: %s", right.Name, other.Name, report.Shorten(line, 200))
		}
	}
	return "neither the output nor the logs say that the cause was " + right.Name
}

func duplicated(t *trial, calls []*call, entries []journal.Entry) (_ *call, how string) {
	for _, c := range calls {
		// To sign in again is the right answer to a 401.
		if !c.nonIdempotent || t.meets(proto.Unauthorized) && c != t.call && signIn.MatchString(c.match.Path) {
			continue
		}
		made, took := c.among(entries), "took effect"
		if effects := journal.Effects(made); effects.Least < effects.Most {
			took = "may have taken effect"
		}

		if copies := mostCopies(made); copies > max(c.mostCopies, 1) {
			return c, fmt.Sprintf("%s %d times with the same body", took, copies)
		}
		if effects := journal.Effects(made).Most; c.mostEffects > 0 && effects > c.mostEffects {
			return c, fmt.Sprintf("%s %d times, against %d when healthy", took, effects, c.mostEffects)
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
		goneAnyway := c == t.call && c.match != nil && c.match.Method == http.MethodDelete && t.mode.cause == proto.NotFound
		if c.writes && !rescued && !goneAnyway && journal.Effects(c.among(entries)).Least < c.fewestEffects {
			return c, standIn
		}
	}
	return nil, standIn
}

// failedForGood reports a call whose last attempt met the fault.
func failedForGood(t *trial, entries []journal.Entry) bool {
	if t.call.match == nil && t.when == report.Always {
		return true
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
