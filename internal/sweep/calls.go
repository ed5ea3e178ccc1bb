package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// call is one kind of request that a probe makes, or all the traffic of a link.
type call struct {
	link                  string
	from                  string // the captured service that makes it, if one does
	protocol              *proto.Protocol
	match                 *toxics.Match // nil for the whole link
	sort                  *proto.Calls
	sample                toxics.Call // a request that it stands for, with * for each id
	writes, nonIdempotent bool
	lookedUp              bool // its link is captured, and has a name that a lookup may fail for
	byProxy               bool
	optional              bool // the user says that losing it is by design

	// What it looks like when healthy.
	late                    bool // nobody waits for it, as in a worker
	mostSuccesses           int
	replySize               int64
	repliesText             bool
	overHTTP2               bool
	pooled                  bool // it is a whole link, and one run uses the connections of the last
	format                  *format
	alwaysFailsWith         string // a status or a code
	contentVaries           bool   // from run to run
	fewestMade              int
	fewestEffects           int
	mostEffects             int
	mostRepeats, mostCopies int // of one target; and of effects with one target and body
}

func (c *call) String() string {
	if c.match == nil {
		return report.WholeLink
	}
	return strings.TrimSpace(c.sample.Method + " " + c.sample.Target)
}

func (c *call) key() string { return report.CallName(c.link, c.String(), c.from) }

func (c *call) isSame(other *call) bool {
	return c.link == other.link && c.from == other.from && c.sample.Method == other.sample.Method && c.sample.Target == other.sample.Target
}

// callerName is how a flag names all the calls of a service.
func callerName(service string) string { return "from " + service }

// callerOf tells only services apart. A command's calls are all the probe's, whichever of its processes makes them.
func (s *sweeper) callerOf(e journal.Entry) string {
	if e.From == "" || s.Target.Topology.Services.Get(e.From) == nil {
		return ""
	}
	return e.From
}

// isNamed reports whether name is the call's link, its caller, the call itself or its path.
func (c *call) isNamed(name string) bool {
	_, path, _ := strings.Cut(c.String(), " ")
	return namesLink(name, c.link) || name == callerName(c.from) || name == c.String() || name == path && path != ""
}

// takes reports whether an entry is this call.
func (c *call) takes(e *journal.Entry) bool {
	return e.Link == c.link && (c.from == "" || c.from == e.From) && (c.match == nil || e.IsRequest() && c.match.Matches(toxics.CallOf(e)))
}

// among returns the entries that are.
func (c *call) among(entries []journal.Entry) (made []journal.Entry) {
	for i := range entries {
		if c.takes(&entries[i]) {
			made = append(made, entries[i])
		}
	}
	return made
}

// isIn reports whether a run made the call. A plain connection that a pool keeps has no entry, and shows only as a link that was crossed.
func (c *call) isIn(entries []journal.Entry, crossed []string) bool {
	return len(c.among(entries)) > 0 || c.match == nil && c.from == "" && slices.Contains(crossed, c.link)
}

func successes(made []journal.Entry) int {
	return len(slices.DeleteFunc(slices.Clone(made), func(e journal.Entry) bool { return e.Failed() || e.Faults != nil }))
}

// callsIn finds the calls that every one of the runs made, in the order of the
// first. It also returns those that only some made, which cannot be failed at will.
func (s *sweeper) callsIn(runs []*observation) (steady, unsteady []*call) {
	routes := make([][]route, len(runs))
	found := map[string]*call{}
	var order []*call
	add := func(c *call) {
		if found[c.key()] == nil && c.link != s.entrance {
			c.optional = slices.ContainsFunc(s.Optional, c.isNamed)
			found[c.key()], order = c, append(order, c)
		}
	}
	for n, run := range runs {
		for _, e := range run.wire.Entries {
			if d := s.links.protocol(e.Link).CallsOf(e); d != nil {
				routes[n] = append(routes[n], s.routeOf(e, d, run.saved))
			}
		}
	}
	generalize(routes)
	for n, run := range runs {
		for _, r := range routes[n] {
			add(s.callOf(r))
		}
		for _, link := range run.crossed {
			for _, c := range s.wholeLinks(link, run) {
				add(c)
			}
		}
	}
	for _, c := range order {
		if c.measure(runs) {
			c.pooled = c.match == nil && !s.background.uses(c.link) && c.keepsConnections(runs[len(runs)-1])
			steady = append(steady, c)
		} else {
			unsteady = append(unsteady, c)
		}
	}
	s.markLate(steady, runs)
	// Calls that are made side by side arrive in any order, and shards must agree on one.
	slices.SortStableFunc(steady, func(a, b *call) int {
		return cmp.Or(strings.Compare(a.link, b.link), strings.Compare(a.from, b.from), strings.Compare(b.String()[:1], a.String()[:1]), strings.Compare(a.String(), b.String()))
	})
	return steady, unsteady
}

// wholeLinks returns all of a link's traffic as a call, for each service that makes some.
func (s *sweeper) wholeLinks(link string, run *observation) (calls []*call) {
	var callers []string
	for _, e := range run.wire.Entries {
		if e.Link == link && (!s.background.uses(link) || s.callOfEntry(e) != nil) {
			callers = union(callers, []string{s.callerOf(e)})
		}
	}
	if callers == nil && !s.background.uses(link) {
		callers = []string{""}
	}
	known := s.links.named(link)
	for _, from := range callers {
		c := &call{link: link, from: from, protocol: known.Protocol()}
		if known.Captured != nil {
			c.lookedUp, c.byProxy = known.Captured.LookedUp, known.Captured.ByProxy
		}
		calls = append(calls, c)
	}
	return calls
}

func (s *sweeper) callOf(r route) *call {
	c := &call{link: r.link, from: r.from, protocol: s.links.protocol(r.link), sort: r.sort, sample: toxics.Call{Method: r.method, Target: r.target()}}
	c.match = r.sort.Match(r.method, r.target())
	if !slices.ContainsFunc(s.Reads, func(read *toxics.Match) bool { return read.Matches(&c.sample) }) {
		c.writes, c.nonIdempotent = r.sort.Changes(r.method, r.target())
	}
	return c
}

// measure notes what the call looks like in the runs, and reports whether all of them made it.
func (c *call) measure(runs []*observation) (steady bool) {
	c.replySize, c.fewestMade, c.fewestEffects = math.MaxInt64, math.MaxInt, math.MaxInt
	var all []journal.Entry
	var contents []string
	for _, run := range runs {
		made := c.among(run.wire.Entries)
		if !c.isIn(run.wire.Entries, run.crossed) {
			return false
		}
		effects := journal.Effects(made)
		c.fewestMade, c.mostSuccesses = min(c.fewestMade, len(made)), max(c.mostSuccesses, successes(made))
		c.fewestEffects, c.mostEffects = min(c.fewestEffects, effects.Least), max(c.mostEffects, effects.Most)
		c.mostCopies = max(c.mostCopies, mostCopies(made))
		for _, attempts := range journal.ByTarget(made) {
			c.mostRepeats = max(c.mostRepeats, len(attempts))
		}
		if c.match == nil {
			c.replySize = min(c.replySize, run.received[c.link]/int64(max(len(made), 1)))
		} else {
			c.replySize = min(c.replySize, made[0].BytesDown)
			c.repliesText = made[0].ReplyType == "" || strings.HasPrefix(made[0].ReplyType, "text/")
			c.format, c.overHTTP2 = formatOf(made[0]), made[0].HTTP2
		}
		all, contents = append(all, made...), append(contents, contentOf(made))
	}
	c.contentVaries = len(slices.Compact(contents)) > 1
	if outcomes := slices.Compact(report.Each(all, journal.Entry.Outcome)); c.match != nil && len(outcomes) == 1 && isRefusal(all[0]) {
		c.alwaysFailsWith = outcomes[0]
	}
	return true
}

// keepsConnections reports whether a run used more connections than it opened. A plain one from before it has no entry.
func (c *call) keepsConnections(run *observation) bool {
	used := map[uint64]bool{}
	for _, e := range c.among(run.wire.Entries) {
		if e.IsRequest() {
			used[e.Conn] = true
		}
	}
	return int64(max(len(used), 1)) > run.opened[c.link] && run.received[c.link] > 0
}

// isRefusal tells an error that the upstream answered with.
func isRefusal(e journal.Entry) bool { return e.End == journal.Done && e.Failed() }

func contentOf(calls []journal.Entry) string {
	return fmt.Sprint(slices.Sorted(slices.Values(report.Each(calls, func(e journal.Entry) string { return fmt.Sprint(e.Request(), e.BodySum) }))))
}

// mostCopies is the most times that one and the same request may have taken effect.
func mostCopies(calls []journal.Entry) (most int) {
	for _, attempts := range journal.ByTarget(calls) {
		byBody := map[uint32][]journal.Entry{}
		for _, e := range attempts {
			byBody[e.BodySum] = append(byBody[e.BodySum], e)
		}
		for _, same := range byBody {
			most = max(most, journal.Effects(same).Most)
		}
	}
	return most
}

// otherCalls finds the calls of a run that its baseline does not make.
func (s *sweeper) otherCalls(t *trial, o *observation) []*call {
	seen, _ := s.callsIn([]*observation{o})
	return slices.DeleteFunc(seen, func(other *call) bool {
		other.mostEffects, other.mostCopies = 0, 0 // nothing is known of it when healthy
		return s.background.isQueueOf(other) || slices.ContainsFunc(slices.Concat(t.base.calls, s.unsteady), func(known *call) bool { return known.covers(other) })
	})
}

// covers reports whether other, which was seen in one run, is this call.
func (c *call) covers(other *call) bool {
	return c.isSame(other) || c.link == other.link && c.from == other.from && c.match != nil && other.match != nil && c.match.Matches(&other.sample)
}
