package toxics_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

func call(line string) *toxics.Call {
	method, target, _ := strings.Cut(line, " ")
	return &toxics.Call{
		Method: method, Target: target, Header: func() http.Header { return http.Header{"X-Org": {"one", "acme-eu"}} },
		Body: func() []byte { return []byte(`{"n": 1, "tags": ["a"]}`) },
	}
}

func TestMatch(t *testing.T) {
	for match, c := range map[string]struct{ yes, no []string }{
		"get":                           {[]string{"GET /", "GET /a"}, []string{"POST /"}},
		"/":                             {[]string{"PUT /", "GET /?a=1", "GET http://h"}, []string{"GET /a", "OPTIONS *"}},
		"GET /r/*/peers":                {[]string{"GET /r/a/peers?x", "GET /r/a%2Fb/peers", "GET http://h/r/a/peers"}, []string{"PUT /r/a/peers", "GET /r//peers", "GET /r/a/b/peers", "GET /r/a/peers/"}},
		"/a/**":                         {[]string{"GET /a", "GET /a/", "GET /a/b/c"}, []string{"GET /ab", "GET /"}},
		"/**/b/c":                       {[]string{"GET /b/c", "GET /b/b/x/b/c"}, []string{"GET /b/c/d"}},
		"/*.json":                       {[]string{"GET /a.json"}, []string{"GET /a/b.json", "GET /a.jsonl"}},
		"/a b":                          {[]string{"GET /a%20b"}, []string{"GET /ab"}},
		"'/s?q=a*'":                     {[]string{"GET /s?x=1&q=b&q=ab"}, []string{"GET /s", "GET /s?q=ba"}},
		"{headers: {x-org: acme-*}}":    {yes: []string{"GET /"}},
		"{headers: {x-org: acme}}":      {no: []string{"GET /"}},
		"{headers: {absent: '*'}}":      {no: []string{"GET /"}},
		"{json: {$.n: 1, $.tags: [a]}}": {yes: []string{"POST /"}},
		"{json: {$.n: '1'}}":            {no: []string{"POST /"}},
		"{json: {$.absent: 1}}":         {no: []string{"POST /"}},
	} {
		m := mustParse(t, "reset: true, match: "+match).Match
		for _, line := range slices.Concat(c.yes, c.no) {
			assert.Equal(t, slices.Contains(c.yes, line), m.Matches(call(line)), "%s on %s", match, line)
		}
	}
}

func TestTheBodyIsHeldOnlyIfAllElseMatches(t *testing.T) {
	c := call("POST /other")
	c.Body = func() []byte { t.Error("the body was asked for"); return nil }
	assert.False(t, mustParse(t, "reset: true, match: {path: /a, json: {$.n: 1}}").Match.Matches(c))
}

func fired(t *testing.T, fault string, seed, matches uint64) (picked []uint64) {
	a := toxics.Activate(mustParse(t, fault), seed)
	for range matches {
		if n := a.Next(); a.Fires(n) {
			picked = append(picked, n)
		}
	}
	return picked
}

func TestTriggers(t *testing.T) {
	for trigger, want := range map[string][]uint64{
		"first: 2":                     {1, 2},
		"after: 6":                     {7, 8},
		"every: 3":                     {3, 6},
		"after: 1, every: 2, first: 2": {3, 5},
		"probability: 0":               nil,
		"probability: 1, first: 3":     {1, 2, 3},
	} {
		assert.Equal(t, want, fired(t, "reset: true, "+trigger, 1, 8), trigger)
	}
}

func TestChoicesFollowFromTheSeedAndTheFault(t *testing.T) {
	const fault = "reset: true, probability: 0.2, match: /a"
	picked := fired(t, fault, 42, 10_000)
	assert.InDelta(t, 2000, len(picked), 160) // four standard deviations
	assert.Equal(t, picked, fired(t, fault, 42, 10_000))
	assert.NotEqual(t, picked, fired(t, fault, 43, 10_000))
	assert.NotEqual(t, picked, fired(t, fault+"b", 42, 10_000), "faults on different routes must not fire in step")
}

func TestFaultsPickInOrderUntilOneStopsTheRequest(t *testing.T) {
	var faults []*toxics.Active
	for _, text := range []string{"delay: 1s, match: /a", "status: 503, first: 1, match: /a", "reset: true, first: 1, match: /a"} {
		faults = append(faults, toxics.Activate(mustParse(t, text), 1))
	}
	assert.Nil(t, toxics.Decide(faults, call("GET /other")))
	for _, want := range []toxics.Fate{toxics.Answered, toxics.WasReset, toxics.Forwarded} {
		plan := toxics.Decide(faults, call("GET /a"))
		require.NotNil(t, plan)
		assert.Equal(t, want, plan.Fate)
		assert.Equal(t, []toxics.Hold{{Fault: faults[0], For: time.Second}}, plan.Delays)
	}
}

func TestASpreadOfDelaysHasItsPercentiles(t *testing.T) {
	faults := []*toxics.Active{toxics.Activate(mustParse(t, "delay: {p50: 100ms, p99: 1s}"), 1)}
	seconds := make([]float64, 20_000)
	for i := range seconds {
		seconds[i] = toxics.Decide(faults, call("GET /")).Delays[0].For.Seconds()
	}
	slices.Sort(seconds)
	assert.InEpsilon(t, 0.1, seconds[len(seconds)/2], 0.05)
	assert.InEpsilon(t, 1, seconds[len(seconds)*99/100], 0.1)
}
