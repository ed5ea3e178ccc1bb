package sweep

import (
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// failureMode is one way for a call to fail.
type failureMode struct {
	name   string
	effect toxics.Effect
	cause  *proto.Cause
	echo   string // the body that it sends, which a program may pass on as if it were data
	slow   bool
}

// blamable is the causes that a program may wrongly point to. The words for a wrong shape are too common to show that.
var blamable = []*proto.Cause{proto.Unauthorized, proto.NotFound, proto.RateLimited, proto.ServerError, proto.Unavailable, proto.TimedOut, proto.Refused, proto.WasReset, proto.CutShort, proto.NotJSON}

const (
	// The bodies hold no word that reads as a warning or a cause, so any such word is the program's own.
	htmlPage   = "<!doctype html><title>Welcome</title><p>Please sign in.</p>\n"
	otherShape = `{"something":"else"}`

	dripRate = 10 // bytes a second: often enough to keep a timeout on each read from firing
)

// ownErrors lists the errors of the call's protocol that suit it.
func (c *call) ownErrors() (modes []failureMode) {
	for _, f := range c.sort.Failures {
		if f.Suits == nil || f.Suits(c.sample.Method, c.writes) {
			modes = append(modes, failureMode{name: f.Name, effect: f.Effect, cause: f.Cause, echo: f.Echo})
		}
	}
	return modes
}

// failureModes lists the ways that make sense for a call. The slow ones outlast the deadline.
func failureModes(c *call, deadline time.Duration) []failureMode {
	long := (2*deadline + time.Second).Truncate(time.Second)
	down := failureMode{name: "refused", effect: &toxics.Down{}, cause: proto.Refused}
	switch {
	case !c.protocol.Takes(toxics.Request):
		return connectionModes(c, down, long)
	case c.match == nil && c.protocol.Takes(toxics.Handshake):
		return []failureMode{down, {name: "expired-cert", effect: &toxics.TLS{Problem: toxics.Expired}, cause: proto.BadCertificate}}
	case c.match == nil:
		return []failureMode{down}
	}
	modes := append(c.ownErrors(),
		failureMode{name: "hang", effect: &toxics.Hang{Timeout: long}, cause: proto.TimedOut, slow: true},
		failureMode{name: "reset", effect: &toxics.Reset{}, cause: proto.WasReset},
		failureMode{name: "lost-reply", effect: &toxics.DropReply{}, cause: proto.WasReset})
	// Spaces may go before text to make it last. Other replies must be long enough as they are.
	if c.replySize > 0 && (c.repliesJSON || c.repliesText) {
		modes = append(modes, failureMode{name: "drip", effect: &toxics.Drip{Rate: dripRate, AtLeast: long}, cause: proto.TimedOut, slow: true})
	} else if rate := c.rateToLast(long); rate > 0 {
		modes = append(modes, failureMode{name: "drip", effect: &toxics.Drip{Rate: rate}, cause: proto.TimedOut, slow: true})
	}
	if c.replySize > 0 {
		modes = append(modes, failureMode{name: "cut-body", effect: &toxics.Truncate{At: toxics.Portion{Percent: 50}}, cause: proto.CutShort})
	}
	if c.replySize > 0 && c.repliesJSON {
		modes = append(modes,
			failureMode{name: "html", effect: &toxics.Body{Text: htmlPage, ContentType: "text/html"}, cause: proto.NotJSON, echo: htmlPage},
			failureMode{name: "wrong-shape", effect: &toxics.Body{Text: otherShape}, cause: proto.WrongShape, echo: otherShape})
	}
	return modes
}

// rateToLast is a rate at which the call's reply takes so long, or 0 if it is too short.
func (c *call) rateToLast(long time.Duration) conf.Rate {
	return conf.Rate(min(c.replySize/int64(long.Seconds()), dripRate))
}

func connectionModes(c *call, down failureMode, long time.Duration) []failureMode {
	modes := []failureMode{
		down,
		{name: "hang", effect: &toxics.Blackhole{}, cause: proto.TimedOut, slow: true},
		{name: "reset", effect: &toxics.ResetPeer{OneWay: toxics.OneWay{Stream: toxics.Upstream}}, cause: proto.WasReset},
	}
	if c.replySize > 0 {
		modes = append(modes, failureMode{name: "lost-reply", effect: &toxics.LimitData{}, cause: proto.WasReset})
	}
	if c.replySize > 1 {
		modes = append(modes, failureMode{name: "cut-body", effect: &toxics.LimitData{Bytes: conf.Size(c.replySize / 2)}, cause: proto.CutShort})
	}
	// Bytes cannot be added to a protocol that the link does not know, so a short reply cannot be made to last.
	if rate := c.rateToLast(long); rate > 0 {
		modes = append(modes, failureMode{name: "drip", effect: &toxics.Bandwidth{Rate: rate}, cause: proto.TimedOut, slow: true})
	}
	return modes
}

// trial is one case of a sweep.
type trial struct {
	call *call
	mode failureMode
	when report.Timing
	base *baseline // what the probe does without this fault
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

func (t *trial) faults() []toxics.Fault { return faultsOf(t.withThoseBeneath()) }

func faultsOf(trials []*trial) (faults []toxics.Fault) {
	for _, t := range trials {
		faults = append(faults, t.ownFault())
	}
	return faults
}

func (t *trial) ownFault() toxics.Fault {
	f := toxics.New(t.call.link, t.mode.effect)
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

func trialsOf(calls []*call, base *baseline, deadline time.Duration) (trials []*trial) {
	for _, c := range calls {
		for _, w := range failureModes(c, deadline) {
			trials = append(trials, &trial{c, w, report.Always, base})
			if level := toxics.New("", w.effect).Kind.Level; level == toxics.Listener || level == toxics.Handshake {
				continue
			}
			trials = append(trials, &trial{c, w, report.Once, base})
			if c.fewestMade > 1 && !w.slow && c.match != nil {
				trials = append(trials, &trial{c, w, report.Later, base})
			}
		}
	}
	return trials
}
