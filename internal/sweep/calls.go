package sweep

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// call is one kind of request that a probe makes, or all the traffic of a link.
type call struct {
	link                  string
	protocol              *proto.Protocol
	match                 *toxics.Match // nil for the whole link
	sort                  *proto.Calls
	sample                toxics.Call // a request that it stands for, with * for each id
	writes, nonIdempotent bool

	// What it looks like when healthy.
	replySize               int64
	repliesText             bool
	repliesJSON             bool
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

func (c *call) key() string { return c.link + " " + c.String() }

// among returns the entries that are this call.
func (c *call) among(entries []journal.Entry) []journal.Entry {
	if c.match == nil {
		return slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool { return e.Link != c.link })
	}
	return evidence.Calls(entries, c.link, c.match)
}

var numbered = regexp.MustCompile(`^(\d+|[A-Za-z]{1,12}[-_]\d+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$`)

func looksLikeID(segment string) bool {
	return numbered.MatchString(segment) || slices.ContainsFunc(strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune("-_.:", r) }), probe.IsID)
}

// route is a request's method and the segments of its path or key, with * for each id.
type route struct {
	link, method string
	segments     []string
	sort         *proto.Calls
}

func (r route) with(i int, segment string) route {
	r.segments = slices.Clone(r.segments)
	r.segments[i] = segment
	return r
}

func (r route) target() string { return strings.Join(r.segments, r.sort.Separator) }

func (r route) key() string { return r.link + " " + r.method + " " + r.target() }

var (
	maskedSegment = regexp.MustCompile(`[^/ ]*\x00[^/]*`)
	maskedKeyPart = regexp.MustCompile(`[^: ]*\x00[^:]*`)
)

// withoutSecrets takes a credential in a call for an id, so that none gets into a name, a baseline or a replay.
func withoutSecrets(call string) string {
	if strings.HasPrefix(call, journal.SQL+" ") {
		return secret.Hide(call)
	}
	method, target, _ := strings.Cut(call, " ")
	segments := "*"
	marked := secret.Replace(target, func(credential string) string {
		if strings.Contains(credential, "/") {
			segments = "**"
		}
		return "\x00"
	})
	if strings.HasPrefix(target, "/") {
		return method + " " + maskedSegment.ReplaceAllString(marked, segments)
	}
	return strings.TrimSpace(method + " " + maskedKeyPart.ReplaceAllString(marked, "*"))
}

func routeOf(e journal.Entry, d *proto.Calls, saved []string) route {
	if d.Subject != nil {
		e.Target = d.Subject(e.Target)
	}
	_, target, _ := strings.Cut(withoutSecrets(e.Call()), " ")
	r := route{e.Link, e.Method, []string{target}, d}
	if d.Separator == "" {
		return r
	}
	r.segments = strings.Split(target, d.Separator)
	for i, segment := range r.segments {
		if segment != "" && (looksLikeID(segment) || slices.Contains(saved, segment)) {
			r.segments[i] = "*"
		}
	}
	return r
}

// generalize also puts * where a segment differs from run to run, or among many calls of one run.
func generalize(runs [][]route) {
	const manySiblings = 8
	type place struct {
		key string
		at  int
	}
	runsWith, siblings := map[string]map[int]bool{}, map[place]map[string]bool{}
	for n, routes := range runs {
		for _, r := range routes {
			if runsWith[r.key()] == nil {
				runsWith[r.key()] = map[int]bool{}
			}
			runsWith[r.key()][n] = true
			for i := range r.segments {
				p := place{r.with(i, "*").key(), i}
				if siblings[p] == nil {
					siblings[p] = map[string]bool{}
				}
				siblings[p][r.key()] = true
			}
		}
	}
	for _, routes := range runs {
		for n, r := range routes {
			for i := len(r.segments) - 1; i > 0; i-- {
				alike, passing := siblings[place{r.with(i, "*").key(), i}], 0
				for key := range alike {
					if len(runsWith[key]) < len(runs) || key == r.with(i, "*").key() {
						passing++
					}
				}
				if len(alike) >= manySiblings && i > 1 || passing > 1 && len(runsWith[r.key()]) < len(runs) {
					routes[n] = r.with(i, "*")
					break
				}
			}
		}
	}
}

// callsIn finds the calls that every one of the runs made, in the order of the
// first. It also names those that only some made, which cannot be failed at will.
func (s *sweeper) callsIn(runs []*observation) (steady []*call, unsteady []string) {
	routes := make([][]route, len(runs))
	found := map[string]*call{}
	var order []*call
	add := func(c *call) {
		if found[c.key()] == nil && c.link != s.entrance {
			found[c.key()], order = c, append(order, c)
		}
	}
	for n, run := range runs {
		for _, e := range run.wire.Entries {
			if d := s.protocols[e.Link].CallsOf(e); d != nil {
				routes[n] = append(routes[n], routeOf(e, d, run.saved))
			}
		}
	}
	generalize(routes)
	for n, run := range runs {
		for _, r := range routes[n] {
			add(s.callOf(r))
		}
		for _, link := range run.crossed {
			add(&call{link: link, protocol: s.protocols[link]})
		}
	}
	for _, c := range order {
		if c.measure(runs) {
			steady = append(steady, c)
		} else {
			unsteady = append(unsteady, c.key())
		}
	}
	// Calls that are made side by side arrive in any order, and shards must agree on one.
	slices.SortStableFunc(steady, func(a, b *call) int {
		return cmp.Or(strings.Compare(a.link, b.link), strings.Compare(b.String()[:1], a.String()[:1]), strings.Compare(a.String(), b.String()))
	})
	return steady, unsteady
}

func (s *sweeper) callOf(r route) *call {
	c := &call{link: r.link, protocol: s.protocols[r.link], sort: r.sort, sample: toxics.Call{Method: r.method, Target: r.target()}}
	c.match = r.sort.Match(r.method, r.target())
	if !slices.ContainsFunc(s.Reads, func(read *toxics.Match) bool { return read.Matches(&c.sample) }) {
		c.writes, c.nonIdempotent = r.sort.Changes(r.method, r.target())
	}
	return c
}

// measure notes what the call looks like in the runs, and reports whether all of them made it.
func (c *call) measure(runs []*observation) (steady bool) {
	c.replySize, c.fewestMade, c.fewestEffects, c.repliesJSON = math.MaxInt64, math.MaxInt, math.MaxInt, true
	for _, run := range runs {
		made := c.among(run.wire.Entries)
		if len(made) == 0 && (c.match != nil || !slices.Contains(run.crossed, c.link)) {
			return false
		}
		effects := journal.Effects(made)
		c.fewestMade = min(c.fewestMade, len(made))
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
			c.repliesJSON = c.repliesJSON && (made[0].ReplyJSON || strings.Contains(made[0].ReplyType, "json"))
		}
	}
	return true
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
