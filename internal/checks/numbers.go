package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
)

// Bounds is the range that a number must be in.
type Bounds struct {
	AtLeast *float64 `key:"at_least" doc:"This or more"`
	AtMost  *float64 `key:"at_most" doc:"This or less"`
}

// Validate implements conf.Validator.
func (b *Bounds) Validate() error {
	switch {
	case b.AtLeast == nil && b.AtMost == nil:
		return errors.New("this checks nothing; add at_least or at_most")
	case b.AtLeast != nil && b.AtMost != nil && *b.AtLeast > *b.AtMost:
		return errors.New("at_least is above at_most, so no number fits")
	}
	return nil
}

func (b Bounds) holds(value float64) bool {
	return (b.AtLeast == nil || value >= *b.AtLeast) && (b.AtMost == nil || value <= *b.AtMost) && !math.IsNaN(value)
}

func (b Bounds) String() string {
	switch {
	case b.AtMost == nil:
		return fmt.Sprint("at least ", *b.AtLeast)
	case b.AtLeast == nil:
		return fmt.Sprint("at most ", *b.AtMost)
	}
	return fmt.Sprint("from ", *b.AtLeast, " to ", *b.AtMost)
}

func (c *Checks) validateNumbers() error {
	for text, bounds := range c.Number {
		if _, err := conf.ParsePath(text); cmp.Or(err, bounds.Validate()) != nil {
			return c.at("number").Wrap(cmp.Or(err, bounds.Validate()))
		}
	}
	for text, bounds := range c.Metric {
		if _, rest, ok := readSeries(text); !ok || rest != "" {
			return c.at("metric").Errorf(`%q is not a metric such as errors_total{code="503"}; labels take only =`, text)
		} else if err := bounds.Validate(); err != nil {
			return c.at("metric").Wrap(err)
		}
	}
	return nil
}

// judgeNumbers holds each value that a path selects to its bounds. A number in quotes counts, since Prometheus's API writes them so.
func (c *Checks) judgeNumbers(f *findings, o *probe.Output) {
	for _, text := range slices.Sorted(maps.Keys(c.Number)) {
		wanted := fmt.Sprintf("%s to be %s", text, c.Number[text])
		doc, err := o.Document()
		if err != nil {
			f.add(c.at("number"), wanted, err.Error())
			return
		}
		path, _ := conf.ParsePath(text) // it was validated
		found := path.Found(doc, math.MaxInt)
		values := []*conf.Node{found}
		if !path.Singular() {
			values = found.Items
		}
		if found == nil || len(values) == 0 {
			f.add(c.at("number"), wanted, "the output has no such value")
			continue
		}
		for _, value := range values {
			if number, err := strconv.ParseFloat(value.Text, 64); err != nil || !c.Number[text].holds(number) {
				f.add(c.at("number"), wanted, "it is "+value.JSON())
				break
			}
		}
	}
}

// series is a metric's name, and its labels as they are written.
type series struct {
	name   string
	labels []string
}

var (
	seriesStart = regexp.MustCompile(`^\s*([a-zA-Z_:][\w:]*)\s*(?:\{((?:\s*\w+\s*=\s*"(?:\\.|[^"\\])*"\s*,?)*)\s*\})?\s*`)
	label       = regexp.MustCompile(`(\w+)\s*=\s*("(?:\\.|[^"\\])*")`)
)

// readSeries is written here since Go tests import this package, and are not to compile Prometheus's.
func readSeries(line string) (s series, rest string, ok bool) {
	parts := seriesStart.FindStringSubmatch(line)
	if parts == nil {
		return s, "", false
	}
	for _, pair := range label.FindAllStringSubmatch(parts[2], -1) {
		s.labels = append(s.labels, pair[1]+"="+pair[2])
	}
	s.name = parts[1]
	return s, line[len(parts[0]):], true
}

// sumIn adds up the series of a page that have this name and at least these labels.
func (s series) sumIn(page string) (sum float64, found bool) {
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(strings.TrimSpace(line), s.name) {
			continue
		}
		other, rest, _ := readSeries(line)
		fields := append(strings.Fields(rest), "")
		value, err := strconv.ParseFloat(fields[0], 64)
		if err == nil && other.name == s.name && !slices.ContainsFunc(s.labels, func(l string) bool { return !slices.Contains(other.labels, l) }) {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

func (c *Checks) judgeMetrics(f *findings, o *probe.Output) {
	for _, text := range slices.Sorted(maps.Keys(c.Metric)) {
		wanted := fmt.Sprintf("%s to be %s", text, c.Metric[text])
		selector, _, _ := readSeries(text)
		switch sum, found := selector.sumIn(o.Body); {
		case o.Cut != "":
			f.add(c.at("metric"), wanted, "that cannot be shown, since "+o.Cut)
		case !found:
			f.add(c.at("metric"), wanted, "the output has no such series")
		case !c.Metric[text].holds(sum):
			f.add(c.at("metric"), wanted, fmt.Sprint("it is ", sum))
		}
	}
}
