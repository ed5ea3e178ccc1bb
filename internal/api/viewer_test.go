package api

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestJournalFilters(t *testing.T) {
	secret.Learn("TOKEN", "hunter2-known")
	r := newV1Rig(t, Options{})
	r.must(201, "POST /v1/faults", `[{"link": "cp", "match": "/refused", "status": 503}, {"link": "cp", "match": "/late", "delay": "1ms"}]`)
	for _, path := range strings.Fields("/refused /late /Fine /a?token=sesame /hunter2-known") {
		r.cross(path)
	}
	for query, want := range map[string][]string{
		"failed=true":           {"/refused", "/late"},
		"failed=1&limit=1":      {"/late"},
		"failed=false&limit=1":  {"/***"},
		"text=fINE&limit=1":     {"/Fine"},
		"text=503":              {"/refused"},
		"text=delay":            {"/late"},
		"text=fine&failed=true": nil,
		"text=sesame":           nil, // or a filter could spell out what is masked
		"text=hunter2":          nil,
	} {
		assert.Equal(t, want, r.targets(query), query)
	}
	assert.Contains(t, r.must(400, "GET /v1/journal?failed=yes", ""), "true or false")
}

func TestKindsSayWhatAFormNeeds(t *testing.T) {
	kinds := map[string]kindView{}
	var names []string
	for _, kind := range v1Decode[[]kindView](t, newV1Rig(t, Options{}).must(200, "GET /v1/kinds", "")) {
		kinds[kind.Name], names = kind, append(names, kind.Name)
	}
	assert.Equal(t, toxics.KindNames(), names)
	assert.Equal(t, []bool{true, true, false, false}, []bool{kinds["status"].OnRequests, kinds["status"].Counts, kinds["latency"].OnRequests, kinds["down"].Counts})
	assert.Contains(t, kinds["latency"].Protocols, "tcp")
	assert.NotContains(t, kinds["status"].Protocols, "tcp")
}

func TestTheServedCAVouchesForALink(t *testing.T) {
	r := newV1Rig(t, Options{})
	secure := v1Decode[hub.Status](t, r.must(201, "POST /v1/links", `{"name": "s", "stub": {"/": "x"}, "tls": true}`))
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(r.must(200, "GET /v1/ca.pem", ""))))
	c, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(t.Context(), "tcp", secure.Listen)
	require.NoError(t, err)
	assert.NoError(t, c.Close())
}

func TestOtherSitesMayLinkToThePageButNotFrameIt(t *testing.T) {
	r := newV1Rig(t, Options{})
	for call, want := range map[[2]string]int{{"GET /", "document"}: 200, {"GET /", "iframe"}: 403, {"GET /v1/links", "document"}: 403} {
		status, _ := r.send(r.url, call[0], "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: "+call[1])
		assert.Equal(t, want, status, call)
	}
}

// stalledViewer takes each event only as fast as its pipe is read, as a socket does once its buffers are full.
type stalledViewer struct {
	*httptest.ResponseRecorder
	pipe    *io.PipeWriter
	writing func()
}

func (v stalledViewer) Write(p []byte) (int, error) {
	v.writing()
	return v.pipe.Write(p)
}

func TestAStalledViewerHoldsUpNoLink(t *testing.T) {
	const kept = 20
	r := newV1Rig(t, Options{Hub: hub.New(1, journal.New(kept))})
	events, pipe := io.Pipe()
	stalled := make(chan struct{})
	var streaming sync.WaitGroup
	defer streaming.Wait()
	defer events.Close()
	streaming.Go(func() {
		viewer := stalledViewer{httptest.NewRecorder(), pipe, sync.OnceFunc(func() { close(stalled) })}
		r.ServeHTTP(viewer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/v1/journal/stream", nil))
		_ = pipe.Close()
	})
	<-stalled
	for i := range 25 * kept {
		require.Equal(t, 200, r.cross(fmt.Sprint("/", i)))
	}
	r.must(201, "POST /v1/faults", `{"link": "cp", "status": 503}`)
	require.Equal(t, 503, r.cross("/last"))

	// Once it reads on, it is told what it missed.
	var page journal.Page
	for lines := bufio.NewScanner(events); len(page.Entries) == 0 && lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			page = v1Decode[journal.Page](t, data)
		}
	}
	assert.Equal(t, []string{"cp"}, page.Dropped)
	assert.LessOrEqual(t, len(page.Entries), kept)
}
