package sweep

import (
	"maps"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/scan"
)

var (
	// retrying is a program that says it will try again.
	retrying = regexp.MustCompile(`(?i)retr(y|ie)|\bagain\b|attempt|\btr(y|ies|ying)\b|reconnect|back(ing)?.?off|erneut|versuch|réessa|nouvel essai|tentativ|reintent|повтор|重试|再試行|재시도`)
	// signIn is a path that hands out credentials.
	signIn = regexp.MustCompile(`(?i)token|log-?in|sign-?in|auth|session|refresh`)
)

// spacing is what differs between a JSON text and the lines that are made of it.
var spacing = strings.NewReplacer(`"`, "", " ", "")

// said returns the first of lines with one of words that stands more often in them than in the lines of any healthy run.
func said(words *regexp.Regexp, lines []string, healthy [][]string) string {
	count := func(lines ...string) map[string]int {
		counts, left := map[string]int{}, mostRead
		for i := 0; i < len(lines) && left > 0; i++ {
			line := alarm.WithoutNoise(lines[i][:min(len(lines[i]), left)])
			left -= len(lines[i])
			if !scan.MayMatch(words, line) {
				continue
			}
			for _, word := range words.FindAllString(alarm.WithoutAllClear(line), -1) {
				counts[strings.ToLower(spacing.Replace(word))]++
			}
		}
		return counts
	}
	// Lines that both have count alike on each side, and the patterns are slow, so those are not searched.
	own := lines
	if len(healthy) > 0 {
		own = without(lines, healthy[0])
	}
	fresh := count(own...)
	for i := 0; i < len(healthy) && len(fresh) > 0; i++ {
		now, usual := count(without(lines, healthy[i])...), count(without(healthy[i], lines)...)
		maps.DeleteFunc(fresh, func(word string, _ int) bool { return now[word] <= usual[word] })
	}
	for i := 0; i < len(own) && len(fresh) > 0; i++ {
		for word := range count(own[i]) {
			if fresh[word] > 0 {
				return own[i]
			}
		}
	}
	return ""
}

// mostRead is how much of a text is searched for words.
const mostRead = 1 << 20
