// Package secret keeps credentials out of the journal, logs and reports.
package secret

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask stands in for a credential.
const Mask = "***"

var (
	secretWord = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|authoriz|cookie|signature|api_?key|jwt|sessid|` +
		`(^|[^a-z])(key|auth|pass|pwd|sig|session|sessionid|sid|otp|code|dsn|salt)($|[^a-z])|[a-z](?-i:Key)$`)
	plainWord   = regexp.MustCompile(`(?i)^(old)?pwd$|_sock$|^xdg_|idempoten|websocket|^access-control-|(status|error|exit|country|zip|postal|language)[_-]?code|[_-](file|path|dir|url|ttl|timeout|mode|enabled|header|name)$`)
	urlPassword = regexp.MustCompile(`(://[^/\s:@"']*:)([^/\s"']+)@`)
	urlToken    = regexp.MustCompile(`(https?://)([^/\s:@"']{16,})@`)
	parameter   = regexp.MustCompile(`([?&;#])([^=&#?;\s"']+)=([^&#\s"']*)`)
	authScheme  = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
)

// Named reports whether a header, parameter or variable of this name holds a credential.
func Named(name string) bool { return secretWord.MatchString(name) && !plainWord.MatchString(name) }

// InURLs masks the passwords and credential parameters of each URL in text.
func InURLs(text string) string {
	if strings.Contains(text, "@") {
		text = urlPassword.ReplaceAllString(text, "${1}"+Mask+"@")
		text = urlToken.ReplaceAllString(text, "${1}"+Mask+"@")
	}
	if !strings.Contains(text, "=") {
		return text
	}
	return parameter.ReplaceAllStringFunc(text, func(pair string) string {
		name, value, _ := strings.Cut(pair, "=")
		if plain, _ := url.QueryUnescape(name[1:]); value != "" && Named(cmp.Or(plain, name[1:])) {
			return name + "=" + Mask
		}
		return pair
	})
}

// Header returns a header's value as it may be shown.
func Header(name, value string) string {
	if Named(name) {
		return Mask
	}
	return InURLs(value)
}

// shortest keeps values such as "1" and "true" from being masked everywhere.
const shortest = 5

// Set is the secrets known by value. Its zero value is ready to use.
type Set struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer
}

// Learn notes the credentials in a variable's or a header's value.
func (s *Set) Learn(name, value string) {
	if Named(name) {
		s.Add(authScheme.ReplaceAllString(value, ""))
	}
	if strings.EqualFold(name, "Cookie") {
		value = ";" + strings.ReplaceAll(value, "; ", "&") // so that each cookie reads as a parameter
	}
	for _, match := range urlToken.FindAllStringSubmatch(value, -1) {
		s.Add(match[2])
	}
	for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
		plain, _ := url.PathUnescape(match[2])
		// postgres://app:app@db/app: masking the word everywhere would hide more than it protects.
		if strings.Count(value, match[2]) == 1 {
			s.Add(match[2])
			s.Add(plain)
		}
	}
	for _, match := range parameter.FindAllStringSubmatch(value, -1) {
		if Named(match[2]) {
			s.Add(match[3])
		}
	}
}

// Add notes one secret, in the spellings that programs print.
func (s *Set) Add(value string) {
	if value = strings.TrimSpace(value); len(value) < shortest || value == "false" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[value] {
		return
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	inGo := strconv.Quote(value)
	spellings := []string{
		value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1 : len(quoted)-1]),
		// Reports quote what was wanted, and print patterns, commands and URLs.
		inGo[1 : len(inGo)-1], regexp.QuoteMeta(value), strings.ReplaceAll(value, "'", `'\''`), strings.ReplaceAll(value, " ", "%20"),
	}
	for _, spelling := range append(spellings, strings.Split(value, "\n")...) {
		if len(spelling) >= shortest {
			s.values[spelling] = true
		}
	}
	s.replacer = nil
}

// Hide masks the known secrets in text, and credentials in its URLs.
func (s *Set) Hide(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		var pairs []string
		longestFirst := func(a, b string) int { return len(b) - len(a) }
		for _, value := range slices.SortedFunc(maps.Keys(s.values), longestFirst) {
			pairs = append(pairs, value, Mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return InURLs(replacer.Replace(text))
}
