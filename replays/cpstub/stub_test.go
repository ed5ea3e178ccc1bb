package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An exchange is a request, and the status and some of the text of its reply.
type exchange struct {
	route, key, body string
	status           int
	reply            string
}

// play starts a stub on dir and makes each exchange in turn.
func play(t *testing.T, dir string, exchanges []exchange) {
	t.Helper()
	registry, err := openRegistry(dir)
	require.NoError(t, err)
	server := httptest.NewServer((&stub{registry: registry}).routes())
	defer server.Close()
	for _, e := range exchanges {
		method, path, _ := strings.Cut(e.route, " ")
		req, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(e.body))
		require.NoError(t, err)
		req.Header.Set("Idempotency-Key", e.key)
		resp, err := server.Client().Do(req)
		require.NoError(t, err)
		reply, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, e.status, resp.StatusCode, "%+v", e)
		assert.Contains(t, string(reply), e.reply, "%+v", e)
	}
}

const (
	alpha = `{"id":"a","name":"alpha","team":""}`
	beta  = `{"id":"b","name":"beta","team":""}`
)

func TestRegistrationsAndKeysSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	play(t, dir, []exchange{
		{"POST /registry", "k1", alpha, 201, alpha},
		{"POST /registry", "k2", beta, 201, beta},
		{"POST /registry", "k3", `{"id":"c","name":"gamma","team":"other"}`, 201, "gamma"},
		{"POST /registry", "k4", `{}`, 400, "an id and a name"},
	})
	play(t, dir, []exchange{
		{"POST /registry", "k2", beta, 201, beta},
		{"POST /registry", "k2", alpha, 422, "another workspace"},
		{"GET /registry/a/peers", "", "", 200, "[" + beta + "]"},
		{"GET /registry/c/peers", "", "", 200, "[]"},
		{"GET /registry/z/peers", "", "", 404, "no such workspace"},
		{"POST /registry", "", beta, 201, beta},
		{"GET /__stub/state", "", "", 200, `"registrations":4`},
	})
}

func TestToggles(t *testing.T) {
	play(t, t.TempDir(), []exchange{
		{"POST /registry", "k1", alpha, 201, alpha},
		{"POST /__stub/peers", "", "[" + beta + "]", 200, "beta"},
		{"POST /__stub/peers", "", "{}", 400, "JSON array"},
		{"GET /registry/a/peers", "", "", 200, "[" + beta + "]"},
		{"POST /__stub/peers", "", "null", 200, `"peers":null`},
		{"POST /__stub/mode?peers=401", "", "", 200, `"peers_mode":"401"`},
		{"POST /__stub/mode?peers=418", "", "", 400, "unknown peers mode"},
		{"GET /registry/a/peers", "", "", 401, "mode is 401"},
		{"POST /__stub/mode?peers=", "", "", 200, `"peers_mode":""`},
		{"GET /registry/a/peers", "", "", 200, "[]"},
		{"POST /cp/admin/tenants/redeploy-fleet", "", "", 200, `"ok":true`},
		{"GET /cp/admin/tenants/redeploy-fleet", "", "", 501, "add GET /cp/admin/tenants/redeploy-fleet"},
		{"GET /__stub/state", "", "", 200, `"redeploys":1`},
	})
}
