package checks

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// callLog is a case's part of the journal. It takes in each entry once, and keeps each
// count running, so that a check after every one of many steps costs only what is new.
type callLog struct {
	entries []journal.Entry
	bySeq   map[uint64]int

	dropped []string

	withFeature map[string][]int // indexes of entries
	hasMasks    bool             // some target is masked, so features cannot be relied on
	counts      map[string]*callCount

	carried    map[connection]bool // whether each connection has shown a request
	troubled   []int               // connections that may have ended before their request was read
	leadsRound map[string]bool     // by link
}

type connection struct {
	link string
	id   uint64
}

func newCallLog() *callLog {
	return &callLog{bySeq: map[uint64]int{}, withFeature: map[string][]int{}, counts: map[string]*callCount{}, carried: map[connection]bool{}, leadsRound: map[string]bool{}}
}

// take adds a page's new entries, and brings its earlier ones up to date.
func (l *callLog) take(page journal.Page) {
	l.dropped = append(l.dropped, page.Dropped...)
	for _, e := range page.Entries {
		i, known := l.bySeq[e.Seq]
		switch {
		case known:
			l.entries[i] = e
		case len(l.entries) >= journal.DefaultSize && !slices.Contains(l.dropped, e.Link):
			l.dropped = append(l.dropped, e.Link)
			continue
		case len(l.entries) >= journal.DefaultSize:
			continue
		default:
			l.add(e)
		}
		l.leadsRound[e.Link] = l.leadsRound[e.Link] || e.NamesUpstream

	}
}

func (l *callLog) add(e journal.Entry) {
	i := len(l.entries)
	l.entries, l.bySeq[e.Seq] = append(l.entries, e), i
	for _, feature := range slices.Compact(slices.Sorted(slices.Values(featuresOf(&e)))) {
		l.withFeature[feature] = append(l.withFeature[feature], i)
	}
	if e.IsRequest() {
		l.carried[connection{e.Link, e.Conn}] = true
	} else {
		l.troubled = append(l.troubled, i)
	}
	if !l.hasMasks && e.Masked && (e.TargetSum != "" || slices.ContainsFunc(e.Others, isMasked)) {
		l.hasMasks = true
		clear(l.counts)
	}
}

func isMasked(text string) bool { return strings.Contains(text, secret.Mask) }

// featuresOf lists what a match may name exactly. Every entry has the empty feature.
func featuresOf(e *journal.Entry) []string {
	features := []string{"", " key " + e.Target, " key " + e.Exact[:min(len(e.Exact), longestFeature)]}
	for _, key := range e.Others {
		features = append(features, " key "+key)
	}
	path, query := toxics.SplitTarget(e.Target)
	for segment := range strings.SplitSeq(path, "/") {
		plain, _ := url.PathUnescape(segment)
		features = append(features, " segment "+segment, " segment "+plain)
	}
	parameters, _ := url.ParseQuery(query) // the pairs that do parse still count
	for _, fields := range []map[string][]string{parameters, e.Header} {
		for _, values := range fields {
			for _, value := range values {
				features = append(features, " value "+value)
			}
		}
	}
	return features
}

const longestFeature = 200

// rarestFeature is one that every entry which m selects must have.
func (l *callLog) rarestFeature(m *toxics.Match) string {
	if m == nil || l.hasMasks {
		return ""
	}
	features := []string{"", " key " + m.Key}
	for segment := range strings.SplitSeq(m.Path, "/") {
		features = append(features, " segment "+segment)
	}
	for _, value := range m.Query {
		features = append(features, " value "+value)
	}
	for _, value := range m.Headers {
		if len(l.entries) == 0 || !l.entries[0].Masked { // a header's mask leaves no sum
			features = append(features, " value "+value)
		}
	}
	features = slices.DeleteFunc(features, func(f string) bool {
		return strings.HasSuffix(f, " ") || strings.Contains(f, "*") || len(f) > longestFeature
	})
	return slices.MinFunc(features, func(a, b string) int { return len(l.withFeature[a]) - len(l.withFeature[b]) })
}

// callCount is the running figures of the calls that one match selects.
type callCount struct {
	feature string
	scanned int // of the entries with that feature

	calls    int
	doubtful int   // calls that may match, but for what is masked in them
	unseen   []int // calls whose body has yet to be looked at
	nested   bool  // a call may hold any number of the statements that are counted
	settled  journal.Tally
	open     []int // calls that are not in settled yet

	lastStart     time.Time
	shortestGap   time.Duration
	afterShortest int // the number of the call that ends that gap

	attempts map[string][]int // by request
	retried  map[string]bool  // requests with an attempt that failed, whose attempts have changed since storm was called
	troubled map[string]bool
	storms   map[string]string
}

// count returns a check's figures, brought up to date.
func (l *callLog) count(check *CallCheck) *callCount {
	key := check.Link
	if check.Match != nil {
		key += " " + check.Match.String()
	}
	c := l.counts[key]
	if c == nil {
		c = &callCount{
			feature:  l.rarestFeature(check.Match),
			attempts: map[string][]int{}, retried: map[string]bool{}, troubled: map[string]bool{}, storms: map[string]string{},
		}
		l.counts[key] = c
	}
	head, unseen := check.head(), slices.Concat(c.unseen, l.withFeature[c.feature][c.scanned:])
	c.unseen, c.scanned = nil, len(l.withFeature[c.feature])
	for _, i := range unseen {
		e := &l.entries[i]
		switch selects, known := check.selectsBody(e); {
		case !e.IsOn(check.Link), known && !selects:
		case check.connections, e.IsRequest() && head.Matches(toxics.CallOf(e)) && known:
			c.add(i, e)
		case e.IsRequest() && head.Matches(toxics.CallOf(e)):
			c.unseen = append(c.unseen, i)
		case e.IsRequest() && e.Masked && mayMatch(head, e):
			c.doubtful++
		}
	}
	c.open = slices.DeleteFunc(c.open, func(i int) bool {
		e := &l.entries[i]
		c.troubled[e.Request()] = c.troubled[e.Request()] || e.Failed() || len(e.Faults) > 0 || e.RetryAfter > 0
		if c.troubled[e.Request()] {
			c.retried[e.Request()] = true
		}
		c.nested = c.nested || e.Nested && e.Settled() && check.Match != nil && slices.Contains(e.Effects(), journal.Happened)
		if e.Settled() {
			c.settled.Add(e.IdempotencyKey(), effectsOf(e, check.Match))
		}
		return e.Settled()
	})
	return c
}

func (c *callCount) add(i int, e *journal.Entry) {
	c.calls++
	c.open, c.attempts[e.Request()] = append(c.open, i), append(c.attempts[e.Request()], i)
	if gap := e.Start.Sub(c.lastStart); c.calls == 2 || c.calls > 2 && gap < c.shortestGap {
		c.shortestGap, c.afterShortest = gap, c.calls
	}
	c.lastStart = e.Start
}

// effectsOf counts each statement of a query that the match names by itself.
func effectsOf(e *journal.Entry, m *toxics.Match) (effects []journal.Effect) {
	for _, part := range e.Parts {
		if m != nil && m.Matches(&toxics.Call{Method: e.Method, Target: part.Text}) {
			effects = append(effects, part.Effect)
		}
	}
	if effects == nil {
		return e.Effects()
	}
	return effects
}

// effects also reports whether waiting might tell more.
func (l *callLog) effects(c *callCount, m *toxics.Match) (bounds journal.Bounds, pending bool) {
	var open journal.Tally
	for _, i := range c.open {
		effects := effectsOf(&l.entries[i], m)
		open.Add(l.entries[i].IdempotencyKey(), effects)
		pending = pending || slices.Contains(effects, journal.Pending)
	}
	bounds = c.settled.Plus(&open)
	bounds.Most += c.doubtful
	return bounds, pending
}

// storm says how the calls were retried too eagerly, or returns "".
func (l *callLog) storm(c *callCount) (how string) {
	for request := range c.retried {
		c.storms[request] = journal.Storm(l.pick(c.attempts[request]), 1)
		if c.storms[request] == "" {
			delete(c.storms, request)
		}
	}
	clear(c.retried)
	for _, storm := range c.storms {
		how = max(how, storm) // any one, but the same each time
	}
	return how
}

func (l *callLog) pick(indexes []int) []journal.Entry {
	picked := make([]journal.Entry, len(indexes))
	for n, i := range indexes {
		picked[n] = l.entries[i]
	}
	return picked
}

// unread returns the connections of a link that failed before they showed a request. Each was most likely an attempt at one.
func (l *callLog) unread(link string) []journal.Entry {
	l.troubled = slices.DeleteFunc(l.troubled, func(i int) bool { return l.carried[connection{l.entries[i].Link, l.entries[i].Conn}] })
	stops := func(fault string) bool {
		return !slices.Contains([]string{"latency", "bandwidth", "slicer", "slow_close"}, fault)
	}
	return slices.DeleteFunc(l.pick(l.troubled), func(e journal.Entry) bool {
		return !e.IsOn(link) || e.End != journal.Unreachable && !slices.ContainsFunc(e.Faults, stops)
	})
}

// mayMatch reports whether an entry from a server might be one that m selects, were it not for what is masked or left out of it.
func mayMatch(m *toxics.Match, e *journal.Entry) bool {
	loose := *m
	path, query := toxics.SplitTarget(e.Target)
	if wanted, got := strings.Split(m.Path, "/"), strings.Split(path, "/"); isMasked(path) && len(wanted) == len(got) && !strings.Contains(m.Path, "**") {
		for i := range got {
			if isMasked(got[i]) {
				wanted[i] = "*"
			}
		}
		loose.Path = strings.Join(wanted, "/")
	} else if isMasked(path) {
		loose.Path = ""
	}
	parameters, _ := url.ParseQuery(query) // the pairs that do parse still count
	loose.Query, loose.Headers = loosened(m.Query, func(name string) []string { return parameters[name] }), loosened(m.Headers, e.Header.Values)
	if isMasked(e.Target) || slices.ContainsFunc(e.Others, isMasked) || e.Target == "" && m.Command != "" {
		loose.Key = ""
	}
	if isMasked(e.Target) || strings.HasSuffix(e.Target, "...") {
		loose.SQL = nil
	}
	return loose.Matches(toxics.CallOf(e))
}

func loosened(wanted map[string]string, got func(name string) []string) map[string]string {
	loose := map[string]string{}
	for name, value := range wanted {
		if !slices.ContainsFunc(got(name), isMasked) {
			loose[name] = value
		}
	}
	return loose
}
