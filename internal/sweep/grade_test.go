package sweep

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// printed is a command's output. In text, standard error follows a form feed.
func printed(code int, text string) *probe.Output {
	stdout, stderr, _ := strings.Cut(text, "\f")
	return &probe.Output{Exit: &service.Exit{Code: code}, Body: stdout, Stderr: stderr, Elapsed: 1500 * time.Millisecond}
}

// wire makes a journal from calls such as "GET /a 200", "GET /a 500" (injected) and "POST /a lost KEY", pause apart.
func wire(pause time.Duration, calls ...string) *evidence.Wire {
	w := new(evidence.Wire)
	for i, text := range calls {
		parts := strings.Fields(text)
		e := journal.Entry{Link: "api", Method: parts[0], Target: parts[1], Start: time.Unix(0, 0).Add(time.Duration(i) * pause), End: journal.Done}
		e.Status, _ = strconv.Atoi(parts[2])
		switch e.Status {
		case http.StatusOK:
			e.Forwarded, e.Upstream, e.BytesDown, e.ReplyJSON = 1, e.Status, 10, true
		case 0:
			e.Forwarded, e.Upstream, e.End, e.Faults = 1, http.StatusOK, journal.Cut, []string{"drop_reply"}
		case http.StatusTooManyRequests:
			e.RetryAfter, e.Faults = 1, []string{"status"}
		default:
			e.Faults = []string{"status"}
		}
		if len(parts) > 3 {
			e.Header = http.Header{"Idempotency-Key": parts[3:]}
		}
		w.Entries = append(w.Entries, e)
	}
	return w
}

func sweeperOfAPI() *sweeper {
	s := new(sweeper)
	s.links.learn([]control.Link{{Name: "api", ProtocolName: http1.Protocol.Name}})
	return s
}

// gradeOf learns from the healthy outputs and calls, and grades o as a failure of the first of those calls.
func gradeOf(t *testing.T, healthy, calls []string, fault string, o *observation) ruling {
	t.Helper()
	s := sweeperOfAPI()
	var runs []*observation
	for _, text := range healthy {
		runs = append(runs, &observation{out: printed(0, text), logs: "INFO GET /peers 200 OK 1ms", wire: wire(time.Second, calls...)})
	}
	learnt, _ := s.callsIn(runs)
	s.healthy = newBaseline(runs, learnt, nil)
	trials := trialsOf(learnt, s.healthy, time.Minute)
	i := slices.IndexFunc(trials, func(t *trial) bool { return t.name() == fault && strings.HasPrefix(calls[0], t.call.String()+" ") })
	require.GreaterOrEqual(t, i, 0)
	return grade(trials[i], o, s.otherCalls(trials[i], o), nil)
}

func TestWhatTheUserIsTold(t *testing.T) {
	const (
		peers    = "alpha\nbeta"
		page     = "# HELP db_up Whether the last scrape failed.\n# TYPE db_up gauge\ndb_up 1\ndb_rows 7\ngo_gc 3\nscrape_error{err=\"\"} 0\n"
		uncaught = traceback + ":\n  File \"a.py\", line 9, in <module>\n    main()\nKeyError: 'peers'\n"
	)
	for name, c := range map[string]struct {
		healthy string // the outputs of the healthy runs, between bars
		exit    int
		got     string
		want    report.Grade
	}{
		"an empty result":                  {peers, 0, "No peers found", report.Silent},
		"an empty result, in many words":   {peers, 0, "I couldn't find any peers", report.Silent},
		"an empty result on stderr":        {peers, 0, "\fKeine Einträge", report.Silent},
		"an empty result, explained":       {peers, 0, "No peers found, skipping. You may be alone; nothing needs attention", report.Silent},
		"a state that admits it":           {"state: sent", 0, "state: pending", report.Warned},
		"a check that is down":             {"db PASS", 0, "db DOWN", report.Warned},
		"no output":                        {peers, 0, "", report.Silent},
		"a part of the result":             {peers, 0, "alpha", report.Silent},
		"more than the result":             {peers, 0, peers + "\nblocked-user", report.Silent},
		"a wrong state":                    {"registered", 0, "not registered", report.Silent},
		"a count on stderr":                {"done\fsynced 3", 0, "done\fsynced 0", report.Silent},
		"a null for an id":                 {"user_id=17|user_id=18", 0, "user_id=None", report.Silent},
		"a zero for a changing number":     {"12 jobs|14 jobs", 0, "0 jobs", report.Silent},
		"a warning that ends in no":        {peers, 0, "\fthe registry said no", report.Warned},
		"a denied alarm":                   {peers, 0, "no errors, 0 warnings, nothing outdated", report.Silent},
		"an alarm word in the data":        {"error rate: 4", 0, "error rate: 9", report.Silent},
		"the error page as data":           {peers, 0, `{"error":"Internal Server Error"}`, report.Silent},
		"a warning":                        {peers, 0, "warning: lookup gave 500", report.Warned},
		"a warning with no cause":          {peers, 0, "The registry isn't working", report.Warned},
		"a warning in German":              {peers, 0, "Abfrage fehlgeschlagen", report.Warned},
		"any words on stderr":              {peers, 0, "\fpalvelin ei vastaa", report.Warned},
		"a warning where an id stood":      {"order a1|order b2", 0, "order failed", report.Warned},
		"one alarm word for another":       {"retry limit 3\nalpha", 0, "error", report.Warned},
		"a flag in JSON":                   {`{"ok":true,"n":2}`, 0, `{"ok": false, "n": 0}`, report.Warned},
		"a log level as a number":          {`{"level":30,"n":2}`, 0, `{"level":50,"n":0}`, report.Warned},
		"a count of errors":                {"n=2 errors=0", 0, "n=0 errors=1", report.Warned},
		"a hedge":                          {peers, 0, "the list may be short", report.Warned},
		"a failure with its cause":         {peers, 1, "\fregistry: Internal Server Error", report.Named},
		"a failure with the wrong cause":   {peers, 1, "\fnot found", report.Vague},
		"the status only by chance":        {peers, 1, "\f12:00:01.500 http://h/500/x: stop", report.Vague},
		"the same result":                  {peers, 0, peers, report.Unproven},
		"lines in another order":           {peers, 0, "beta\nalpha", report.Unproven},
		"words in another order":           {"alpha, beta", 0, "beta, alpha", report.Unproven},
		"a minute later":                   {"beta at 1:39AM", 0, "beta at 1:40AM", report.Unproven},
		"a word that changes by itself":    {"beta via kiwi|beta via plum", 0, "beta via fig", report.Unproven},
		"a panic":                          {peers, 2, "\fpanic: nil map\n\ngoroutine 1", report.Crashed},
		"a thread that dies":               {peers, 0, "\fException in thread Thread-1:\n" + uncaught, report.Crashed},
		"an uncaught traceback":            {peers, 1, "\f" + uncaught, report.Crashed},
		"a traceback that gives the cause": {peers, 1, "\f" + strings.ReplaceAll(uncaught, "KeyError: 'peers'", "HTTPError: 500"), report.Named},
		"the cause only in quoted code":    {peers, 1, "\f" + strings.ReplaceAll(uncaught, "main()", "if status == 500: main()"), report.Crashed},
		"a panic that gives the cause":     {peers, 2, "\fpanic: status 500\n\ngoroutine 1", report.Named},
		"the error page, and a failure":    {peers, 1, `{'error': 'Internal Server Error'}`, report.Vague},
		"an access log on stderr":          {peers, 1, "\f127.0.0.1 - - \"GET /a HTTP/1.1\" 500 -", report.Vague},
		"another speed":                    {"got beta at 24.2 kB/s", 0, "got beta at 154 B/s", report.Unproven},
		"a target that is down":            {page, 0, strings.Replace(page, "db_up 1", "db_up 0", 1), report.Warned},
		"an error gauge":                   {page, 0, "db_up 1\nscrape_error{err=\"x\"} 1\n", report.Warned},
		"a series that is gone":            {page, 0, strings.Replace(page, "db_rows 7\n", "", 1), report.Silent},
		"a series that is zero":            {page, 0, strings.Replace(page, "db_rows 7", "db_rows 0", 1), report.Silent},
		"a series that moves":              {page, 0, strings.NewReplacer("db_rows 7", "db_rows 9", "go_gc 3", "go_gc 0").Replace(page), report.Unproven},
		"a logged traceback":               {peers, 1, "\fERROR lookup\n" + uncaught, report.Vague},
		"a traceback that was caught low":  {peers, 1, "\f" + strings.ReplaceAll(uncaught, "<module>", "main"), report.Vague},
	} {
		t.Run(name, func(t *testing.T) {
			f := gradeOf(t, strings.Split(c.healthy, "|"), []string{"GET /a 200"}, "500", &observation{out: printed(c.exit, c.got), wire: wire(0, "GET /a 500")})
			assert.Equal(t, c.want, f.grade, f.evidence)
		})
	}
}

func TestWhatTheWireSaw(t *testing.T) {
	const result = "order 7: 30 items (1 request, 0.0)"
	for name, c := range map[string]struct {
		healthy, fault, calls string
		pause                 time.Duration
		got                   string
		want                  report.Grade
	}{
		"a retry":                      {"GET /a 200", "500 once", "GET /a 500|GET /a 200", 0, result, report.Tolerated},
		"a retry with chatter":         {"GET /a 200", "500 once", "GET /a 500|GET /a 200", 0, "hold on\norder 7: 30 items (2 requests, 1.2)", report.Tolerated},
		"a retry that counts twice":    {"GET /a 200", "500 once", "GET /a 500|GET /a 200", 0, "order 7: 60 items (1 request, 0.0)", report.Silent},
		"a fallback":                   {"GET /a 200", "500", "GET /a 500|GET /b 200", 0, result, report.Tolerated},
		"retries with no pause":        {"GET /a 200", "500", strings.Repeat("GET /a 500|", 8) + "GET /a 500", time.Millisecond, result, report.Storm},
		"retries with pauses":          {"GET /a 200", "500", strings.Repeat("GET /a 500|", 8) + "GET /a 500", time.Second, result, report.Unproven},
		"before Retry-After":           {"GET /a 200", "429 once", "GET /a 429|GET /a 200", time.Second / 2, result, report.Storm},
		"after Retry-After":            {"GET /a 200", "429 once", "GET /a 429|GET /a 200", time.Second, result, report.Tolerated},
		"a lost write":                 {"POST /a 200", "500", "POST /a 500", 0, result, report.Silent},
		"a write that took effect":     {"POST /a 200", "lost-reply", "POST /a lost", 0, result, report.Tolerated},
		"a write that was skipped":     {"GET /a 200|PUT /b 200", "500", "GET /a 500", 0, result, report.Silent},
		"a delete of what is gone":     {"DELETE /a 200", "404", "DELETE /a 404", 0, result, report.Tolerated},
		"a POST sent again":            {"POST /a 200", "lost-reply once", "POST /a lost|POST /a 200", 0, result, report.Duplicated},
		"again with its key":           {"POST /a 200 k", "lost-reply once", "POST /a lost k|POST /a 200 k", 0, result, report.Tolerated},
		"again with a new key":         {"POST /a 200 k", "lost-reply once", "POST /a lost k|POST /a 200 j", 0, result, report.Duplicated},
		"a PUT sent again":             {"PUT /a 200", "lost-reply once", "PUT /a lost|PUT /a 200", 0, result, report.Tolerated},
		"starting over":                {"GET /a 200|POST /b 200", "401 once", "POST /b 200|GET /a 401|POST /b 200|GET /a 200", 0, result, report.Duplicated},
		"signing in again after a 401": {"GET /a 200|POST /token 200", "401 once", "POST /token 200|GET /a 401|POST /token 200|GET /a 200", 0, result, report.Tolerated},
	} {
		t.Run(name, func(t *testing.T) {
			o := &observation{out: printed(0, c.got), wire: wire(c.pause, strings.Split(c.calls, "|")...)}
			f := gradeOf(t, []string{result}, strings.Split(c.healthy, "|"), c.fault, o)
			assert.Equal(t, c.want, f.grade, f.evidence)
		})
	}
}

func TestWhatHappenedAround(t *testing.T) {
	for name, c := range map[string]struct {
		o    observation
		want report.Grade
	}{
		"no answer comes first":           {observation{out: &probe.Output{TimedOut: true, Error: "timed out"}, died: errors.New("died")}, report.Hung},
		"a service died":                  {observation{out: printed(1, "500"), died: errors.New("died"), stuck: "broken"}, report.Crashed},
		"a panic in a log":                {observation{out: printed(1, "500"), logs: "http: panic serving"}, report.Crashed},
		"still broken":                    {observation{out: printed(0, ""), stuck: "broken"}, report.Stuck},
		"a log does not excuse silence":   {observation{out: printed(0, ""), logs: "error: 500"}, report.Silent},
		"a log may name the cause":        {observation{out: printed(1, ""), logs: "error: 500"}, report.Named},
		"an access log names nothing":     {observation{out: printed(1, ""), logs: "WARN GET /peers 500 Internal Server Error 3ms"}, report.Vague},
		"a number that drifted by itself": {observation{out: printed(0, "day 4"), after: printed(0, "day 4")}, report.Unproven},
		"a number that came back":         {observation{out: printed(0, "day 4"), after: printed(0, "day 3")}, report.Silent},
	} {
		t.Run(name, func(t *testing.T) {
			c.o.wire = wire(0, "GET /a 500")
			f := gradeOf(t, []string{"day 3"}, []string{"GET /a 200"}, "500", &c.o)
			assert.Equal(t, c.want, f.grade, f.evidence)
		})
	}
}

func TestAPageThatIsPassedOnIsNotNamedByItsType(t *testing.T) {
	o := &observation{out: printed(0, htmlPage+"\fLength: 60 [text/html]"), wire: wire(0, "GET /a 200")}
	assert.Equal(t, report.Silent, gradeOf(t, []string{"beta\fLength: 9 [application/json]"}, []string{"GET /a 200"}, "html", o).grade)
}

func TestADripPadsOnlyText(t *testing.T) {
	drip := func(c call) toxics.Effect {
		c.protocol, c.match, c.sort = http1.Protocol, &toxics.Match{Method: http.MethodGet}, web.Calls
		for _, w := range failureModes(&c, 2*time.Second) {
			if w.name == "drip" {
				return w.effect
			}
		}
		return nil
	}
	assert.Equal(t, &toxics.Drip{Rate: 10, AtLeast: 5 * time.Second}, drip(call{replySize: 4, repliesText: true}))
	assert.Equal(t, &toxics.Drip{Rate: 4}, drip(call{replySize: 20}))
	assert.Nil(t, drip(call{replySize: 4}))
}

func TestAResultMayDriftButNotVanish(t *testing.T) {
	b := newBaseline([]*observation{{out: printed(0, "3 peers")}}, nil, nil)
	assert.Empty(t, b.lacking(printed(0, "4 peers"), new(observation)))
	assert.Equal(t, "3 peers", b.lacking(printed(0, "0 peers"), new(observation)))
	assert.Equal(t, "3 peers", b.lacking(printed(0, "nobody"), new(observation)))
}

func TestAChecksumIsAResult(t *testing.T) {
	sum := func(text string) *probe.Output { return printed(0, fmt.Sprintf("%x  -", sha256.Sum256([]byte(text)))) }
	steady := newBaseline([]*observation{{out: sum("a")}, {out: sum("a")}}, nil, nil)
	assert.NotEmpty(t, steady.lacking(sum("b"), new(observation)))
	varying := newBaseline([]*observation{{out: sum("a")}, {out: sum("b")}}, nil, nil)
	assert.Empty(t, varying.lacking(sum("c"), new(observation)))
}

func TestIDsInPathsBecomeStars(t *testing.T) {
	s := sweeperOfAPI()
	calls, unsteady := s.callsIn([]*observation{
		{wire: wire(0, "GET /v2/users/17?x=1 200", "GET /jobs/kiwi/log 200", "GET /update 200")},
		{wire: wire(0, "GET /v2/users/17?x=2 200", "GET /jobs/plum/log 200")},
	})
	assert.Equal(t, "[GET /jobs/*/log GET /v2/users/*]", fmt.Sprint(calls))
	assert.Equal(t, "[GET /update]", fmt.Sprint(unsteady))
}

func TestAtTheDeadline(t *testing.T) {
	const deadline = time.Minute
	// Each attempt begins at a second, and lasts so many; the last may still be open.
	type attempts [][2]float64
	steady := attempts{}
	for second := range 60 {
		steady = append(steady, [2]float64{float64(second), 0})
	}
	backingOff := attempts{{0, 0}, {1, 0}, {3, 0}, {7, 0}, {15, 0}, {31, 0}}
	for name, c := range map[string]struct {
		fault, stderr string
		attempts      attempts
		want          report.Grade
	}{
		"no timeout":                        {"hang", "", attempts{{0, 60}}, report.Hung},
		"no timeout, and a word of retries": {"hang", "attempt 1 of 3", attempts{{0, 60}}, report.Hung},
		"a reply that stops":                {"stall", "", attempts{{0, 60}}, report.Hung},
		"a reply that trickles":             {"drip", "", attempts{{0, 60}}, report.Slow},
		"timeouts that add up":              {"hang", "", attempts{{0, 25}, {25, 25}, {50, 10}}, report.Slow},
		"a retry with no timeout":           {"hang", "retrying", attempts{{0, 2}, {2, 58}}, report.Hung},
		"retries that it announces":         {"500", "will retry", backingOff, report.Slow},
		"an error for each retry":           {"500", "error 500", backingOff, report.Slow},
		"retries in silence":                {"500", "", backingOff, report.Hung},
		"a loop with no sign of an end":     {"500", "error 500", steady, report.Hung},
		"an error, and then nothing":        {"500", "error 500", attempts{{0, 0}}, report.Hung},
	} {
		t.Run(name, func(t *testing.T) {
			o := &observation{out: &probe.Output{TimedOut: true, Error: "timed out", Stderr: c.stderr, Elapsed: deadline}, started: time.Unix(0, 0), deadline: deadline}
			o.wire = wire(0, slices.Repeat([]string{"GET /a 500"}, len(c.attempts))...)
			for i, a := range c.attempts {
				o.wire.Entries[i].Start, o.wire.Entries[i].Seconds = time.Unix(int64(a[0]), 0), a[1]
			}
			f := gradeOf(t, []string{"beta"}, []string{"GET /a 200"}, c.fault, o)
			assert.Equal(t, c.want, f.grade, f.evidence)
		})
	}
}

func TestOurOwnPortIsNoResult(t *testing.T) {
	b := newBaseline([]*observation{{out: printed(0, "from 127.0.0.1_4001\nid 4002"), ports: map[string]string{"api": "4001"}}}, nil, nil)
	read := func(text string) string {
		return b.read(&observation{out: printed(0, text), ports: map[string]string{"api": "4002"}}, failureMode{}, 0).changed
	}
	assert.Empty(t, read("from 127.0.0.1_4002\nid 4002"))
	assert.Contains(t, read("from 127.0.0.1_4003\nid 4002"), "lacks")
}

func TestTheExcerptShowsAChangeDeepInALongOutput(t *testing.T) {
	filler := strings.Repeat("some row\n", 5000)
	long := strings.Repeat("a b ", 300)
	o := &observation{out: printed(0, filler+long+"nobody\n"+filler), wire: wire(0, "GET /a 500")}
	f := gradeOf(t, []string{filler + long + "beta\n" + filler}, []string{"GET /a 200"}, "500", o)
	excerpt := f.reading.excerpt(failureMode{}, o.out)
	require.Len(t, excerpt, 2)
	assert.Regexp(t, `^- \.\.\..{40}beta$`, excerpt[0])
	assert.Regexp(t, `^\+ \.\.\..{40}nobody$`, excerpt[1])
}

// BenchmarkGrade grades one case whose output is 3,000 series, or as many plain lines.
func BenchmarkGrade(b *testing.B) {
	for name, format := range map[string]string{"metrics": "# HELP db_rows_%[1]d Rows.\n# TYPE db_rows_%[1]d gauge\ndb_rows_%[1]d{table=\"t\"} %[2]d\n", "lines": "row %d of the table has %d items\n"} {
		page := func(run int) string {
			var out strings.Builder
			for i := range 3000 {
				fmt.Fprintf(&out, format, i, 1+run*(i%50/49))
			}
			return out.String()
		}
		s := sweeperOfAPI()
		var runs []*observation
		for run := range healthyRuns {
			runs = append(runs, &observation{out: printed(0, page(run)), wire: wire(0, "GET /a 200")})
		}
		calls, _ := s.callsIn(runs)
		trial := trialsOf(calls, newBaseline(runs, calls, nil), time.Minute)[0]
		o := &observation{out: printed(0, page(9)), wire: wire(0, "GET /a 500")}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				grade(trial, o, nil, nil)
			}
		})
	}
}

func TestAFailedFallbackMayGiveTheFirstFailureAsItsCause(t *testing.T) {
	s := sweeperOfAPI()
	trialOf := func(under []*trial, fault string, calls ...string) *trial {
		runs := []*observation{{out: printed(0, "beta"), wire: wire(0, calls...)}}
		learnt, _ := s.callsIn(runs)
		trials := trialsOf(learnt[len(calls)-1:len(calls)], newBaseline(runs, learnt, under), time.Minute)
		return trials[slices.IndexFunc(trials, func(t *trial) bool { return t.name() == fault })]
	}
	fallback := trialOf([]*trial{trialOf(nil, "404", "GET /a 200")}, "503", "GET /a 404", "GET /b 200")
	for said, want := range map[string]report.Grade{"error: /a was not found": report.Named, "error": report.Vague} {
		o := &observation{out: printed(1, "\f"+said), wire: wire(0, "GET /a 404", "GET /b 503")}
		assert.Equal(t, want, grade(fallback, o, nil, nil).grade, said)
	}
}
