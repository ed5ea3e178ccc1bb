package sweep_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/report/render"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
	"github.com/faultproxy/faultproxy/internal/sweep/testdata/shop"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

var pagePart = regexp.MustCompile(`"(anvil|by \w+|warning: no suggestions|warning: stock)`)

// pageOf is an outcome of the shop, without the words for its cause.
func pageOf(succeeded bool, body string) string {
	if !succeeded {
		return "an error"
	}
	return fmt.Sprint(pagePart.FindAllString(body, -1))
}

// everyOutcome runs the shop's own code under every set of so many faults that are all met, with six kinds for each call.
func everyOutcome(depth int) (outcomes map[string]bool, runs int) {
	outcomes = map[string]bool{}
	var search func(faults map[string]error, rest []string)
	search = func(faults map[string]error, rest []string) {
		met := map[string]bool{}
		var ask shop.Ask
		ask = func(service string, _ time.Duration) ([]string, error) {
			if err := faults[service]; err != nil {
				met[service] = true
				return nil, err
			}
			return shop.Answer(service, false, ask)
		}
		if lines, err := ask("front", 0); len(met) == len(faults) {
			outcomes[pageOf(err == nil, fmt.Sprintf("%q", lines))], runs = true, runs+1
		}
		for i := 0; i < len(rest) && len(faults) < depth; i++ {
			for _, kind := range strings.Fields("404 500 503 reset lost-reply cut-body") {
				faults[rest[i]] = errors.New(kind)
				search(faults, rest[i+1:])
			}
			delete(faults, rest[i])
		}
	}
	search(map[string]error{}, shop.Services[1:])
	return outcomes, runs
}

func TestShop(t *testing.T) {
	t.Parallel()
	if err := capture.WhyByProxy(); err != nil {
		testservers.Lacks(t, "capture: "+err.Error())
	}
	supervisor := new(service.Supervisor) // shared, so that the shop is built once
	defer supervisor.Close()
	sweepShop := func(fixed bool, o sweep.Options) *report.Report {
		env := service.Snapshot()
		env["FIXED"] = fmt.Sprint(fixed)
		target, err := sweep.FromReplay(&replayfile.Loader{Env: env}, "testdata/shop/page.yaml", "")
		require.NoError(t, err)
		o.Deadline, o.Optional = 20*time.Second, []string{"metrics"}
		return sweepTarget(t, supervisor, target, o)
	}
	failing := func(r *report.Report) (names []string) {
		for _, f := range r.Findings {
			if f.Gate != report.Pass {
				names = append(names, fmt.Sprint(f.Grade, " ", r.Cases[f.Cases[0]].Name()))
			}
		}
		return names
	}

	result := sweepShop(false, sweep.Options{})
	assert.Equal(t, []string{
		"silent prices GET / from catalog: 401; stock GET / from catalog: 401; suggest GET / from front: 401",
		"fragile prices GET / from catalog: hang",
	}, failing(result))
	reached := map[string]bool{}
	for _, c := range result.Cases {
		reached[pageOf(c.Steps[0].Outcome == "status 200", c.Steps[0].Output)] = true
	}
	outcomes, runs := everyOutcome(sweep.DefaultDepth)
	assert.Equal(t, slices.Sorted(maps.Keys(outcomes)), slices.Sorted(maps.Keys(reached)))
	const runsForACase = 3 // itself, its recovery, and more than its share of learning and confirming
	assert.LessOrEqual(t, 10*runsForACase*len(result.Cases), runs)
	t.Log(len(outcomes), "outcomes in", len(result.Cases), "cases; the exhaustive search took", runs, "runs")

	var page strings.Builder
	require.NoError(t, render.WriteHTML(result, &page))
	assert.Len(t, regexp.MustCompile(`class="verdict fail"[^>]*>(fragile<title>prices|silent<title>)`).FindAllString(page.String(), -1), 2)
	assert.Equal(t, len(shop.Services), strings.Count(page.String(), `<g transform`))

	assert.Empty(t, failing(sweepShop(true, sweep.Options{})))

	quick := []string{"500", "reset"}
	whole, shards := sweepShop(false, sweep.Options{Only: quick}), []*report.Report{}
	for i := range 2 {
		shards = append(shards, sweepShop(false, sweep.Options{Only: quick, Shard: &report.Shard{Index: i + 1, Count: 2}}))
	}
	names := func(r *report.Report) []string {
		return slices.Sorted(slices.Values(report.Each(r.Cases, func(c report.Case) string { return c.Name() + " " + c.Judgement() })))
	}
	assert.Equal(t, names(whole), names(report.Merge(shards)))
	assert.Empty(t, failing(sweepShop(false, sweep.Options{Only: quick, Depth: 2})))
}
