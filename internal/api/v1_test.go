package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestV1FaultsCountHitsUntilCleared(t *testing.T) {
	r := newV1Rig(t, Options{})
	r.must(201, "POST /v1/faults", `[{"link": "cp", "match": "/a", "status": 404}, {"link": "cp", "match": "/b", "status": 503}]`)
	assert.Equal(t, []int{404, 404, 503, 200}, []int{r.cross("/a"), r.cross("/a"), r.cross("/b"), r.cross("/c")})
	assert.EqualValues(t, 2, v1Decode[control.FaultStatus](t, r.must(200, "DELETE /v1/faults/1", "")).Hits)
	assert.Equal(t, []int{200, 503}, []int{r.cross("/a"), r.cross("/b")})
	assert.Equal(t, []string{"/c", "/a", "/b"}, r.targets("after=3"))
	assert.Equal(t, []string{"/b"}, r.targets("limit=1&link=cp"))
	r.must(204, "DELETE /v1/links/cp", "")
	assert.JSONEq(t, "[]", r.must(200, "GET /v1/faults", ""))
}

func TestV1RefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	r := newV1Rig(t, Options{})
	const good = `{"link": "cp", "status": 503}`
	for _, c := range []struct {
		status           int
		call, body, want string
	}{
		{400, "POST /v1/faults", `{`, "bad request body"},
		{400, "POST /v1/faults", `[` + good + `, {"link": "cp", "latancy": "1s"}]`, "latency"},
		{404, "POST /v1/faults", `[` + good + `, "slow"]`, "profile"},
		{404, "POST /v1/scopes", `{"faults": [` + good + `, {"link": "db", "down": true}]}`, "db"},
		{400, "POST /v1/scopes", `{"baggage": true, "faults": [` + good + `, {"link": "cp", "latency": "1s"}]}`, "everyone's traffic"},
		{400, "POST /v1/scopes", `{"ttl": "0s", "faults": ` + good + `}`, "ttl"},
		{400, "POST /v1/scopes", `{"name": "a,b"}`, "name"},
		{400, "POST /v1/scopes", `[]`, "list"},
		{404, "POST /v1/scopes/gone/faults", good, "gone"},
		{409, "POST /v1/links", `{"name": "cp", "stub": {"/": "x"}}`, "already exists"},
		{400, "POST /v1/links", `{"name": "x"}`, "upstream"},
		{400, "POST /v1/links", `{"name": "a\nb", "stub": {"/": "x"}}`, "control character"},
		{400, "GET /v1/journal?after=-1", "", "whole numbers"},
		{404, "GET /v1/journal/stream?link=db", "", "db"},
		{405, "PUT /v1/links", "", "method"},
	} {
		assert.Contains(t, r.must(c.status, c.call, c.body), c.want)
		assert.Empty(t, r.Hub.Faults())
		assert.Empty(t, r.Hub.Scopes())
	}
}

func TestScopeLastsWhileRenewedAndThenExpires(t *testing.T) {
	t.Parallel()
	r := newV1Rig(t, Options{})
	first := v1Decode[control.ScopeStatus](t, r.must(201, "POST /v1/scopes", `{"name": "s", "ttl": "1500ms", "faults": {"link": "cp", "status": 503}}`))
	for ticks := time.Tick(50 * time.Millisecond); time.Since(first.Expires) < 200*time.Millisecond; <-ticks {
		r.must(200, "POST /v1/scopes/s/renew", "")
	}
	assert.Equal(t, 503, r.cross("/"))
	require.Eventually(t, func() bool { return len(r.Hub.Scopes()) == 0 }, v1Patience, 10*time.Millisecond)
	assert.Equal(t, 200, r.cross("/"))
	assert.Contains(t, r.must(404, "POST /v1/scopes/s/renew", ""), "expired")
}

func TestBaggageLimitsAScopesFaultsAndJournal(t *testing.T) {
	r := newV1Rig(t, Options{})
	r.cross("/before")
	r.must(201, "POST /v1/scopes", `{"name": "a", "baggage": true, "faults": {"link": "cp", "status": 404}}`)
	r.must(201, "POST /v1/scopes", `{"name": "ab", "baggage": true, "faults": {"link": "cp", "status": 503}}`)
	r.must(201, "POST /v1/scopes", `{"name": "all"}`)
	assert.Equal(t, 404, r.cross("/a", "Baggage: user=1, faultproxy = a;note"))
	assert.Equal(t, 503, r.cross("/ab", "Baggage: faultproxy=ab"))
	assert.Equal(t, 200, r.cross("/other", "Baggage: notfaultproxy=a"))
	assert.Equal(t, []string{"/a"}, r.targets("scope=a"))
	assert.Equal(t, []string{"/a", "/ab", "/other"}, r.targets("scope=all"))
	r.must(400, "POST /v1/scopes/a/faults", `{"link": "cp", "down": true}`)
}

func TestStreamGivesEachEntryAndAnOpenOneAgainWhenItEnds(t *testing.T) {
	r := newV1Rig(t, Options{})
	r.cross("/a")
	r.cross("/b?token=sesame")
	open := r.Hub.Journal().Begin(&journal.Entry{Link: "cp", Method: "GET", Target: "/open"})
	ctx, cancel := context.WithTimeout(t.Context(), v1Patience)
	defer cancel()
	var seen []string
	require.NoError(t, r.client.Follow(ctx, journal.Query{Limit: 1}, func(page journal.Page) {
		for _, e := range page.Entries {
			seen = append(seen, e.Target+" "+string(e.End))
			switch e.End {
			case "":
				open.Finish(journal.Cut)
			case journal.Cut:
				cancel()
			}
		}
	}))
	assert.Equal(t, []string{"/a done", "/b?token=*** done", "/open ", "/open cut"}, seen)
	assert.NoError(t, r.client.Follow(ctx, journal.Query{}, nil), "Ctrl-C before the stream opens is no error")
}

func TestMetricsCountAndTrafficAddsNoLabels(t *testing.T) {
	r := newV1Rig(t, Options{})
	r.must(201, "POST /v1/faults", `{"link": "cp", "status": 503, "every": 2}`)
	scrapeAfter := func(requests int) string {
		for i := range requests {
			r.send(r.cp, fmt.Sprintf("%s /%d", strings.Repeat("M", i+1), i), "", fmt.Sprint("Baggage: faultproxy=", i))
		}
		return r.must(200, "GET /metrics", "")
	}
	few, many := scrapeAfter(2), scrapeAfter(20)
	assert.Equal(t, strings.Count(few, "\n"), strings.Count(many, "\n"))
	assert.Subset(t, strings.Split(many, "\n"), []string{
		`faultproxy_requests_total{end="done",link="cp",status="2xx"} 11`, `faultproxy_requests_total{end="done",link="cp",status="5xx"} 11`,
		`faultproxy_fault_hits_total{kind="status",link="cp"} 11`, `faultproxy_faults_active{link="cp"} 1`,
		`faultproxy_request_duration_seconds_count{link="cp"} 22`,
	})
	r.must(204, "DELETE /v1/links/cp", "")
	assert.NotContains(t, r.must(200, "GET /metrics", ""), `"cp"`)
}

func TestAMisplacedAttributeIsNamed(t *testing.T) {
	r := newV1Rig(t, Options{})
	r.must(200, "POST /proxies/cp/toxics", `{"name": "slow", "type": "latency", "stream": "upstream", "comment": "ignored, as by Toxiproxy"}`)
	for call, body := range map[string]string{
		"POST /proxies/cp/toxics":      `{"type": "latency", "Jitter": 5}`,
		"POST /proxies/cp/toxics/slow": `{"Jitter": 5}`,
		"POST /populate":               `[{"name": "a", "upstream": "127.0.0.1:9", "toxics": [{"type": "latency", "Jitter": 5}]}]`,
	} {
		assert.Contains(t, r.must(400, call, body), "Jitter belongs inside attributes")
	}
}

func TestWhatACallMayMakeTheServerKeepIsBounded(t *testing.T) {
	r := newV1Rig(t, Options{})
	for _, call := range []string{"POST /v1/faults", "POST /populate"} {
		assert.Contains(t, r.must(413, call, "["+strings.Repeat("{},", maxValues)+"{}]"), "JSON values")
	}
	large := toxics.New("cp", &toxics.Body{Text: toxics.Payload(strings.Repeat("x", 1<<20))})
	_, err := r.Hub.Inject("", slices.Repeat([]toxics.Fault{large}, 300))
	assert.ErrorIs(t, err, hub.ErrLimit)
}
