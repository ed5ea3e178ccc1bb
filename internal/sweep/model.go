package sweep

import (
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/replay"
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
		} else if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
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
	token     = regexp.MustCompile(`[\pL\pN_+/=-]+(\.\d+)?|\s+|.`)
	number    = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	anyDigits = regexp.MustCompile(`\d+`)
	// blank is what programs print in place of a value that they do not have.
	blank = regexp.MustCompile(`(?i)^(0|0\.0+|-1|none|null|nil|undefined|nan|unknown|n/a)$`)
	// tally counts tries, which says how a result was reached and not what it is.
	tally = regexp.MustCompile(`(?i)(attempts?|retries|tries)(\W{1,3})\d+|\d+ (attempt|tr|retr)(s|y|ies)?\b`)
)

func blur(line string) string {
	return strings.Join(strings.Fields(tally.ReplaceAllString(replay.Blur(line), "<tries>")), " ")
}

// template is a line of healthy output, with the words that change by themselves.
type template struct {
	line    string
	blurred string
	tokens  []string
	varies  []bool // by token; nil if none does
	// loose is set when the healthy runs' lines agree only at their two ends.
	loose          bool
	prefix, suffix string
}

func newTemplate(samples []string) *template {
	t := &template{line: samples[0], blurred: blur(samples[0]), tokens: token.FindAllString(samples[0], -1)}
	t.prefix, t.suffix = t.blurred, t.blurred
	for _, sample := range samples[1:] {
		if sample == t.line {
			continue
		}
		tokens, blurred := token.FindAllString(sample, -1), blur(sample)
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
		if t.varies[i] && (!blank.MatchString(tokens[i]) || blank.MatchString(own)) && (number.MatchString(tokens[i]) || !number.MatchString(own) || len(own) > 3) {
			tokens[i] = own
		}
	}
	return blur(strings.Join(tokens, "")) == t.blurred
}

// model is what one stream holds when the probe is healthy. The order of lines is free.
type model struct {
	required []*template
	// When the number of lines changes by itself, more lines of a known outline are no news.
	grows    bool
	outlines map[string]bool
}

func outline(blurred string) string { return anyDigits.ReplaceAllString(blurred, "0") }

// learn compares the same stream from several healthy runs.
func learn(texts []string) *model {
	m := &model{outlines: map[string]bool{}}
	runs := make([][]string, len(texts))
	for i, text := range texts {
		runs[i] = linesOf(text)
		m.grows = m.grows || len(runs[i]) != len(runs[0])
		for _, line := range runs[i] {
			m.outlines[outline(blur(line))] = true
		}
	}
	// Lines are paired across runs by ever weaker likeness, and at last by their order.
	likenesses := []func(string) string{func(line string) string { return line }, blur, func(line string) string { return outline(blur(line)) }}
	if !m.grows {
		likenesses = append(likenesses, func(string) string { return "" })
	}
	for _, likeness := range likenesses {
		runs = m.pair(runs, likeness)
	}
	return m
}

// pair makes a template of each line that is alike in all runs, and returns the lines that are left.
func (m *model) pair(runs [][]string, likeness func(string) string) (left [][]string) {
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
		m.required = append(m.required, newTemplate(samples))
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
		unused[blurred[i]] = append(unused[blurred[i]], i)
	}
	var unmatched []*template
	for _, t := range m.required {
		if same := unused[t.blurred]; len(same) > 0 {
			lines[same[0]], unused[t.blurred] = "", same[1:]
		} else {
			unmatched = append(unmatched, t)
		}
	}
	for _, t := range unmatched {
		found := false
		for i := 0; i < len(lines) && !found && (t.loose || t.varies != nil); i++ {
			if found = lines[i] != "" && t.fits(lines[i], blurred[i]); found {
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
