package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	prom "github.com/prometheus/common/model"
)

// metrics is a page of Prometheus text: the value of each series.
type metrics map[string]float64

var (
	// Any "name 3" is valid there too, so a page has to show more than that.
	marksMetrics = regexp.MustCompile(`(?m)^(# TYPE |up \d|[\w:]+\{\w+=")`)
	// runtimeSeries is what client libraries tell of the process itself.
	runtimeSeries = regexp.MustCompile(`^(go|process|promhttp|python|nodejs|jvm)_`)
	saysAllIsWell = regexp.MustCompile(`(^|_)(up|ok|success|successful|healthy|available|connected|reachable)$`)
	countsTrouble = regexp.MustCompile(`(^|_)(err|errors?|fail|fails|failed|failures?|timeouts|down)(_|$)`)
)

// metricsIn returns nil unless text is such a page.
func metricsIn(text string) metrics {
	if !marksMetrics.MatchString(text[:min(len(text), 64<<10)]) {
		return nil
	}
	parser := expfmt.NewTextParser(prom.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(strings.TrimSpace(text) + "\n"))
	if err != nil {
		return nil
	}
	samples, _ := expfmt.ExtractSamples(new(expfmt.DecodeOptions), slices.Collect(maps.Values(families))...) // it skips what it cannot read
	page := metrics{}
	for _, sample := range samples {
		if series := sample.Metric.String(); !runtimeSeries.MatchString(series) {
			page[series] = float64(sample.Value)
		}
	}
	return page
}

func nameOfSeries(series string) string {
	name, _, _ := strings.Cut(series, "{")
	return name
}

// compare sets a page against healthy ones. Values move by themselves, so the result is which series there are, and which are above zero.
// before is the page just ahead of this one, or nil: a count of errors may hold those of earlier cases.
func (page metrics) compare(healthy []metrics, before metrics) (d difference, warning string) {
	isBlank := func(value float64) bool { return value == 0 || math.IsNaN(value) }
	for _, series := range slices.Sorted(maps.Keys(healthy[0])) {
		inAll, neverBlank := true, true
		for _, run := range healthy {
			value, found := run[series]
			inAll, neverBlank = inAll && found, neverBlank && !isBlank(value)
		}
		now, found := page[series]
		if !inAll || found && (!neverBlank || !isBlank(now)) {
			continue
		}
		d.missing = append(d.missing, &template{line: fmt.Sprint(series, " ", healthy[0][series]), blurred: nameOfSeries(series)})
		if found {
			d.extra = append(d.extra, fmt.Sprint(series, " ", now))
		}
		if found && saysAllIsWell.MatchString(nameOfSeries(series)) {
			warning = cmp.Or(warning, fmt.Sprint(series, " ", now))
		}
	}
	for _, series := range slices.Sorted(maps.Keys(page)) {
		now := page[series]
		rose := now > before[series] && !slices.ContainsFunc(healthy, func(run metrics) bool { return now <= run[series] })
		if rose && countsTrouble.MatchString(nameOfSeries(series)) {
			d.extra = append(d.extra, fmt.Sprint(series, " ", now))
			warning = cmp.Or(warning, fmt.Sprint(series, " ", now))
		}
	}
	return d, warning
}
