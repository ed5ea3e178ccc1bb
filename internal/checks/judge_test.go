package checks

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

type exhibit struct {
	probe.Output
	wire evidence.Wire
	log  service.Excerpt
}

func goodEvidence() *exhibit {
	e := &exhibit{
		Output: probe.Output{
			Status: 502, Exit: &service.Exit{Code: 1}, Header: http.Header{"Retry-After": {"1"}},
			Body: `{"cause":"gone","n":1}`, Stderr: "warning\n", Elapsed: time.Second,
		},
		log: service.Excerpt{Pieces: []service.Piece{{Text: "lookup "}, {Text: "failed\n"}}},
	}
	for i := range int64(2) {
		e.wire.Entries = append(e.wire.Entries, journal.Entry{Link: "cp", Method: "GET", Target: "/peers", Start: time.Unix(i, 0)})
	}
	return e
}

func (e *exhibit) judge(t *testing.T, checks string) report.Case {
	t.Helper()
	node, err := conf.Parse("f.yaml", []byte(checks))
	require.NoError(t, err)
	var c Checks
	require.NoError(t, conf.Decoder{}.Decode(node, &c))
	result := report.Case{Verdict: report.Pass}
	result.Add(c.JudgeOutput(&e.Output)...)
	result.Add(c.judgeLogs(map[string]service.Excerpt{"app": e.log}, nil)...)
	log := newCallLog()
	for i, entry := range e.wire.Entries {
		entry.Seq = uint64(i + 1)
		log.take(journal.Page{Entries: []journal.Entry{entry}})
	}
	verdict := c.judgeCalls(&e.wire, log)
	result.Add(verdict.problems()...)
	return result
}

func TestEachCheckFailsOnSpoiledEvidence(t *testing.T) {
	type spoilers = []func(*exhibit)
	body := func(text string) func(*exhibit) { return func(e *exhibit) { e.Body = text } }
	cut := func(e *exhibit) { e.Cut = "it is too long" }
	broken := func(e *exhibit) { e.Error = "reset" }
	oneCall := func(e *exhibit) { e.wire.Entries = e.wire.Entries[:1] }
	extraCall := func(e *exhibit) { e.wire.Entries = append(e.wire.Entries, e.wire.Entries[1]) }
	for checks, spoil := range map[string]spoilers{
		"status: 502":                            {func(e *exhibit) { e.Status = 503 }, func(e *exhibit) { e.Status = 0 }, broken},
		"status: [404, 5xx]":                     {func(e *exhibit) { e.Status = 400 }},
		"exit: 1":                                {func(e *exhibit) { e.Exit.Code = 2 }, func(e *exhibit) { e.Exit = nil }},
		"exit: nonzero":                          {func(e *exhibit) { e.Exit.Code = 0 }, func(e *exhibit) { e.Exit = nil }},
		"headers: {retry-after: 1}":              {func(e *exhibit) { e.Header.Set("Retry-After", "10") }, func(e *exhibit) { e.Header = nil }},
		"within: 1s":                             {func(e *exhibit) { e.Elapsed++ }, broken},
		"contains: [gone, warning]":              {body("Gone"), func(e *exhibit) { e.Stderr = "" }, broken},
		"lacks: isolated":                        {body("isolated"), func(e *exhibit) { e.Stderr = "isolated" }, cut, broken},
		"matches: warning$":                      {func(e *exhibit) { e.Stderr += "more" }, cut},
		"warns: true":                            {func(e *exhibit) { e.Body, e.Stderr = "0 errors at http://cache/", "" }, broken},
		"warns: {except: [errors]}":              {func(e *exhibit) { e.Body, e.Stderr = "ERROR rate: 4", "" }},
		"warns: {except: warning, stderr: true}": {func(e *exhibit) { e.Stderr = "no peers\n\n" }},
		"logs: {app: {warns: true}}":             {func(e *exhibit) { e.log.Pieces[1].Text = "done" }},
		"json: {$.n: 1}":                         {body(`{"n":2}`), body(`{"n":"1"}`), body(`{}`), body(`{"n":1`), body(""), cut},
		"logs: {app: {contains: p f}}":           {func(e *exhibit) { e.log.Pieces = nil }},
		"logs: {app: {lacks: panic}}":            {func(e *exhibit) { e.log.Pieces[0].Text = "panic" }, func(e *exhibit) { e.log.Cut = true }},
		"calls: {link: cp, match: GET /peers, count: 2}": {
			oneCall, extraCall,
			func(e *exhibit) { e.wire.Entries[0].Link = "db" },
			func(e *exhibit) { e.wire.Entries[0].Method = "PUT" },
			func(e *exhibit) { e.wire.Entries[0].Target = "/other" },
		},
		"calls: {link: cp, at_least: 2}": {oneCall},
		"calls: {link: cp, at_most: 2}":  {extraCall, func(e *exhibit) { e.Error, e.TimedOut = "timed out", true }},
		"calls: {link: cp, min_gap: 1s}": {oneCall, extraCall},
	} {
		assert.Empty(t, goodEvidence().judge(t, checks).Problems, checks)
		for i, change := range spoil {
			e := goodEvidence()
			change(e)
			assert.Equal(t, report.Fail, e.judge(t, checks).Verdict, "%s, spoiler %d", checks, i)
		}
	}
}

func TestErrorCheck(t *testing.T) {
	for text, want := range map[string]report.Verdict{"connection reset": report.Pass, "refused": report.Fail, "": report.Fail} {
		e := exhibit{Output: probe.Output{Error: text, Body: "reset"}}
		assert.Equal(t, want, e.judge(t, "error: reset").Verdict, text)
	}
}

func TestCallsOnAnIncompleteJournalAreInvalid(t *testing.T) {
	for link, want := range map[string]report.Verdict{"cp": report.Invalid, "db": report.Pass} {
		dropped, unparsed := goodEvidence(), goodEvidence()
		dropped.wire.Dropped, unparsed.wire.Unparsed = []string{link}, []string{link}
		assert.Equal(t, want, dropped.judge(t, "calls: {link: cp, at_most: 5}").Verdict)
		assert.Equal(t, want, unparsed.judge(t, "calls: {link: cp, at_most: 5}").Verdict)
	}
}

func TestAFailedHeaderCheckShowsNoCredential(t *testing.T) {
	e := goodEvidence()
	e.Header.Set("Set-Cookie", "sid=sesame")
	result := e.judge(t, "headers: {Set-Cookie: sid=other}")
	assert.Equal(t, "[wanted header Set-Cookie: ***; it is ***]", fmt.Sprint(result.Problems))
}

func TestACheckAfterEachOfManyCallsReadsEachOnce(t *testing.T) {
	const calls = 1000
	log := newCallLog()
	for i := range calls {
		log.take(journal.Page{Entries: []journal.Entry{{Seq: uint64(i + 1), Link: "cp", Method: "GET", Target: fmt.Sprint("/items/", i), End: journal.Done}}})
		assert.Equal(t, 1, log.count(&CallCheck{Link: "cp", Match: &toxics.Match{Path: fmt.Sprint("/items/", i)}}).calls)
		assert.Equal(t, i+1, log.count(&CallCheck{Link: "cp"}).calls)
	}
	scanned := 0
	for _, count := range log.counts {
		scanned += count.scanned
	}
	assert.LessOrEqual(t, scanned, 2*calls+1)
}
