// Package checks judges evidence against what a file expects.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Checks is what must hold after a step. Every check that is set must.
type Checks struct {
	Status  []Code            `key:"status" doc:"The reply's status: 404, 5xx, or a list to choose from"`
	Exit    []Code            `key:"exit" doc:"The command's exit code: 1, nonzero, or a list to choose from"`
	Headers map[string]string `key:"headers" doc:"Headers of the reply, and their exact values"`
	Error   Text              `key:"error" doc:"The request itself failed, or the step timed out, with this text"`
	Within  *time.Duration    `key:"within" doc:"The step took no longer than this"`
	TextChecks
	JSON   conf.PathValues       `key:"json" doc:"JSONPath to value; types are strict"`
	Number map[string]Bounds     `key:"number" doc:"JSONPath to the range of its number"`
	Metric map[string]Bounds     `key:"metric" doc:"A series of Prometheus text, with some of its labels, to the range of their sum"`
	Shape  Shape                 `key:"shape" doc:"The JSON's exact keys and types, as in {id: string, tags: [string]}"`
	SHA256 Digest                `key:"sha256" doc:"The digest of the body, or of standard output"`
	Logs   map[string]TextChecks `key:"logs" doc:"What each service printed during the case"`
	Calls  []CallCheck           `key:"calls" doc:"The requests that crossed a link during the case"`

	Any []Checks `key:"any" doc:"Sets of checks, of which one must hold"`

	node          *conf.Node
	errorExpected bool // by the checks that these are a choice of
}

// TextChecks are the checks on any text.
type TextChecks struct {
	Contains []Text    `key:"contains" doc:"Text that must be there"`
	Lacks    []Text    `key:"lacks" doc:"Text that must not"`
	Matches  []Pattern `key:"matches" doc:"Regular expressions that must match"`
	Warns    *Warns    `key:"warns" doc:"It has a word of alarm, such as failed or stale"`
}

// CallCheck counts requests, or the connections of a plain TCP link.
type CallCheck struct {
	Pos            conf.Pos
	Link           string         `key:"link,required" doc:"The link"`
	Match          *toxics.Match  `key:"match" doc:"Only requests like this one"`
	Count          *int           `key:"count" doc:"Exactly this many"`
	AtLeast        *int           `key:"at_least" doc:"This many or more"`
	AtMost         *int           `key:"at_most" doc:"This many or fewer"`
	MinGap         *time.Duration `key:"min_gap" doc:"At least two, and this long from the start of each to the start of the next"`
	BacksOff       bool           `key:"backs_off" doc:"No retry comes before Retry-After, and many retries do not come without backoff"`
	EffectsAtLeast *int           `key:"effects_at_least" doc:"This many or more took effect; those that share an idempotency key count as one"`
	EffectsAtMost  *int           `key:"effects_at_most" doc:"This many or fewer did"`

	connections bool
}

// Text is text to look for. It cannot be empty, since that is found everywhere.
type Text string

// Validate implements conf.Validator.
func (t *Text) Validate() error {
	if *t == "" {
		return errors.New("this text is empty, so it would check nothing")
	}
	return nil
}

// Digest is a SHA-256 in hexadecimal.
type Digest string

var digestForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

// DecodeNode implements conf.Decodable.
func (digest *Digest) DecodeNode(d conf.Decoder, n *conf.Node) error {
	text, err := d.Text(n)
	*digest = Digest(strings.ToLower(text))
	if err == nil && text == n.Text && !digestForm.MatchString(string(*digest)) || text == "" {
		return cmp.Or(err, errors.New("want a SHA-256 as 64 hexadecimal digits, or a value such as ${proof.sha256}"))
	}
	return err
}

// Pattern is a regular expression in which the values of variables match literally.
type Pattern struct{ *regexp.Regexp }

// DecodeNode implements conf.Decodable.
func (p *Pattern) DecodeNode(d conf.Decoder, n *conf.Node) error {
	text, err := conf.Decoder{}.Text(n)
	if err == nil {
		text, err = d.Expand(text, regexp.QuoteMeta)
	}
	if err == nil {
		err = (*Text)(&text).Validate()
	}
	if err == nil {
		p.Regexp, err = regexp.Compile(text)
	}
	return err
}

// Code is a status or an exit code: a number, a class such as 5xx, or nonzero.
type Code string

var codeForm = regexp.MustCompile(`^(0|[1-9]\d{0,9}|[1-5]xx|nonzero)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Code) UnmarshalText(text []byte) error {
	*c = Code(strings.ToLower(string(text)))
	if !codeForm.MatchString(string(*c)) {
		return fmt.Errorf("want a number, a class such as 5xx, or nonzero, not %q", text)
	}
	return nil
}

func (c Code) covers(code int) bool {
	return c == "nonzero" && code != 0 || string(c) == fmt.Sprint(code) || string(c) == fmt.Sprint(code/100, "xx")
}

// DecodeNode implements conf.Decodable.
func (c *Checks) DecodeNode(d conf.Decoder, n *conf.Node) error {
	c.node = n
	if err := d.DecodeFields(n, c); err != nil {
		return err
	}
	if c.Error != "" {
		c.expectErrorInChoices()
	}
	if own, _ := n.Split(conf.KeysOf[Checks]()...); len(own.Pairs) == 0 {
		return errors.New("this checks nothing")
	}
	return cmp.Or(refuseEmpty(n, map[string]bool{"json": true, "shape": true}), c.refuseVacuous(), c.validateNumbers())
}

// refuseVacuous finds a check whose outcome would not depend on the evidence.
func (c *Checks) refuseVacuous() error {
	for _, code := range c.Status {
		if len(code) != len("200") {
			return c.at("status").Errorf("%s is not a status; want one such as 404, or a class such as 5xx", code)
		}
	}
	for _, code := range c.Exit {
		if strings.HasSuffix(string(code), "xx") {
			return c.at("exit").Errorf("%s is not an exit code; want a number, or nonzero", code)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Logs)) {
		if log := c.Logs[name]; len(log.Contains)+len(log.Lacks)+len(log.Matches) == 0 && log.Warns == nil {
			return c.at("logs").Errorf("this checks nothing in the log of %s; add contains, lacks, matches or warns", name)
		}
	}
	return nil
}

// refuseEmpty finds an empty list or map, which would be a check that cannot fail.
func refuseEmpty(n *conf.Node, opaque map[string]bool) error {
	for _, p := range n.Pairs {
		if p.Value.Kind > conf.Scalar && len(p.Value.Items)+len(p.Value.Pairs) == 0 && !opaque[p.Key.Text] {
			return p.Key.Pos.Errorf("%s is empty, so it checks nothing", p.Key.Text)
		}
		if !opaque[p.Key.Text] {
			if err := refuseEmpty(p.Value, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// Validate implements conf.Validator.
func (c *CallCheck) Validate() error {
	none := func(least *int) bool { return least == nil || *least == 0 }
	if c.Count == nil && c.AtMost == nil && c.MinGap == nil && c.EffectsAtMost == nil && !c.BacksOff && none(c.AtLeast) && none(c.EffectsAtLeast) {
		return errors.New("this checks nothing; add count, at_least, at_most, min_gap, backs_off or a bound on effects")
	}
	return evidence.CheckJournalMatch(c.head())
}

// head is the match without its part on the body.
func (c *CallCheck) head() *toxics.Match {
	if c.Match == nil || c.Match.JSON == nil {
		return c.Match
	}
	head := *c.Match
	head.JSON = nil
	return &head
}

// selectsBody reports whether a request's body is one that is counted, and whether that can be told.
func (c *CallCheck) selectsBody(e *journal.Entry) (selects, known bool) {
	return toxics.MatchDigests(e, cmp.Or(c.Match, new(toxics.Match)).JSON, topology.DigestKey)
}

// onWire are the checks that need no output.
var onWire = []string{"logs", "calls", "any"}

// Fit refuses checks that the step could never give evidence for.
func (c *Checks) Fit(verb string, action *probe.Action, top *topology.Instance) error {
	for _, p := range c.node.Pairs {
		switch key := p.Key.Text; {
		case !action.HasOutput() && !slices.Contains(onWire, key):
			return p.Key.Pos.Errorf("%s has no output, so only logs and calls can be checked after it", verb)
		case action.Run != nil && (key == "status" || key == "headers"):
			return p.Key.Pos.Errorf("a command has no %s; check its exit", key)
		case action.HTTP != nil && key == "exit":
			return p.Key.Pos.Errorf("a request has no exit code; check its status")
		}
	}
	for i := range c.Any {
		if err := c.Any[i].Fit(verb, action, top); err != nil {
			return err
		}
	}
	for name := range c.Logs {
		if _, err := top.Service(name); err != nil {
			return c.at("logs").Wrap(err)
		}
	}
	for i := range c.Calls {
		call := &c.Calls[i]
		protocol, err := top.Protocol(call.Link)
		if err != nil {
			return call.Pos.Wrap(err)
		}
		top.Watch(call.Link)
		for _, wanted := range cmp.Or(call.Match, new(toxics.Match)).JSON {
			top.NeedDigest(call.Link, wanted.Path)
		}
		call.connections = !protocol.Takes(toxics.Request)
		if call.connections && call.Match != nil {
			err = fmt.Errorf("link %q is plain TCP, so it has connections to count but no requests to match", call.Link)
		} else if call.connections && (call.EffectsAtLeast != nil || call.EffectsAtMost != nil) {
			err = fmt.Errorf("link %q is plain TCP, so it cannot see what takes effect; write its upstream as a URL", call.Link)
		} else {
			err = call.Match.Fits(call.Link, protocol.Protocol)
		}
		if err != nil {
			return call.Pos.Wrap(err)
		}
	}
	return nil
}

func (c *Checks) at(key string) conf.Pos {
	for _, p := range c.node.Pairs {
		if p.Key.Text == key {
			return p.Key.Pos
		}
	}
	return c.node.Pos
}

func (c *Checks) needsOutput() bool {
	_, rest := c.node.Split(onWire...)
	return len(rest.Pairs) > 0
}

func (c *Checks) expectErrorInChoices() {
	for i := range c.Any {
		c.Any[i].errorExpected = true
		c.Any[i].expectErrorInChoices()
	}
}

func (c *Checks) expectsError() bool {
	return c.anywhere(func(c *Checks) bool { return c.Error != "" })
}

// AllowsFor reports whether the checks could hold of an output that failed as this one did, or are about such a failure.
func (c *Checks) AllowsFor(o *probe.Output) bool {
	return (o.Error == "" || c.expectsError()) && (o.Status < http.StatusBadRequest || c.anywhere(func(c *Checks) bool { return c.Status != nil }))
}

// anywhere reports whether holds is true of these checks or of a choice within them. It is false of none.
func (c *Checks) anywhere(holds func(*Checks) bool) bool {
	return c != nil && (holds(c) || slices.ContainsFunc(c.Any, func(choice Checks) bool { return choice.anywhere(holds) }))
}

// ReadsLogs reports a check on any log.
func (c *Checks) ReadsLogs() bool { return c.anywhere(func(c *Checks) bool { return c.Logs != nil }) }

// ReadsCalls reports a check on any calls.
func (c *Checks) ReadsCalls() bool { return c.anywhere(func(c *Checks) bool { return c.Calls != nil }) }

// LacksInLogs reports a check that a line could still overturn by coming late.
func (c *Checks) LacksInLogs() bool {
	return c.anywhere(func(c *Checks) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(c.Logs)), func(log TextChecks) bool { return log.Lacks != nil })
	})
}

// LimitsCalls reports a limit that a late call could still break. Before the last step, a later one may be waiting for that call.
func (c *Checks) LimitsCalls(lastStep bool) bool {
	return c != nil && slices.ContainsFunc(c.Calls, func(check CallCheck) bool {
		return check.EffectsAtMost != nil || lastStep && (check.Count != nil || check.AtMost != nil)
	})
}

// NeedsOwnInstance says why the checks cannot be made on a server's links, if they cannot.
func (c *Checks) NeedsOwnInstance() error {
	if c.ReadsLogs() {
		return c.at("logs").Errorf("logs cannot be read through --server")
	}
	return nil
}
