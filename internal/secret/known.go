package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// shortest keeps values such as "1" and "true" from being masked everywhere.
	shortest = 5
	// shortestNoticed is higher, since a value that was only seen in traffic is less surely a secret.
	shortestNoticed = 8
	// mostNoticed bounds what a run with a new token in each request makes us keep, in bytes.
	mostNoticed = 16 << 20
)

// commonWords are masked only where their place shows them to be a password. Masking them everywhere would give that away, and garble names.
var commonWords = strings.Fields("false password postgres redis mysql mariadb mongo rabbitmq")

// Set is the secrets known by value. Its zero value is ready to use.
type Set struct {
	mu      sync.RWMutex
	byStart map[string][]string // by their first bytes
	size    int
}

// known is the whole process's, so that no output can be made with only some of its secrets in view.
var known Set

// Learn notes the credentials in a variable, a header or a saved value that the user gave.
func Learn(name, value string) { known.Learn(name, value) }

// LearnArguments notes the credentials on a command line.
func LearnArguments(args []string) {
	for i, spans := range findInArguments(args) {
		Learn("", args[i])
		for _, s := range spans {
			if !strings.Contains(args[i], "://") { // a URL's were learnt just now, unless they are common words in it
				known.Add(args[i][s.from:s.to])
			}
		}
	}
}

// ReplaceInArguments is Replace for a command line, where one argument may show the next to be a credential.
func ReplaceInArguments(args []string, with func(credential string) string) []string {
	replaced := make([]string, len(args))
	for i, spans := range findInArguments(args) {
		replaced[i] = replace(args[i], append(spans, known.find(args[i])...), with)
	}
	return replaced
}

// findInArguments returns the spans in each argument.
func findInArguments(args []string) [][]span {
	var line strings.Builder
	found, starts := make([][]span, len(args)), make([]int, len(args))
	for i, arg := range args {
		quote := ""
		if strings.ContainsAny(arg, "'") {
			quote = `"`
		} else if strings.ContainsAny(arg, " \"") {
			quote = `'`
		}
		found[i], starts[i] = findForms(arg), line.Len()+len(quote)
		line.WriteString(quote + arg + quote + " ")
	}
	for _, s := range findForms(line.String()) {
		for i, start := range starts {
			if s.from >= start && s.from < start+len(args[i]) {
				found[i] = append(found[i], span{s.from - start, min(s.to-start, len(args[i]))})
			}
		}
	}
	return found
}

// Notice notes the credentials in a header or a text that a program sent or printed, so
// that they are also masked where it repeats them with nothing to tell them by.
func Notice(name, value string) {
	for _, credential := range credentialsIn(name, value) {
		madeByMachine := strings.ContainsAny(credential, "0123456789") && !strings.Contains(credential, " ")
		if len(credential) >= shortestNoticed && (madeByMachine || surelyNamed(name)) && !known.isFull() {
			known.Add(credential)
		}
	}
}

// Hide masks every credential in text: those that are known, and those that their form gives away.
func Hide(text string) string { return known.Hide(text) }

// Replace is Hide with the caller's choice of what takes each credential's place.
func Replace(text string, with func(credential string) string) string {
	return replace(text, append(findForms(text), known.find(text)...), with)
}

// ReplaceKnown is Replace for a file, in which what only looks like a credential is most often code, or chance.
func ReplaceKnown(text string, with func(credential string) string) string {
	return replace(text, known.find(text), with)
}

// HideForms masks only what its form gives away. It is for an address that must
// stay usable where a password is also a word in it.
func HideForms(text string) string { return replace(text, findForms(text), mask) }

func mask(string) string { return Mask }

func replace(text string, spans []span, with func(credential string) string) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for i := 0; i < len(spans); {
		whole := spans[i]
		for i++; i < len(spans) && spans[i].from <= whole.to; i++ {
			whole.to = max(whole.to, spans[i].to)
		}
		out.WriteString(text[done:whole.from] + with(text[whole.from:whole.to]))
		done = whole.to
	}
	return out.String() + text[done:]
}

func credentialsIn(name, value string) (found []string) {
	if Named(name) || authScheme.MatchString(value) && strings.Count(value, " ") == 1 && name != "" {
		found = append(found, authScheme.ReplaceAllString(value, ""))
	}
	if strings.EqualFold(name, "Cookie") {
		value = "?" + strings.ReplaceAll(value, "; ", "&") // so that each cookie reads as a parameter
	}
	for _, s := range findForms(value) {
		// postgres://app:app@db/app: masking the word everywhere would hide more than it protects.
		if credential := value[s.from:s.to]; !strings.Contains(value, "//"+credential+":"+credential) && !strings.HasPrefix(value, credential+"://") {
			found = append(found, credential)
		}
	}
	for _, credential := range found {
		if plain, err := url.PathUnescape(credential); err == nil && plain != credential {
			found = append(found, plain)
		}
		if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.Contains(value, "Basic "+credential) {
			_, password, _ := strings.Cut(string(pair), ":")
			found = append(found, password)
		}
	}
	return found
}

// Learn notes the credentials in a variable's or a header's value.
func (s *Set) Learn(name, value string) {
	for _, credential := range credentialsIn(name, value) {
		s.Add(credential)
	}
}

// Add notes one secret, in the spellings that programs print.
func (s *Set) Add(value string) {
	value = strings.TrimSpace(value)
	if len(value) < shortest || slices.Contains(commonWords, value) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.byStart[value[:shortest]], value) {
		return
	}
	if s.byStart == nil {
		s.byStart = map[string][]string{}
	}
	for _, spelling := range spellings(value) {
		if start := spelling[:min(len(spelling), shortest)]; len(start) == shortest && !slices.Contains(s.byStart[start], spelling) {
			s.byStart[start] = append(s.byStart[start], spelling)
			s.size += len(spelling)
		}
	}
}

func spellings(value string) []string {
	inJSON, _ := json.Marshal(value) // a string always encodes
	inGo := strconv.Quote(value)
	all := append(strings.Split(value, "\n"),
		value, url.QueryEscape(value), url.PathEscape(value), string(inJSON[1:len(inJSON)-1]),
		// Reports quote what was wanted, and print patterns, commands and URLs.
		inGo[1:len(inGo)-1], regexp.QuoteMeta(value), strings.ReplaceAll(value, "'", `'\''`), strings.ReplaceAll(value, " ", "%20"))
	// Base64 takes three bytes at a time, so inside a longer text the value has three spellings.
	for skip := range 3 {
		if whole := (len(value) - skip) / 3 * 3; whole >= 6 {
			all = append(all, base64.StdEncoding.EncodeToString([]byte(value[skip:skip+whole])))
		}
	}
	return all
}

func (s *Set) isFull() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.size > mostNoticed
}

func (s *Set) find(text string) (found []span) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := 0; len(s.byStart) > 0 && at+shortest <= len(text); at++ {
		for _, value := range s.byStart[text[at:at+shortest]] {
			if strings.HasPrefix(text[at:], value) {
				found = append(found, span{at, at + len(value)})
			}
		}
	}
	return found
}

// Hide masks the set's secrets in text, and those that their form gives away.
func (s *Set) Hide(text string) string {
	return replace(text, append(findForms(text), s.find(text)...), mask)
}
