package journal

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// TookEffect reports whether the upstream accepted the request, whatever the client was told.
func (e Entry) TookEffect() bool {
	if e.UpstreamCode != "" {
		return e.Forwarded > 0 && e.UpstreamCode == OK && !e.Uncommitted
	}
	return e.Forwarded > 0 && e.Upstream != 0 && e.Upstream < http.StatusBadRequest
}

var keyName = regexp.MustCompile(`(?i)idempoten|dedup|repeatability-request-id|client-?token|^if-(none-)?match$`)

// IdempotencyKey is what lets an upstream know a repeat of this request, or "".
func (e Entry) IdempotencyKey() string {
	var keys []string
	for name, values := range e.Header {
		if keyName.MatchString(name) {
			keys = append(keys, name+"="+strings.Join(values, ","))
		}
	}
	if _, query, _ := strings.Cut(e.Target, "?"); e.BodyKeyed || keyName.MatchString(query) {
		keys = append(keys, fmt.Sprint(e.BodySum))
	}
	if slices.Sort(keys); keys != nil {
		keys = append(keys, e.Target)
	}
	return strings.Join(keys, " ")
}

// Effects counts the calls that took effect. Those that share an idempotency key count as one.
func Effects(calls []Entry) (n int) {
	seen := map[string]bool{}
	for _, e := range calls {
		if key := e.IdempotencyKey(); e.TookEffect() && (key == "" || !seen[key]) {
			seen[key] = true
			n++
		}
	}
	return n
}

// ByTarget groups the attempts at each request, in the order in which each was first made.
func ByTarget(calls []Entry) (groups [][]Entry) {
	index := map[string]int{}
	for _, e := range calls {
		key := e.Link + " " + e.Call()
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], e)
	}
	return groups
}

// A storm is this many attempts, at pauses that are short and do not grow.
const (
	stormAttempts = 5
	stormPause    = 45 * time.Millisecond
	floodAttempts = 20
	floodPause    = 250 * time.Millisecond
	clockSlack    = 50 * time.Millisecond
)

// Storm says how calls retried too eagerly, or returns "". usual is how often one is made when nothing fails.
func Storm(calls []Entry, usual int) string {
	for _, attempts := range ByTarget(calls) {
		if len(attempts) <= usual {
			continue
		}
		var pauses []time.Duration
		for i, previous := range attempts[:len(attempts)-1] {
			pause := attempts[i+1].Start.Sub(previous.Start)
			// A call that began before the answer came cannot have heeded it.
			if wait := time.Duration(previous.RetryAfter) * time.Second; pause < wait-clockSlack && pause >= previous.Duration() {
				return fmt.Sprintf("it retried after %s, though Retry-After said %s", pause.Round(time.Millisecond), wait)
			}
			if previous.Failed() || len(previous.Faults) > 0 {
				pauses = append(pauses, pause)
			}
		}
		if extra := min(len(pauses), len(attempts)-usual) + 1; extra >= stormAttempts && !backsOff(pauses) {
			if typical := median(pauses); typical < stormPause || extra >= floodAttempts && typical < floodPause {
				return fmt.Sprintf("it made %d attempts about %s apart, with no backoff", len(attempts), typical.Round(100*time.Microsecond))
			}
		}
	}
	return ""
}

func backsOff(pauses []time.Duration) bool {
	early, late := median(pauses[:len(pauses)/2]), median(pauses[len(pauses)/2:])
	return late >= 2*early && late >= stormPause/2
}

func median(durations []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(durations))[(len(durations)-1)/2]
}
