package sweep

import (
	"maps"
	"slices"
)

// model is what one stream holds when the probe is healthy. The order of lines is free.
type model struct {
	required []*template
	// When the number of lines changes by itself, more lines of a known outline are no news.
	grows    bool
	outlines map[string]bool

	runs  [][]string
	blurs map[string]string // of their lines: blurring is slow, and is done once a line
}

// learn compares the same stream from several healthy runs. earlier, unless it is nil, has seen some of their lines.
func learn(runs [][]string, earlier *model) *model {
	m := &model{outlines: map[string]bool{}, runs: runs, blurs: map[string]string{}}
	if earlier != nil {
		m.outlines, m.blurs = maps.Clone(earlier.outlines), maps.Clone(earlier.blurs)
	}
	left := make([][]string, len(runs))
	for i, lines := range runs {
		left[i] = slices.Clone(lines)
		m.grows = m.grows || len(lines) != len(runs[0])
		for _, line := range lines {
			if _, seen := m.blurs[line]; !seen {
				m.blurs[line] = blur(line)
				m.outlines[outline(m.blurs[line])] = true
			}
		}
	}
	// Lines are paired across runs by ever weaker likeness, and at last by their order.
	blurOf := func(line string) string { return m.blurs[line] }
	likenesses := []func(string) string{
		func(line string) string { return line }, blurOf,
		func(line string) string { return bag(blurOf(line)) }, func(line string) string { return outline(blurOf(line)) },
	}
	if !m.grows {
		likenesses = append(likenesses, func(string) string { return "" })
	}
	for _, likeness := range likenesses {
		left = m.pair(left, likeness, blurOf)
	}
	return m
}

// with also learns from one more healthy run.
func (m *model) with(lines []string) *model {
	if len(m.compare(lines).missing) == 0 {
		return m
	}
	return learn(append(slices.Clip(m.runs), lines), m)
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

// setAside takes out the lines that are word for word as they were learnt, which is most of a large output.
func (m *model) setAside(all []string) (lines []string, templates []*template) {
	left := make(map[string]int, len(all))
	for _, line := range all {
		left[line]++
	}
	var same []string
	for _, t := range m.required {
		if left[t.line] > 0 {
			left[t.line]--
			same = append(same, t.line)
		} else {
			templates = append(templates, t)
		}
	}
	return without(all, same), templates
}

func (m *model) compare(all []string) (d difference) {
	lines, templates := m.setAside(all)
	blurred, unused := make([]string, len(lines)), map[string][]int{}
	for i, line := range lines {
		blurred[i] = blur(line)
		key := bag(blurred[i])
		unused[key] = append(unused[key], i)
	}
	var unmatched []*template
	for _, t := range templates {
		if key := t.words; len(unused[key]) > 0 {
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
