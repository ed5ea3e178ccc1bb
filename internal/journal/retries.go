package journal

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// perAttempt is a parameter that numbers an attempt, or defeats a cache.
var perAttempt = regexp.MustCompile(`(?i)[?&](_|_?(retry|retries|attempts?|try)[-_]?(count|number|no)?|nonce|rand(om)?|cb|cache[-_]?bust(er)?|nocache|(x-)?request[-_]?id)=[^&]*|` +
	`[?&](_?ts?|time|timestamp|now)=\d{10}[^&]*`)

// Request is the same for every attempt at one request, and differs for another.
func (e Entry) Request() string {
	if strings.HasPrefix(e.Target, "/") && strings.Contains(e.Target, "?") {
		e.Target = strings.Replace(perAttempt.ReplaceAllString(e.Target, ""), "?", "&", 1)
	}
	// Where a body only asks a question, another body is another request. That of a write may change with each attempt.
	if slices.Contains([]string{"GET", "PROPFIND", "REPORT", "QUERY", "SEARCH"}, e.Method) && e.BodySum != 0 {
		e.TargetSum += fmt.Sprint(" ", e.BodySum)
	}
	return e.Link + " " + e.Method + " " + e.Target + e.TargetSum
}

// ByTarget groups the attempts at each request, in the order in which each was first made.
func ByTarget(calls []Entry) (groups [][]Entry) {
	index := map[string]int{}
	for _, e := range calls {
		key := e.Request()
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
		if extra := min(len(pauses), len(attempts)-usual) + 1; extra >= stormAttempts && !grow(pauses) {
			if typical := median(pauses); typical < stormPause || extra >= floodAttempts && typical < floodPause {
				return fmt.Sprintf("it made %d attempts about %s apart, with no backoff", len(attempts), typical.Round(100*time.Microsecond))
			}
		}
	}
	return ""
}

func grow(pauses []time.Duration) bool {
	early, late := median(pauses[:len(pauses)/2]), median(pauses[len(pauses)/2:])
	return late >= 2*early && late >= stormPause/2
}

func median(durations []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(durations))[(len(durations)-1)/2]
}

// BacksOff reports whether the pauses between attempts at one request grow.
func BacksOff(attempts []Entry) bool {
	var pauses []time.Duration
	for i := 1; i < len(attempts); i++ {
		pauses = append(pauses, attempts[i].Start.Sub(attempts[i-1].Start))
	}
	return len(pauses) > 1 && grow(pauses)
}
