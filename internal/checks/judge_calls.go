package checks

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

// callVerdict is what came of some checks on calls.
type callVerdict struct {
	failed, unknown findings
	pending         bool // what is unknown may yet become known
}

// problems leaves out what is unknown once anything has failed, since the verdict does not depend on it.
func (v *callVerdict) problems() []report.Problem {
	if len(v.failed) > 0 {
		return v.failed
	}
	return v.unknown
}

// judgeCalls reads the entries from log, and all else from wire.
func (c *Checks) judgeCalls(wire *evidence.Wire, log *callLog) (v callVerdict) {
	for i := range c.Calls {
		check := &c.Calls[i]
		if why := wire.Blind(check.Link); why != "" {
			v.unknown = append(v.unknown, report.InvalidAt(check.Pos, "calls cannot be counted: %s", why))
		} else {
			check.judge(&v, wire, log)
		}
	}
	return v
}

func (c *CallCheck) noun() string {
	if c.connections {
		return "connection"
	}
	return "call"
}

func (c *CallCheck) where() string {
	if c.Match != nil {
		return fmt.Sprintf(" like %s on %s", c.Match, c.Link)
	}
	return " on " + c.Link
}

// figure is a count, with the words for it.
type figure struct {
	journal.Bounds
	of      string // what is counted, after "2 calls"
	got     string
	doubt   string // why it may be more than the least
	pending bool
}

func (c *CallCheck) judge(v *callVerdict, wire *evidence.Wire, log *callLog) {
	count := log.count(c)
	var unread []journal.Entry
	if !c.connections {
		unread = log.unread(c.Link)
	}
	calls := figure{Bounds: journal.Bounds{Least: count.calls, Most: count.calls + count.doubtful + len(count.unseen) + len(unread)}, got: fmt.Sprint("the wire saw ", count.calls)}
	calls.doubt = "the server masks the part of some calls that the match is about"
	if len(count.unseen) > 0 {
		calls.doubt, calls.pending = "the body of "+report.Count(len(count.unseen), "more call")+" was not looked at", true
	}
	if len(unread) > 0 {
		calls.doubt = report.Count(len(unread), "connection") + " failed before a request could be read; a request fault, such as reset, shows each attempt"
	}
	effects := figure{of: " to take effect", doubt: "it is not known what came of the rest: the upstream never said, or their transaction is still open"}
	effects.Bounds, effects.pending = log.effects(count, c.Match)
	effects.Most += len(count.unseen)
	if count.nested {
		effects.Most, effects.doubt = math.MaxInt, "a DO block, or a query with a string that ends in a backslash, may hold more"
	}
	effects.got = fmt.Sprint(effects.Least, " did")
	if effects.Least > 1 {
		effects.got += ", with no idempotency key in common"
	}
	for _, f := range []*figure{&calls, &effects} {
		if log.leadsRound[c.Link] {
			f.Most, f.doubt = math.MaxInt, evidence.LeadsRound(c.Link)
		} else if wire.Names(wire.Holding, c.Link) && !c.connections {
			f.Most, f.doubt, f.pending = math.MaxInt, "a connection fault holds bytes that the link has yet to read as requests", true
		}
	}
	c.limit(v, calls, "", c.Count, c.Count)
	c.limit(v, calls, "at least ", c.AtLeast, nil)
	c.limit(v, calls, "at most ", nil, c.AtMost)
	c.limit(v, effects, "at least ", c.EffectsAtLeast, nil)
	c.limit(v, effects, "at most ", nil, c.EffectsAtMost)
	if c.BacksOff {
		c.judgeBackoff(v, calls, log.storm(count), unread)
	}
	if c.MinGap != nil {
		c.judgeGap(v, calls, count)
	}
}

// limit holds a figure to the bounds that are set. What is unknown never passes one.
func (c *CallCheck) limit(v *callVerdict, f figure, prefix string, least, most *int) {
	if least == nil && most == nil {
		return
	}
	wanted := prefix + report.Count(*cmp.Or(least, most), c.noun()) + c.where() + f.of
	switch {
	case least != nil && f.Most < *least, most != nil && f.Least > *most:
		v.failed.add(c.Pos, wanted, f.got)
	case least != nil && f.Least < *least, most != nil && f.Most > *most:
		c.doubt(v, wanted, f)
	}
}

func (c *CallCheck) doubt(v *callVerdict, wanted string, f figure) {
	problem := report.InvalidAt(c.Pos, "that cannot be told: %s, but %s", f.got, f.doubt)
	problem.Wanted = wanted
	v.unknown, v.pending = append(v.unknown, problem), v.pending || f.pending
}

func (c *CallCheck) judgeBackoff(v *callVerdict, calls figure, storm string, unread []journal.Entry) {
	switch wanted := c.noun() + "s" + c.where() + " that back off"; {
	case calls.Most == 0:
		v.failed.add(c.Pos, wanted, calls.got)
	case storm != "":
		v.failed.add(c.Pos, wanted, storm)
	case calls.Least == 0, calls.Most > calls.Least+len(unread), journal.Storm(unread, 1) != "":
		c.doubt(v, wanted, calls)
	}
}

func (c *CallCheck) judgeGap(v *callVerdict, calls figure, count *callCount) {
	switch wanted := fmt.Sprintf("%ss%s at least %s apart", c.noun(), c.where(), conf.FormatDuration(*c.MinGap)); {
	case calls.Most < 2:
		v.failed.add(c.Pos, wanted, calls.got+", which leaves no gap to measure")
	case calls.Least >= 2 && count.shortestGap < *c.MinGap:
		v.failed.add(c.Pos, wanted, fmt.Sprintf("number %d came %s after the one before", count.afterShortest, count.shortestGap.Round(100*time.Microsecond)))
	case calls.Most > calls.Least:
		c.doubt(v, wanted, calls)
	}
}
