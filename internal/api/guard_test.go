package api

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestEveryRouteButHealthzNeedsTheToken(t *testing.T) {
	r := newV1Rig(t, Options{Token: "sesame"})
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, route := range append(r.routes(), "GET /nowhere", "GET /healthz/../v1/links", "GET /v1/links?token=sesame") {
		want := http.StatusUnauthorized
		if route == "GET /healthz" {
			want = http.StatusOK
		}
		for _, wrong := range []string{"", "Bearer", "Bearer sesam", "sesame", "Other sesame", basic("sesame:")} {
			status, _ := r.send(r.url, route, "", "Authorization: "+wrong)
			require.Equal(t, want, status, "%s with %q", route, wrong)
		}
	}
	_, refusal := r.send(r.url, "GET /v1/links", "", "Authorization: Bearer stale")
	assert.Contains(t, refusal, "the token was refused")
	for _, right := range []string{"Bearer sesame", "bearer sesame", basic("anyone:sesame")} {
		status, _ := r.send(r.url, "GET /v1/links", "", "Authorization: "+right, "Host: staging.example")
		assert.Equal(t, http.StatusOK, status, right)
	}
}

func TestPagesOfOtherOriginsAreRefused(t *testing.T) {
	r := newV1Rig(t, Options{AllowedHosts: []string{"Proxy.example"}})
	for _, headers := range [][]string{
		{"Origin: http://other.example"}, {"Origin: null"}, {"Sec-Fetch-Site: cross-site"}, {"Sec-Fetch-Site: same-site"},
		{"Host: rebound.example:8474", "Origin: http://rebound.example:8474", "Sec-Fetch-Site: same-origin"},
		{"Host: localhost.example"}, {"Host: 127.0.0.1.example"}, {"Host: sub.proxy.example"},
	} {
		for _, route := range r.routes() {
			if route != "GET /healthz" {
				status, _ := r.send(r.url, route, "", headers...)
				require.Equal(t, http.StatusForbidden, status, "%s with %q", route, headers)
			}
		}
	}
	for _, header := range []string{"Origin: " + r.url, "Sec-Fetch-Site: none", "Host: localhost:1", "Host: [::1]:1", "Host: toxiproxy", "Host: proxy.example:1", "Host: a.b.svc"} {
		status, _ := r.send(r.url, "GET /v1/links", "", header)
		assert.Equal(t, http.StatusOK, status, header)
	}
}

func TestCredentialsAreMaskedInRepliesAndLogs(t *testing.T) {
	secret.Learn("TOKEN", "hunter2-known")
	profile := v1Decode[[]toxics.Fault](t, `[{"link": "cp", "match": {"headers": {"X-Api-Key": "hunter2"}}, "reset": true}]`)
	r := newV1Rig(t, Options{Token: "hunter2-token", ProxyMetrics: true, Profiles: map[string][]toxics.Fault{"p": profile}})
	shown := r.must(201, "POST /v1/links", `{"name": "db", "upstream": "`+strings.Replace(r.cp, "//", "//app:hunter2@", 1)+`/?token=hunter2"}`)
	shown += r.must(201, "POST /v1/scopes", `{"faults": ["p", {"link": "cp", "match": "GET /a?token=hunter2", "status": {"code": 401, "headers": {"Set-Cookie": "hunter2"}}},
		{"link": "cp", "edit": {"headers": {"Authorization": "hunter2"}}}]}`)
	assert.Equal(t, 401, r.cross("/a?token=hunter2"), "the fault itself keeps the real value")
	r.cross("/hunter2-known?page=2&api_key=hunter2", "Authorization: Bearer hunter2", "Cookie: a=hunter2", "X-Other: hunter2-known")
	r.Hub.Journal().Begin(&journal.Entry{Link: "cp", Note: "about hunter2-known"})
	r.must(404, "GET /v1/links/hunter2-known?token=hunter2", "")
	for _, path := range strings.Fields("/v1/links /v1/faults /v1/scopes /v1/profiles /v1/journal /metrics") {
		shown += r.must(200, "GET "+path, "")
	}
	log, err := os.ReadFile(r.logFile)
	require.NoError(t, err)
	assert.Contains(t, string(log), "/v1/links/***")
	assert.Contains(t, shown, "/***?page=2&api_key=***")
	for line := range strings.Lines(shown + string(log)) {
		assert.NotContains(t, line, "hunter2")
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	reset := toxics.New("cp", &toxics.Reset{})
	r := newV1Rig(t, Options{Profiles: map[string][]toxics.Fault{"p": {reset}}})
	status, text := r.send(r.url, "POST /v1/faults", strings.Repeat(" ", MaxRequest+1), "Expect: 100-continue")
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	assert.Contains(t, text, "limit of 8 MiB")
	assert.Contains(t, r.must(400, "POST /v1/scopes", `{"ttl": "169h"}`), "limit of 7 days")
	// What lies past the limit is not even looked at.
	assert.Contains(t, r.must(429, "POST /v1/faults", "["+strings.Repeat(`"p",`, hub.MaxFaults+1)+`"unknown"]`), "limit of 10000 faults")
	assert.Empty(t, r.Hub.Faults())
	cp, err := r.Hub.Link("cp")
	require.NoError(t, err)
	var idle hub.Config
	require.NoError(t, idle.Upstream.UnmarshalText([]byte(cp.Listen)))
	for i := range hub.MaxLinks - 1 {
		_, err := r.Hub.Add(fmt.Sprint(i), idle, false)
		require.NoError(t, err)
	}
	assert.Contains(t, r.must(429, "POST /v1/links", `{"name": "x", "stub": {"/": "x"}}`), "limit of 10000 links")
	for range hub.MaxScopes {
		_, err := r.Hub.OpenScope(control.ScopeSpec{})
		require.NoError(t, err)
	}
	assert.Contains(t, r.must(429, "POST /v1/scopes", `{}`), "limit of 10000 scopes")
}
