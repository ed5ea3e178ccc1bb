package sweep

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
)

// ruling is a grade with its evidence.
type ruling struct {
	grade    report.Grade
	evidence string // what the user was told, and what was true
	cure     string
	call     *call  // the call that the evidence is about, where that is not the one that was failed
	about    string // what there is to fix, where that is no one call
	reading  reading
	crash    string // its sign, even where the crash gave the cause
	certain  bool   // the wire leaves no doubt, so it need not be run again
}

// grader holds what the rules work from.
type grader struct {
	*trial
	*observation
	reading
	others     []*call // that healthy runs do not make
	lost       *call   // a write
	unanswered bool    // the call failed for good, and nothing stood in
	crash      string
	cause      string // the line of output that gives it
	strict     bool
}

// grade is a pure function of what was observed. The first rule that fits gives it.
func grade(t *trial, o *observation, others []*call, failing []report.Grade) ruling {
	g := &grader{trial: t, observation: o, others: others, strict: slices.Contains(failing, report.Vague) && !slices.Contains(failing, report.Warned)}
	lost, standIn := lostWrite(t, o.wire.Entries, others)
	g.lost, g.unanswered = lost, !standIn && failedForGood(t, o.wire.Entries)
	detours := 0
	if !g.unanswered && lost == nil {
		detours = max(len(g.faulted()), 1)
	}
	g.reading = t.base.read(o, t.mode, detours)
	if g.changed != "" && !g.failed && o.after != nil && len(t.base.under) == 0 {
		g.reading = t.base.with(o.after, o).read(o, t.mode, detours)
	}
	g.crash = crashIn(o.out, g.news)
	g.cause = g.causeInOutput()

	rules := []func() *ruling{g.hung, g.crashed, g.stuckAfter, g.duplicated, g.lateWork, g.silent, g.storm, g.slow, g.fragile, g.admitted}
	for _, rule := range rules {
		if r := rule(); r != nil {
			r.reading, r.crash = g.reading, cmp.Or(r.crash, g.crash)
			return *r
		}
	}
	r := g.unharmed()
	r.reading = g.reading
	return *r
}

func rule(grade report.Grade, cure, format string, args ...any) *ruling {
	return &ruling{grade: grade, evidence: fmt.Sprintf(format, args...), cure: cure}
}

// faulted is the exchanges that met a fault.
func (g *grader) faulted() []journal.Entry {
	return slices.DeleteFunc(slices.Clone(g.wire.Entries), func(e journal.Entry) bool { return len(e.Faults) == 0 })
}

// outcome starts a sentence on what the user got.
func (g *grader) outcome() string {
	switch out := g.out; {
	case out.Exit != nil && out.Exit.Signal != "":
		return "It was " + out.Exit.String()
	case out.Exit != nil:
		return fmt.Sprint("It exited ", out.Exit.Code)
	case out.Error == "":
		return fmt.Sprint("It answered ", out.Status)
	}
	return "It ended in " + g.out.Outcome()
}

func (g *grader) crashed() *ruling {
	cure := "Catch the failure, and say which call failed and why."
	if g.mode.spoilsData() {
		cure = "Check a reply's type and shape before using it, and say which call sent a bad one."
	}
	if g.died != nil {
		lines := strings.Split(g.died.Error(), "\n")
		how, _, _ := strings.Cut(lines[0], ";")
		r := rule(report.Crashed, cure, "A service died when %s: %s", g.truth(), report.Shorten(how+lastLineAfter(lines), 300))
		r.about = how
		return r
	}
	if g.crash != "" && (g.cause == "" || g.out.Exit.Signal != "") {
		return rule(report.Crashed, cure, "It crashed when %s, without saying so: %s", g.truth(), report.Shorten(lastWords(g.crash, g.out, g.news), 200))
	}
	logged := g.base.logs.compare(g.base.linesOf(g.logs, g.observation)).extra
	if sign := crashes.FindString(strings.Join(logged, "\n")); sign != "" {
		r := rule(report.Crashed, cure, "A service's handler crashed when %s: %s", g.truth(), report.Shorten(lastWords(sign, g.out, logged), 200))
		r.crash = sign
		return r
	}
	if sign := uncaughtByHandler.FindString(strings.Join(logged, "\n")); sign != "" && g.isBare500() {
		r := rule(report.Crashed, "Catch the failure, and answer with an error that says which dependency failed.",
			"It answered a bare 500 when %s, and logged an exception that no handler caught: %s", g.truth(), report.Shorten(lastWords(sign, g.out, logged), 200))
		r.crash, r.about = sign, cmp.Or(g.call.from, g.call.link)
		return r
	}
	return nil
}

// isBare500 holds too for a framework's own page, whose words happen to be those for a dependency's 5xx.
func (g *grader) isBare500() bool {
	return g.out.Status == http.StatusInternalServerError && (g.cause == "" || strings.Contains(g.out.Body, "Server Error"))
}

const cureForStuck = "Keep nothing from a call that failed, and release locks and connections on every path."

func (g *grader) stuckAfter() *ruling {
	if g.stuck == "" {
		return nil
	}
	return rule(report.Stuck, cureForStuck, "It stayed broken after %s: with the fault cleared, %s", g.truth(), g.stuck)
}

func (g *grader) duplicated() *ruling {
	c, how := duplicated(g.trial, slices.Concat(g.base.calls, g.others), g.wire.Entries)
	if c == nil {
		return nil
	}
	r := rule(report.Duplicated, "Send one idempotency key with every attempt, or do not send it again. If it only reads, say so with --read-only.",
		"When %s, %s %s", g.truth(), report.Abridge(c.String(), 70), how)
	r.call = c
	return r
}

// harm says what the user lost, or "".
func (g *grader) harm() string {
	switch {
	case g.lost != nil && g.lost.isSame(g.call):
		return "never took effect"
	case g.lost != nil:
		return report.Abridge(g.lost.String(), 70) + " never took effect"
	}
	return g.changed
}

// mayBeLost reports that the user has allowed for the harm. What only a combination loses is more than one call's part.
func (g *grader) mayBeLost() bool { return g.call.optional && g.lost == nil && !g.combined }

func (g *grader) silent() *ruling {
	if g.failed || g.warning != "" || g.cause != "" || g.harm() == "" || g.mayBeLost() {
		return nil
	}
	if g.lost == nil && !g.echoed && isSupplied(g.trial, g.wire.Entries, g.others) {
		return nil
	}
	cure := "Fail, or warn that the result is incomplete, when this call fails."
	switch {
	case g.combined:
		cure = "Fail, or warn, when these calls fail together. Alone, none of them loses this."
	case g.lost != nil:
		cure = "Fail, or warn that the write was not made. If it may be lost, say so with --optional."
	case g.base.pages != nil:
		cure = "Set up to 0, or an error gauge to 1, when series are left out. If they may be, say so with --optional."
	case g.mode.spoilsData():
		cure = "Check a reply's type and shape, and fail if they are not what was asked for."
	case g.mode.upstreamActs && g.mode.cause != proto.WasReset:
		cure = "Fail when a reply cannot be read to its end."
	}
	r := rule(report.Silent, cure, "%s with no warning, but %s, and %s", g.outcome(), g.truth(), g.harm())
	r.call = g.lost
	return r
}

func (g *grader) storm() *ruling {
	made := g.call.among(g.wire.Entries)
	usual := g.call.mostRepeats
	if g.call.match == nil {
		// A refusal does not show what was asked for. Each request may meet one, and so may each that the program falls back on.
		const fallbacks = 15
		usual = g.call.fewestMade + fallbacks
	}
	how := journal.Storm(made, max(usual, 1))
	// One that is backing off at the deadline is slow. If its first retry came too soon, the case for once shows that.
	if how == "" || g.out.TimedOut && slices.ContainsFunc(journal.ByTarget(made), journal.BacksOff) {
		return nil
	}
	return rule(report.Storm, "Wait longer before each retry, with some jitter, and at least as long as Retry-After says.", "When %s, %s", g.truth(), how)
}

// admitted grades a run that failed, or that warned.
func (g *grader) admitted() *ruling {
	harmed := g.failed || g.harm() != "" && !g.mayBeLost()
	cause := g.cause
	if cause == "" && (harmed || g.warning != "") {
		cause = said(g.mode.cause.Words, g.ownLogs(), g.base.logs.runs)
	}
	// Where a fallback fails too, the first failure is as good a cause to give.
	for _, held := range g.base.under {
		if cause == "" && g.failed {
			cause = said(held.mode.cause.Words, g.lines, held.base.told)
		}
	}
	// One that is both warned and vague gets the grade that fails the run, if only one does.
	switch incomplete := g.lost != nil || len(g.missing) > 0; {
	case harmed && !g.failed && g.warning == "" && g.cause == "":
		return rule(report.Degraded, "If that matters to the user, say that the result comes from a fallback.",
			"%s with no warning when %s. A fallback answered, and %s", g.outcome(), g.truth(), g.harm())
	case harmed && !g.failed && incomplete && (cause != "" || !g.strict):
		r := rule(report.Warned, "Exit nonzero, or answer with an error, so that a script can tell too.",
			"%s, but %s, and %s. It only said: %s", g.outcome(), g.truth(), g.harm(), report.Shorten(cmp.Or(g.cause, g.warning), 200))
		r.call = g.lost
		return r
	case cause != "":
		return rule(report.Named, "", "%s when %s, and said: %s", g.outcome(), g.truth(), report.Shorten(cause, 300))
	case harmed:
		return rule(report.Vague, "Put the cause in the message.", "%s when %s, but %s", g.outcome(), g.truth(), g.vagueness())
	}
	return nil
}

func (g *grader) unharmed() *ruling {
	switch {
	case g.combined:
		return rule(report.Tolerated, "", "These faults together do no more than they do apart")
	case g.call.optional:
		return rule(report.Tolerated, "", "It did without a call that is optional")
	case g.call.late && g.call.match == nil:
		return rule(report.Tolerated, "", "Its background work was done in the end")
	case g.unanswered && !g.call.writes && g.call.alwaysFailsWith == "":
		return rule(report.Unproven, "If the call may fail, say so with --optional. If its data is empty, give the upstream some.",
			"The result did not change, though %s for good", g.truth())
	}
	return rule(report.Tolerated, "", "The user got the healthy result")
}
