package sweep

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
)

// linesOf splits an output into the units that are compared: its lines, or for
// JSON its values, each with the names that lead to it.
func linesOf(text string) (lines []string) {
	if doc, err := conf.ParseJSON([]byte(text)); err == nil && doc.Kind > conf.Scalar {
		return flatten(nil, "", doc)
	}
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if doc, err := conf.ParseJSON([]byte(line)); err == nil && doc.Kind > conf.Scalar {
			lines = flatten(lines, "", doc)
		} else if trimmed := strings.TrimSpace(line); trimmed != "" {
			lines = append(lines, trimmed)
		}
	}
	return lines
}

func flatten(lines []string, path string, n *conf.Node) []string {
	if len(n.Items)+len(n.Pairs) == 0 {
		return append(lines, strings.TrimPrefix(path+": ", ": ")+n.JSON())
	}
	for _, item := range n.Items {
		lines = flatten(lines, path, item)
	}
	for _, p := range n.Pairs {
		lines = flatten(lines, strings.TrimPrefix(path+"."+p.Key.Text, "."), p.Value)
	}
	return lines
}

var (
	token  = regexp.MustCompile(`[\pL\pN_+/-]+(\.\d+)?|\s+|.`)
	number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// blank is what programs print in place of a value that they do not have.
	blank = regexp.MustCompile(`(?i)^(0|0\.0+|-1|none|null|nil|undefined|nan|unknown|n/a)$`)
	// tally counts tries, which says how a result was reached and not what it is.
	tally = regexp.MustCompile(`(?i)\b(attempts?|retries|tries|try)(\W{1,3})\d+|\d+ (attempt|tr|retr)(s|y|ies)?\b`)
	// clock is a time or a date that moves too slowly for a few healthy runs to show it.
	clock = regexp.MustCompile(`\b\d\d?[:h]\d\d( ?[APap][Mm])?\b|\b\d\d?[./]\d\d?[./]\d{4}\b`)
	// absent is a blank where probe.Blur would take any word for an id.
	absent     = regexp.MustCompile(`(?i)\b(none|null|nil|undefined|unknown)\b|(id\W{1,3})0(\s|$)`)
	amount     = regexp.MustCompile(`\d+(\.\d+)?`)
	plural     = regexp.MustCompile(`(0 \pL+?)s\b`)
	wordOrSign = regexp.MustCompile(`[\pL\pN]+|[^\s,]`)
)

func blur(line string) string {
	line = probe.Blur(absent.ReplaceAllString(line, "$2<blank>$3"))
	return strings.Join(strings.Fields(clock.ReplaceAllString(tally.ReplaceAllString(line, "<tries>"), "<time>")), " ")
}

// bag is the words of a line in no order, as a set or a map prints them.
func bag(blurred string) string {
	return strings.Join(slices.Sorted(slices.Values(wordOrSign.FindAllString(blurred, -1))), " ")
}

// template is a line of healthy output, with the words that change by themselves.
type template struct {
	line    string
	blurred string
	tokens  []string
	varies  []bool // by token; nil if none does
	drifts  []bool // by number in blurred
	// loose is set when the healthy runs' lines agree only at their two ends.
	loose          bool
	prefix, suffix string
}

func newTemplate(samples []string, blur func(string) string) *template {
	t := &template{line: samples[0], blurred: blur(samples[0]), tokens: token.FindAllString(samples[0], -1)}
	t.prefix, t.suffix = t.blurred, t.blurred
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
	return !gains(blank) && !gains(alarm) && (number.MatchString(word) || !number.MatchString(own) || len(own) >= shortestID)
}

// renumbered makes a test of whether a template is one of lines but for its numbers, each of which is allowed.
func renumbered(lines []string, allowed func(was, now float64) bool) func(*template) bool {
	const mostAlike = 50 // keeps a long table from taking quadratic time
	alike := map[string][][]float64{}
	for _, line := range lines {
		if blurred := blur(line); len(alike[outline(blurred)]) < mostAlike {
			alike[outline(blurred)] = append(alike[outline(blurred)], amounts(blurred))
		}
	}
	return func(t *template) bool {
		own := amounts(t.blurred)
		return slices.ContainsFunc(alike[outline(t.blurred)], func(other []float64) bool {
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

// model is what one stream holds when the probe is healthy. The order of lines is free.
type model struct {
	required []*template
	// When the number of lines changes by itself, more lines of a known outline are no news.
	grows    bool
	outlines map[string]bool
}

// outline is a line without its numbers, or the plurals that follow from them.
func outline(blurred string) string {
	return plural.ReplaceAllString(amount.ReplaceAllString(blurred, "0"), "$1")
}

// learn compares the same stream from several healthy runs.
func learn(texts []string) *model {
	m := &model{outlines: map[string]bool{}}
	runs, blurs := make([][]string, len(texts)), map[string]string{} // blurring is slow, and is done once a line
	blurOf := func(line string) string { return blurs[line] }
	for i, text := range texts {
		runs[i] = linesOf(text)
		m.grows = m.grows || len(runs[i]) != len(runs[0])
		for _, line := range runs[i] {
			if _, seen := blurs[line]; !seen {
				blurs[line] = blur(line)
				m.outlines[outline(blurs[line])] = true
			}
		}
	}
	// Lines are paired across runs by ever weaker likeness, and at last by their order.
	likenesses := []func(string) string{
		func(line string) string { return line }, blurOf,
		func(line string) string { return bag(blurs[line]) }, func(line string) string { return outline(blurs[line]) },
	}
	if !m.grows {
		likenesses = append(likenesses, func(string) string { return "" })
	}
	for _, likeness := range likenesses {
		runs = m.pair(runs, likeness, blurOf)
	}
	return m
}

// pair makes a template of each line that is alike in all runs, and returns the lines that are left.
func (m *model) pair(runs [][]string, likeness, blur func(string) string) (left [][]string) {
	waiting := make([]map[string][]int, len(runs))
	for n, lines := range runs {
		waiting[n] = map[string][]int{}
		for i, line := range lines {
			key := likeness(line)
			waiting[n][key] = append(waiting[n][key], i)
		}
	}
	for _, line := range slices.Clone(runs[0]) {
		key := likeness(line)
		if slices.ContainsFunc(waiting, func(w map[string][]int) bool { return len(w[key]) == 0 }) {
			continue
		}
		samples := make([]string, len(runs))
		for n := range runs {
			i := waiting[n][key][0]
			samples[n], runs[n][i], waiting[n][key] = runs[n][i], "", waiting[n][key][1:]
		}
		m.required = append(m.required, newTemplate(samples, blur))
	}
	for _, lines := range runs {
		left = append(left, slices.DeleteFunc(lines, func(line string) bool { return line == "" }))
	}
	return left
}

// difference is how an output departs from a model.
type difference struct {
	missing []*template
	extra   []string
}

func (m *model) compare(text string) (d difference) {
	lines := linesOf(text)
	blurred, unused := make([]string, len(lines)), map[string][]int{}
	for i, line := range lines {
		blurred[i] = blur(line)
		key := bag(blurred[i])
		unused[key] = append(unused[key], i)
	}
	var unmatched []*template
	for _, t := range m.required {
		if key := bag(t.blurred); len(unused[key]) > 0 {
			lines[unused[key][0]], unused[key] = "", unused[key][1:]
		} else {
			unmatched = append(unmatched, t)
		}
	}
	for _, t := range unmatched {
		found := false
		for i := 0; i < len(lines) && !found && (t.loose || t.varies != nil); i++ {
			found = lines[i] != "" && t.fits(lines[i], blurred[i])
			if found {
				lines[i] = ""
			}
		}
		if !found {
			d.missing = append(d.missing, t)
		}
	}
	for i, line := range lines {
		if line != "" && (!m.grows || !m.familiar(blurred[i]) && !m.fitsAny(line, blurred[i])) {
			d.extra = append(d.extra, line)
		}
	}
	return d
}

// familiar reports a line that differs from a healthy one in its numbers at most.
func (m *model) familiar(blurred string) bool { return m.outlines[outline(blurred)] }

func (m *model) fitsAny(line, blurred string) bool {
	return slices.ContainsFunc(m.required, func(t *template) bool { return t.varies != nil && t.fits(line, blurred) })
}
