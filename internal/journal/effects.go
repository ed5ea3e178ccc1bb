package journal

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Effect says whether the upstream carried a request out, whatever the client was told.
type Effect string

// The effects.
const (
	Happened Effect = "happened"
	DidNot   Effect = "none"
	Unknown  Effect = "unknown"
	Pending  Effect = "pending" // unknown for now: its reply, or the end of its transaction, is still to come
)

// Part is one of several statements that were sent as one request.
type Part struct {
	Text   string `json:"text"`
	Effect Effect `json:"effect"`
}

// Effects returns the effect of each time that the upstream was, or may yet be, sent the request.
func (e Entry) Effects() []Effect {
	switch {
	case !e.IsRequest(), e.Forwarded == 0 && (e.End != "" || e.Stopped):
		return nil
	case e.Forwarded == 0:
		return []Effect{Pending}
	case e.Parts != nil:
		return []Effect{e.effectOfParts()}
	case e.Effect != "":
		return []Effect{e.Effect}
	case e.Forwarded == 1:
		return []Effect{e.effectOf(e.Upstream, e.UpstreamCode)}
	}
	return []Effect{e.effectOf(e.Upstream, e.UpstreamCode), e.effectOf(e.RepeatStatus, e.RepeatCode)}
}

// effectOfParts takes the request to have happened if any of it did.
func (e Entry) effectOfParts() Effect {
	for _, effect := range []Effect{Happened, Pending, Unknown} {
		if slices.ContainsFunc(e.Parts, func(p Part) bool { return p.Effect == effect }) {
			return effect
		}
	}
	return DidNot
}

func (e Entry) effectOf(status int, code string) Effect {
	// A gRPC server may send its head and messages before it acts. Only gRPC-Web has its status in the body.
	unanswered := code == "" && (status == 0 || strings.HasPrefix(e.ReplyType, "application/grpc") && (e.BytesDown == 0 || !strings.Contains(e.ReplyType, "-web")))
	switch {
	case unanswered && e.End == "":
		return Pending
	// With these, a gateway or a deadline says only that it stopped waiting.
	case unanswered, status == http.StatusBadGateway, status == http.StatusGatewayTimeout, code == "DEADLINE_EXCEEDED", code == "CANCELLED":
		return Unknown
	case e.ToSignIn && (status == http.StatusFound || status == http.StatusSeeOther): // a refusal, or the end of a sign-up
		return Unknown
	case code != "" && code != OK, status >= http.StatusBadRequest,
		status == http.StatusMovedPermanently, status == http.StatusTemporaryRedirect, status == http.StatusPermanentRedirect:
		return DidNot
	}
	return Happened
}

// SetEffect sets that of the request, or of each of its parts.
func (e *Entry) SetEffect(effect Effect) {
	if e.Parts == nil {
		e.Effect = effect
	}
	for i := range e.Parts {
		e.Parts[i].Effect = effect
	}
}

// Settled reports whether the entry will change no more.
func (e Entry) Settled() bool {
	return e.End != "" && e.Effect != Pending && !slices.ContainsFunc(e.Parts, func(p Part) bool { return p.Effect == Pending })
}

// Bounds is a count that may not be exactly known.
type Bounds struct{ Least, Most int }

// Tally counts effects. Those that share an idempotency key count as one.
type Tally struct {
	Bounds
	keys map[string]Bounds
}

// Add counts the effects of one request, whose idempotency key may be "".
func (t *Tally) Add(key string, effects []Effect) {
	for _, effect := range effects {
		counted := t.keys[key]
		if effect == Happened && counted.Least == 0 {
			t.Least++
			counted.Least = 1
		}
		if effect != DidNot && counted.Most == 0 {
			t.Most++
			counted.Most = 1
		}
		if key == "" {
			continue
		}
		if t.keys == nil {
			t.keys = map[string]Bounds{}
		}
		t.keys[key] = counted
	}
}

// Plus returns what the count would be with the effects of other added.
func (t *Tally) Plus(other *Tally) Bounds {
	sum := Bounds{t.Least + other.Least, t.Most + other.Most}
	for key, theirs := range other.keys {
		sum.Least -= min(theirs.Least, t.keys[key].Least)
		sum.Most -= min(theirs.Most, t.keys[key].Most)
	}
	return sum
}

// Effects counts the calls that took effect.
func Effects(calls []Entry) Bounds {
	var tally Tally
	for _, e := range calls {
		tally.Add(e.IdempotencyKey(), e.Effects())
	}
	return tally.Bounds
}

// IdempotencyKey is what lets an upstream know a repeat of this request, or "".
func (e Entry) IdempotencyKey() string {
	if e.Masked {
		return e.KeySum
	}
	_, query, _ := strings.Cut(e.Target, "?")
	parameters, _ := url.ParseQuery(query) // the pairs that do parse still count
	var keys []string
	for _, fields := range []map[string][]string{e.Header, parameters} {
		for name, values := range fields {
			if isKey(strings.ToLower(name), values[0]) {
				keys = append(keys, name+"="+strings.Join(values, ","))
			}
		}
	}
	if e.BodyKey != 0 {
		keys = append(keys, fmt.Sprint(e.BodyKey))
	}
	if keys == nil {
		return ""
	}
	slices.Sort(keys)
	return e.Call() + " " + strings.Join(keys, " ")
}

// keyName leaves out names that are only about a key, such as Idempotency-Key-TTL.
var keyName = regexp.MustCompile(`(?i)((idempoten(t|cy|ce)|dedup(e|lication)?)[-_.]?(request[-_]?)?(key|token|id|uuid|nonce|ref|reference)?|repeatability-request-id|client[-_]?token)$`)

// NamesKey reports whether a header, a parameter or a field of this name holds an idempotency key.
func NamesKey(name string) bool { return keyName.MatchString(name) }

// keyWords spares most names the pattern.
var keyWords = []string{"idempoten", "dedup", "repeatability", "token"}

func isKey(name, value string) bool {
	switch name {
	case "if-match":
		return value != "*" && CanBeKey(value)
	case "if-none-match":
		return value == "*"
	}
	return CanBeKey(value) && slices.ContainsFunc(keyWords, func(word string) bool { return strings.Contains(name, word) }) && NamesKey(name)
}

// CanBeKey tells an idempotency key from a flag, or from what programs send for a value that they lack.
func CanBeKey(value string) bool {
	return !slices.Contains([]string{"", "null", "none", "nil", "undefined", "true", "false"}, strings.ToLower(strings.Trim(value, "\"' \t\r\n{}[]")))
}
