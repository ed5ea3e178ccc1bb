package sweep

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// failureMode is one way for a call to fail.
type failureMode struct {
	name   string
	effect toxics.Effect
	cause  *proto.Cause
	story  string // follows the call's name in a sentence

	body string // that it sends, and which a program may pass on as if it were data
	echo *regexp.Regexp

	upstreamActs bool // only the reply is harmed
	slow         bool // it outlasts the deadline
	trickles     bool
	only         []report.Timing // the default is each that makes sense
	connections  toxics.Age
}

// spoilsData reports a reply that arrives whole, and is not what was asked for.
func (m failureMode) spoilsData() bool {
	return m.cause == proto.WebPage || m.cause == proto.WrongShape
}

func (m failureMode) sending(body string) failureMode {
	m.body, m.echo = body, echoPattern(body)
	return m
}

const (
	// The bodies hold no word that reads as a warning or a cause, so any such word is the program's own.
	htmlPage = "<!doctype html><html><head><title>Welcome</title></head><body><p>Please sign in.</p></body></html>\n"

	dripRate = 10 // bytes a second: often enough to keep a timeout on each read from firing
)

// format is the syntax of a reply's body, where it has one that a client could check.
type format struct {
	types      *regexp.Regexp
	otherShape string // valid, and not what was asked for
}

var (
	jsonFormat = &format{regexp.MustCompile(`json|yaml`), `{"something":"else"}`}
	xmlFormat  = &format{regexp.MustCompile(`[/+]xml`), `<something>else</something>`}
	formats    = []*format{
		jsonFormat, xmlFormat, {regexp.MustCompile(`csv|tab-separated`), "something\nelse\n"},
		{types: regexp.MustCompile(`toml|protobuf|msgpack|cbor|openmetrics|version=0\.0\.4|x-git-`)},
	}
)

func formatOf(e journal.Entry) *format {
	i := slices.IndexFunc(formats, func(f *format) bool { return f.types.MatchString(e.ReplyType) })
	switch {
	case e.ReplyJSON:
		return jsonFormat
	case strings.Contains(e.ReplyType, "html"), toxics.IsGRPC(e.ReplyType):
		return nil
	case i >= 0:
		return formats[i]
	case e.ReplyMarkup:
		return xmlFormat
	}
	return nil
}

// ownErrors lists the errors of the call's protocol that suit it. One that is its healthy answer is no fault.
func (c *call) ownErrors() (modes []failureMode) {
	for _, f := range c.sort.Failures {
		if (f.Suits == nil || f.Suits(c.sample.Method, c.writes)) && f.Name != c.alwaysFailsWith {
			mode := failureMode{name: f.Name, effect: f.Effect, cause: f.Cause, story: "was answered with " + cmp.Or(f.Answer, f.Name)}
			modes = append(modes, mode.sending(f.Echo))
		}
	}
	return modes
}

// The modes that requests and plain connections both have, each by its own effect.
func hang(e toxics.Effect) failureMode {
	return failureMode{name: "hang", effect: e, cause: proto.TimedOut, story: "got no answer", slow: true}
}

func reset(e toxics.Effect) failureMode {
	return failureMode{name: "reset", effect: e, cause: proto.WasReset, story: "was reset"}
}

func lostReply(e toxics.Effect) failureMode {
	return failureMode{name: "lost-reply", effect: e, cause: proto.WasReset, story: "lost its reply", upstreamActs: true}
}

func cutBody(e toxics.Effect) failureMode {
	return failureMode{name: "cut-body", effect: e, cause: proto.CutShort, story: "got only half of its reply", upstreamActs: true}
}

func drip(e toxics.Effect) failureMode {
	return failureMode{name: "drip", effect: e, cause: proto.TimedOut, story: "got a reply that only trickled", upstreamActs: true, slow: true, trickles: true}
}

// failureModes lists the ways that make sense for a call.
func failureModes(c *call, deadline time.Duration) []failureMode {
	long := (2*deadline + time.Second).Truncate(time.Second)
	down := []failureMode{{name: "refused", effect: &toxics.Down{}, cause: proto.Refused, story: "refused connections"}}
	if c.byProxy { // the program cannot name a cause that the proxy does not show it
		down[0].cause = proto.WasReset
	} else if c.lookedUp {
		down = append(down, failureMode{name: "dns", effect: &toxics.DNS{Problem: toxics.NoSuchName}, cause: proto.UnknownHost, story: "could not be looked up"})
	}
	if c.pooled {
		down = append(down, failureMode{
			name: "stale", effect: &toxics.ResetPeer{OneWay: toxics.OneWay{Stream: toxics.Upstream}}, connections: toxics.OpenOnly,
			cause: proto.WasReset, story: "had forgotten its pooled connections", only: []report.Timing{report.Always},
		})
	}
	switch {
	case !c.protocol.Takes(toxics.Request):
		return append(down, connectionModes(c, long)...)
	case c.match == nil && c.protocol.Takes(toxics.Handshake):
		return append(down, failureMode{name: "expired-cert", effect: &toxics.TLS{Problem: toxics.Expired}, cause: proto.BadCertificate, story: "had an expired certificate"})
	case c.match == nil:
		return down
	}
	modes := append(c.ownErrors(), hang(&toxics.Hang{Timeout: long}), reset(&toxics.Reset{}), lostReply(&toxics.DropReply{}))
	if c.overHTTP2 { // clients rightly try again at once, so one on every connection would show only that
		modes = append(modes, failureMode{name: "goaway", effect: &toxics.GoAway{}, cause: proto.WentAway, story: "was turned away by a GOAWAY", only: []report.Timing{report.Once}})
	}
	// The body of an error is no data.
	if c.replySize == 0 || c.alwaysFailsWith != "" || !c.protocol.Takes(toxics.HTTP) {
		return modes
	}
	return append(modes, bodyModes(c, long)...)
}

func bodyModes(c *call, long time.Duration) []failureMode {
	modes := []failureMode{{
		name: "stall", effect: &toxics.Stall{Point: toxics.Point{At: &toxics.Portion{Bytes: conf.Size(c.replySize / 2)}}},
		cause: proto.TimedOut, story: "got a reply that stopped half-way", upstreamActs: true, slow: true,
	}}
	// Spaces may go before text to make it last. Other replies must be long enough as they are.
	switch rate := c.rateToLast(long); {
	case c.late: // nobody would notice
	case c.format == jsonFormat || c.repliesText && c.format != xmlFormat:
		modes = append(modes, drip(&toxics.Drip{Rate: dripRate, AtLeast: long}))
	case rate > 0:
		modes = append(modes, drip(&toxics.Drip{Rate: rate}))
	}
	half := toxics.Point{At: &toxics.Portion{Percent: 50}}
	modes = append(modes, cutBody(&toxics.Truncate{Point: half}))
	if !c.overHTTP2 { // where a cut is a reset already
		modes = append(modes, failureMode{
			name: "reset-body", effect: &toxics.Truncate{Point: half, Reset: true},
			cause: proto.ResetPartWay, story: "was reset half-way through its reply", upstreamActs: true,
		})
	}
	if c.format == nil {
		return modes
	}
	page := failureMode{name: "html", effect: &toxics.Body{Text: htmlPage, ContentType: "text/html"}, cause: proto.WebPage, story: "got a sign-in page in place of its data", upstreamActs: true}
	modes = append(modes, page.sending(htmlPage))
	if body := c.format.otherShape; body != "" {
		other := failureMode{name: "wrong-shape", effect: &toxics.Body{Text: toxics.Payload(body)}, cause: proto.WrongShape, story: "got data of another shape", upstreamActs: true}
		modes = append(modes, other.sending(body))
	}
	return modes
}

// rateToLast is a rate at which the call's reply takes so long, or 0 if it is too short.
func (c *call) rateToLast(long time.Duration) conf.Rate {
	return conf.Rate(min(c.replySize/int64(long.Seconds()), dripRate))
}

func connectionModes(c *call, long time.Duration) []failureMode {
	modes := []failureMode{hang(&toxics.Blackhole{}), reset(&toxics.ResetPeer{OneWay: toxics.OneWay{Stream: toxics.Upstream}})}
	if c.replySize > 0 {
		modes = append(modes, lostReply(&toxics.LimitData{}))
	}
	if c.replySize > 1 {
		modes = append(modes, cutBody(&toxics.LimitData{Bytes: conf.Size(c.replySize / 2)}))
	}
	// Bytes cannot be added to a protocol that the link does not know, so a short reply cannot be made to last.
	if rate := c.rateToLast(long); rate > 0 {
		modes = append(modes, drip(&toxics.Bandwidth{Rate: rate}))
	}
	return modes
}
