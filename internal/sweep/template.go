package sweep

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/scan"
)

var (
	token  = regexp.MustCompile(`[\pL\pN_+/-]+(\.\d+)?|\s+|.`)
	number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// blank is what programs print in place of a value that they do not have.
	blank = regexp.MustCompile(`(?i)^(0|0\.0+|-1|none|null|nil|undefined|nan|unknown|n/a)$`)
	// tally counts tries, which says how a result was reached and not what it is.
	tally = regexp.MustCompile(`(?i)\b(attempts?|retries|tries|try)(\W{1,3})\d+|\d+ (attempt|tr|retr)(s|y|ies)?\b`)
	// pace is a speed, which says how a result was reached too.
	pace = regexp.MustCompile(`\d[\d.,]* ?\pL+/(s|sec)\b`)
	// clock is a time or a date that moves too slowly for a few healthy runs to show it.
	clock = regexp.MustCompile(`\b\d\d?[:h]\d\d( ?[APap][Mm])?\b|\b\d\d?[./]\d\d?[./]\d{4}\b`)
	// absent is a blank where probe.Blur would take any word for an id.
	absent = regexp.MustCompile(`(?i)\b(none|null|nil|undefined|unknown)\b|(id\W{1,3})0(\s|$)`)
	// checksum is how sha256sum and its kin print one, which probe.Blur would take for an id.
	checksum   = regexp.MustCompile(`(^|\) ?= )[0-9a-f]{32}([0-9a-f]{8})*( [ *]|$)`)
	amount     = regexp.MustCompile(`\d+(\.\d+)?`)
	plural     = regexp.MustCompile(`(0 \pL+?)s\b`)
	wordOrSign = regexp.MustCompile(`[\pL\pN]+|[^\s,]`)
)

// spelt writes a checksum with no digit or other sign of an id.
func spelt(sum string) string {
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune("0123456789abcdef", r); i >= 0 {
			return 'G' + rune(i)
		}
		return r
	}, sum)
}

func blur(line string) string {
	if scan.MayMatch(checksum, line) {
		line = checksum.ReplaceAllStringFunc(line, spelt)
	}
	line = probe.Blur(scan.ReplaceAll(pace, scan.ReplaceAll(absent, line, "$2<blank>$3"), "<pace>"))
	return strings.Join(strings.Fields(scan.ReplaceAll(clock, scan.ReplaceAll(tally, line, "<tries>"), "<time>")), " ")
}

// bag is the words of a line in no order, as a set or a map prints them.
func bag(blurred string) string {
	return strings.Join(slices.Sorted(slices.Values(wordOrSign.FindAllString(blurred, -1))), " ")
}

// template is a line of healthy output, with the words that change by themselves.
type template struct {
	line    string
	blurred string
	words   string // the bag of blurred
	outline string
	tokens  []string
	varies  []bool // by token; nil if none does
	drifts  []bool // by number in blurred
	// loose is set when the healthy runs' lines agree only at their two ends.
	loose          bool
	prefix, suffix string
}

func newTemplate(samples []string, blur func(string) string) *template {
	t := &template{line: samples[0], blurred: blur(samples[0]), tokens: token.FindAllString(samples[0], -1)}
	t.prefix, t.suffix, t.words, t.outline = t.blurred, t.blurred, bag(t.blurred), outline(t.blurred)
	own := amounts(t.blurred)
	t.drifts = make([]bool, len(own))
	for _, sample := range samples[1:] {
		if sample == t.line {
			continue
		}
		tokens, blurred := token.FindAllString(sample, -1), blur(sample)
		if theirs := amounts(blurred); len(theirs) == len(own) {
			for i := range own {
				t.drifts[i] = t.drifts[i] || theirs[i] != own[i]
			}
		}
		for !strings.HasPrefix(blurred, t.prefix) {
			t.prefix = t.prefix[:len(t.prefix)-1]
		}
		for !strings.HasSuffix(blurred, t.suffix) {
			t.suffix = t.suffix[1:]
		}
		if len(tokens) != len(t.tokens) {
			t.loose = t.loose || blurred != t.blurred
			continue
		}
		if t.varies == nil {
			t.varies = make([]bool, len(tokens))
		}
		for i := range tokens {
			t.varies[i] = t.varies[i] || tokens[i] != t.tokens[i]
		}
	}
	return t
}

// fits reports whether line could be this one, given that it does not simply blur to the same.
func (t *template) fits(line, blurred string) bool {
	if t.loose {
		// The ends may stop inside a number or a word that changes.
		prefix, suffix := strings.TrimRight(t.prefix, "0123456789"), strings.TrimLeft(t.suffix, "0123456789")
		middle, hasPrefix := strings.CutPrefix(blurred, prefix)
		middle, hasSuffix := strings.CutSuffix(middle, suffix)
		return hasPrefix && hasSuffix && middle != "" && !blank.MatchString(middle) && len(blurred) > len(t.blurred)/3
	}
	tokens := token.FindAllString(line, -1)
	if t.varies == nil || len(tokens) != len(t.tokens) {
		return false
	}
	for i, own := range t.tokens {
		if t.varies[i] && standsFor(tokens[i], own) {
			tokens[i] = own
		}
	}
	return blur(strings.Join(tokens, "")) == t.blurred
}

// standsFor reports whether a word could be another value of own, which changes by itself.
func standsFor(word, own string) bool {
	const shortestID = 4 // digits; an id may be all digits by chance
	gains := func(kind *regexp.Regexp) bool { return kind.MatchString(word) && !kind.MatchString(own) }
	return !gains(blank) && !gains(alarm.Words) && (number.MatchString(word) || !number.MatchString(own) || len(own) >= shortestID)
}

// renumbered makes a test of whether a template is one of lines but for its numbers, each of which is allowed.
func renumbered(lines []string, allowed func(was, now float64) bool) func(*template) bool {
	const mostAlike = 50 // keeps a long table from taking quadratic time
	if len(lines) == 0 {
		return func(*template) bool { return false }
	}
	alike := map[string][][]float64{}
	for _, line := range lines {
		if blurred := blur(line); len(alike[outline(blurred)]) < mostAlike {
			alike[outline(blurred)] = append(alike[outline(blurred)], amounts(blurred))
		}
	}
	return func(t *template) bool {
		return slices.ContainsFunc(alike[t.outline], func(other []float64) bool {
			own := amounts(t.blurred)
			for i, now := range other {
				if now != own[i] && (!t.drifts[i] || now == 0) && !allowed(own[i], now) {
					return false
				}
			}
			return true
		})
	}
}

func amounts(text string) (values []float64) {
	for _, digits := range amount.FindAllString(text, -1) {
		value, _ := strconv.ParseFloat(digits, 64) // too large a number reads as infinity
		values = append(values, value)
	}
	return values
}

// outline is a line without its numbers, or the plurals that follow from them.
func outline(blurred string) string {
	return scan.ReplaceAll(plural, scan.ReplaceAll(amount, blurred, "0"), "$1")
}
