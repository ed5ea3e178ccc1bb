package journal_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
)

func seqs(page journal.Page) (all []uint64) {
	for _, e := range page.Entries {
		all = append(all, e.Seq)
	}
	return all
}

func TestQueriesSelectAndReportWhatWasDropped(t *testing.T) {
	j := journal.New(3)
	for _, link := range []string{"a", "b", "a", "b", "c"} {
		j.Begin(&journal.Entry{Link: link})
	}
	for _, c := range []struct {
		query   journal.Query
		want    []uint64
		dropped []string
	}{
		{journal.Query{}, []uint64{3, 4, 5}, []string{"a", "b"}},
		{journal.Query{After: 1}, []uint64{3, 4, 5}, []string{"b"}},
		{journal.Query{After: 2}, []uint64{3, 4, 5}, nil},
		{journal.Query{After: 2, Limit: 2}, []uint64{4, 5}, nil},
		{journal.Query{Link: "a"}, []uint64{3}, []string{"a"}},
		{journal.Query{Link: "c"}, []uint64{5}, nil},
		{journal.Query{After: 99}, nil, nil},
	} {
		page := j.Read(c.query)
		assert.Equal(t, c.want, seqs(page), "%+v", c.query)
		assert.Equal(t, c.dropped, page.Dropped, "%+v", c.query)
		assert.EqualValues(t, 5, page.Mark)
	}
}

func TestLargeHeadsAreBoundedInBytes(t *testing.T) {
	j := journal.New(journal.DefaultSize)
	head := strings.Repeat("x", 1<<20)
	for range 70 {
		j.Begin(&journal.Entry{Link: "a", RawHeaders: head})
	}
	page := j.Read(journal.Query{})
	assert.Len(t, page.Entries, 64)
	assert.Equal(t, []string{"a"}, page.Dropped)
}

func TestCredentialsAreMaskedOnTheWayOut(t *testing.T) {
	j := journal.New(1)

	j.Begin(&journal.Entry{
		Method: "GET", Target: "/a?page=2&access_token=hunter2", Note: "dial postgres://app:hunter2@db/app",
		RawHeaders: "authorization: Bearer hunter2\r\n folded: hunter2\r\nCookie: a=hunter2\r\nX-Api-Key:hunter2\r\n" +
			"Referer: http://a/?key=hunter2\r\nIdempotency-Key: k1\r\n\r\n",
	}).Finish(journal.Done)

	assert.Equal(t, "/a?page=2&access_token=hunter2", j.Read(journal.Query{}).Entries[0].Target, "checks see the real value")
	e := j.Read(journal.Query{Masked: true}).Entries[0]
	assert.Equal(t, "/a?page=2&access_token=***", e.Target)
	assert.Equal(t, http.Header{
		"Authorization": {"***"}, "Cookie": {"***"}, "X-Api-Key": {"***"}, "Referer": {"http://a/?key=***"}, "Idempotency-Key": {"k1"},
	}, e.Header)
	encoded, err := json.Marshal(e)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded)+e.String()+e.RawHeaders, "hunter2")
}

func TestOnlyTheFirstEndingCounts(t *testing.T) {
	j := journal.New(1)
	ends := 0
	j.Watch(func(*journal.Entry) { ends++ })
	r := j.Begin(&journal.Entry{Link: "cp", Method: "GET", Target: "/peers", Status: 200})
	assert.Equal(t, "200, still open", j.Read(journal.Query{}).Entries[0].Outcome())
	r.Blame("truncate")
	r.Blame("truncate")
	r.Finish(journal.Cut)
	r.Finish(journal.Done)
	assert.Regexp(t, `^cp GET /peers -> 200, closed by the link \(.+\) \[truncate\]$`, j.Read(journal.Query{}).Entries[0].String())
	assert.Equal(t, 1, ends)
}

func TestAScopeSelectsByBaggage(t *testing.T) {
	j := journal.New(10)
	for _, baggage := range []string{"faultproxy=a", "x=1, faultproxy = a;p=1", "faultproxy=ab", "notfaultproxy=a", "faultproxy=%61"} {
		j.Begin(&journal.Entry{RawHeaders: "baggage: " + baggage + "\r\n"})
	}
	assert.Equal(t, []uint64{1, 2, 5}, seqs(j.Read(journal.Query{Scope: "a"})))
}

func TestConcurrentWritersKeepOneOrder(t *testing.T) {
	j := journal.New(50)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 100 {
				j.Begin(&journal.Entry{}).Finish(journal.Done)
				assert.IsIncreasing(t, seqs(j.Read(journal.Query{})))
			}
		})
	}
	writers.Wait()
	assert.EqualValues(t, 400, j.Mark())
}

func TestAGRPCCallWithNoStatusIsNoKnownEffect(t *testing.T) {
	e := journal.Entry{Method: http.MethodPost, Forwarded: 1, Upstream: http.StatusOK, ReplyType: "application/grpc", BytesDown: 9, End: journal.UpstreamReset}
	assert.Equal(t, []journal.Effect{journal.Unknown}, e.Effects())
}

func TestAnotherQuestionIsNoRetry(t *testing.T) {
	requests := func(method string) int {
		return len(journal.ByTarget([]journal.Entry{{Method: method, Target: "/a", BodySum: 1}, {Method: method, Target: "/a", BodySum: 2}}))
	}
	assert.Equal(t, 2, requests("PROPFIND"))
	assert.Equal(t, 1, requests(http.MethodPost))
}

func TestALateChangeToADroppedEntryTouchesNoOther(t *testing.T) {
	j, ended := journal.New(1), []string{}
	j.Watch(func(e *journal.Entry) { ended = append(ended, e.Link) })
	open, finished := j.Begin(&journal.Entry{Link: "open"}), j.Begin(&journal.Entry{Link: "finished"})
	finished.Finish(journal.Done)
	for range 3 {
		j.Begin(&journal.Entry{Link: "later"})
		finished.Blame("latency")
		assert.Empty(t, j.Read(journal.Query{}).Entries[0].Faults)
	}
	open.Finish(journal.Cut)
	assert.Equal(t, []string{"finished", "open"}, ended)
}
