// Package scan rules out the texts that a regular expression cannot match.
// The standard library takes up to microseconds for each byte, and a DFA takes nanoseconds, though it cannot say where a match is.
package scan

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	dfa "github.com/google/codesearch/regexp"
)

// machine is a DFA, which adds to its states as it reads.
type machine struct {
	sync.Mutex
	*dfa.Regexp
}

var machines sync.Map // by *regexp.Regexp

// MayMatch is false only if pattern matches nowhere in text. The pattern is kept for good, so it must be a global one.
// In a text of several lines it must not ask for a line break, other than as one of a class such as \s.
func MayMatch(pattern *regexp.Regexp, text string) bool {
	if !utf8.ValidString(text) {
		return true // the DFA reads such bytes in another way
	}
	kept, known := machines.Load(pattern)
	if !known {
		compiled, _ := dfa.Compile(pattern.String()) // it has the same parser
		kept, _ = machines.LoadOrStore(pattern, &machine{Regexp: compiled})
	}
	m := kept.(*machine)
	m.Lock()
	defer m.Unlock()
	return m.MatchString(strings.ReplaceAll(text, "\n", "\f"), true, true) >= 0 // it would start afresh at each line
}

// Match is pattern.MatchString.
func Match(pattern *regexp.Regexp, text string) bool {
	return MayMatch(pattern, text) && pattern.MatchString(text)
}

// ReplaceAll is pattern.ReplaceAllString.
func ReplaceAll(pattern *regexp.Regexp, text, with string) string {
	if !MayMatch(pattern, text) {
		return text
	}
	return pattern.ReplaceAllString(text, with)
}
