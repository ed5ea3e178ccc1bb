package sweep

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// way is one way for a call to fail.
type way struct {
	name   string
	effect toxics.Effect
	cause  *cause
	echo   string // the body that it sends, which a program may pass on as if it were data
	slow   bool
}

// cause is what went wrong, and the words in which programs say so.
type cause struct {
	name  string
	words *regexp.Regexp
}

func newCause(name, words string) *cause { return &cause{name, regexp.MustCompile(`(?i)` + words)} }

const (
	lostConnection = `\beof\b|closed|abort|broken pipe|disconnect|hung up|hang up|empty (reply|response)|no data received|connection\W?(was )?(error|fail|lost|dropped|broke|ended|problem)|lost (the )?connection|network error|recv failure|rst_stream|stream (error|terminated|\d+ was not closed)`
	serverError    = `|\b5xx\b|server.?error`
	badAnswer      = `|malformed|(invalid|unexpected|bad|unreadable|unusable|unrecogni[sz]ed) (\w+ )?(json|response|reply|answer|body|data|payload|content|format)|not (a )?valid|pars(e|ing)\b|decod|unmarshal|deseriali`
)

var (
	unauthorized = newCause("401", `\b401\b|unauthori[sz]ed|not authori[sz]ed|authenticat|credential|(token|key) (was |is )?(rejected|refused|invalid|expired)|access denied|could not read username`)
	notFound     = newCause("404", `\b404\b|not.?found|not.registered|no such|(does not|doesn't) exist`)
	rateLimited  = newCause("429", `\b429\b|too many requests|rate.?limit|throttl|quota`)
	internal     = newCause("500", `\b500\b|internal error`+serverError)
	unavailable  = newCause("503", `\b503\b|service unavailable|temporarily unavailable|overloaded`+serverError)
	timedOut     = newCause("a timeout", `time[ds]?.?out|deadline|too (slow|long)|no (answer|response|reply) (in|within|after)|(did not|didn't) (answer|respond|reply|finish|complete) (in|within)|stalled|time limit`)
	wasReset     = newCause("a lost connection", `reset|`+lostConnection)
	refused      = newCause("a refused connection", `refused|unreachable|not reachable|(could ?n[o']t|can ?n?[o']t|failed to|unable to) (connect|reach)|connection\W?(error|fail)`)
	cutShort     = newCause("a cut reply", `incomplete|truncat|\bcut\b|short (read|body|reply|response)|partial|unexpected end|premature|bytes (remaining|missing)|ended early|content.length|`+lostConnection)
	notJSON      = newCause("a reply that is not JSON", `json|html|content.type|invalid character|expecting value|unexpected token`+badAnswer)
	wrongShape   = newCause("JSON of the wrong shape", `shape|schema|structure|\bfield|keyerror|typeerror|\bkey\b|expected|missing|not an? (list|array|object)|has no\b|lacks`+badAnswer)

	badCertificate  = newCause("an expired certificate", `certificate|x509|\b(ssl|tls)`)
	exhausted       = newCause("RESOURCE_EXHAUSTED", `resource.?exhausted|too many requests|rate.?limit|throttl|quota`)
	grpcInternal    = newCause("INTERNAL", `internal`+serverError)
	grpcUnavailable = newCause("UNAVAILABLE", `unavailable|overloaded`+serverError)
	denied          = newCause("SQLSTATE 42501", `42501|permission|privilege|denied|not allowed`)
	outOfMemory     = newCause("a lack of memory", `53200|\boom\b|memory`)
	loading         = newCause("LOADING", `loading|starting up|not ready`)

	// The words for a wrong shape are too common to show that a program blames it.
	causes = []*cause{unauthorized, notFound, rateLimited, internal, unavailable, timedOut, refused, wasReset, cutShort, notJSON}
)

const (
	// The bodies hold no word that reads as a warning or a cause, so any such word is the program's own.
	htmlPage   = "<!doctype html><title>Welcome</title><p>Please sign in.</p>\n"
	otherShape = `{"something":"else"}`

	dripRate = 10 // bytes a second: often enough to keep a timeout on each read from firing
)

func status(code int, cause *cause, headers map[string]string) way {
	body := fmt.Sprintf(`{"error":%q}`, http.StatusText(code))
	return way{name: fmt.Sprint(code), effect: &toxics.Status{Code: code, Headers: headers, Body: new(toxics.Payload(body))}, cause: cause, echo: body}
}

// waysToFail lists the ways that make sense for a call. The slow ones outlast the deadline.
func waysToFail(c *call, deadline time.Duration) []way {
	long := (2*deadline + time.Second).Truncate(time.Second)
	down := way{name: "refused", effect: &toxics.Down{}, cause: refused}
	switch {
	case !c.protocol.Takes(toxics.Request):
		return connectionWays(c, down, long)
	case c.match == nil && c.protocol.Takes(toxics.Handshake):
		return []way{down, {name: "expired-cert", effect: &toxics.TLS{Problem: toxics.Expired}, cause: badCertificate}}
	case c.match == nil:
		return []way{down}
	}
	ways := append(c.dialect.refusals(c),
		way{name: "hang", effect: &toxics.Hang{Timeout: long}, cause: timedOut, slow: true},
		way{name: "reset", effect: &toxics.Reset{}, cause: wasReset},
		way{name: "lost-reply", effect: &toxics.DropReply{}, cause: wasReset})
	// Spaces may go before text to make it last. Other replies must be long enough as they are.
	if c.replySize > 0 && (c.repliesJSON || c.repliesText) {
		ways = append(ways, way{name: "drip", effect: &toxics.Drip{Rate: dripRate, AtLeast: long}, cause: timedOut, slow: true})
	} else if rate := c.rateToLast(long); rate > 0 {
		ways = append(ways, way{name: "drip", effect: &toxics.Drip{Rate: rate}, cause: timedOut, slow: true})
	}
	if c.replySize > 0 {
		ways = append(ways, way{name: "cut-body", effect: &toxics.Truncate{At: toxics.Portion{Percent: 50}}, cause: cutShort})
	}
	if c.replySize > 0 && c.repliesJSON {
		ways = append(ways,
			way{name: "html", effect: &toxics.Body{Text: htmlPage, ContentType: "text/html"}, cause: notJSON, echo: htmlPage},
			way{name: "wrong-shape", effect: &toxics.Body{Text: otherShape}, cause: wrongShape, echo: otherShape})
	}
	return ways
}

// rateToLast is a rate at which the call's reply takes so long, or 0 if it is too short.
func (c *call) rateToLast(long time.Duration) conf.Rate {
	return conf.Rate(min(c.replySize/int64(long.Seconds()), dripRate))
}

func connectionWays(c *call, down way, long time.Duration) []way {
	ways := []way{
		down,
		{name: "hang", effect: &toxics.Blackhole{}, cause: timedOut, slow: true},
		{name: "reset", effect: &toxics.ResetPeer{OneWay: toxics.OneWay{Stream: toxics.Upstream}}, cause: wasReset},
	}
	if c.replySize > 0 {
		ways = append(ways, way{name: "lost-reply", effect: &toxics.LimitData{}, cause: wasReset})
	}
	if c.replySize > 1 {
		ways = append(ways, way{name: "cut-body", effect: &toxics.LimitData{Bytes: conf.Size(c.replySize / 2)}, cause: cutShort})
	}
	// Bytes cannot be added to a protocol that the link does not know, so a short reply cannot be made to last.
	if rate := c.rateToLast(long); rate > 0 {
		ways = append(ways, way{name: "drip", effect: &toxics.Bandwidth{Rate: rate}, cause: timedOut, slow: true})
	}
	return ways
}

// when is which of a call's requests fail.
type when string

const (
	always when = "always"
	once   when = "once"
	later  when = "later" // all but the first, such as the further pages of a list
)

// trial is one case of a sweep.
type trial struct {
	call *call
	way  way
	when when
	base *baseline // what the probe does without this fault
}

// exactName picks this trial alone, where name would pick the way at any time.
func (t *trial) exactName() string { return t.way.name + " " + string(t.when) }

func (t *trial) name() string { return strings.TrimSuffix(t.exactName(), " "+string(always)) }

// meets reports whether the probe meets this cause, by the trial's own fault or the one held.
func (t *trial) meets(c *cause) bool {
	return t.way.cause == c || t.base.held != nil && t.base.held.meets(c)
}

// faults is what to inject: the fault that brings a fallback out, if any, and the trial's own.
func (t *trial) faults() []toxics.Fault {
	f := toxics.New(t.call.link, t.way.effect)
	if f.Kind.Level.OnRequests() {
		f.Match = t.call.match
	}
	switch t.when {
	case once:
		f.First = new(1)
	case later:
		f.After = 1
	}
	if t.base.held == nil {
		return []toxics.Fault{f}
	}
	return append(t.base.held.faults(), f)
}

func trialsOf(calls []*call, base *baseline, deadline time.Duration) (trials []*trial) {
	for _, c := range calls {
		for _, w := range waysToFail(c, deadline) {
			trials = append(trials, &trial{c, w, always, base})
			if level := toxics.New("", w.effect).Kind.Level; level == toxics.Listener || level == toxics.Handshake {
				continue
			}
			trials = append(trials, &trial{c, w, once, base})
			if c.fewestMade > 1 && !w.slow && c.match != nil {
				trials = append(trials, &trial{c, w, later, base})
			}
		}
	}
	return trials
}
