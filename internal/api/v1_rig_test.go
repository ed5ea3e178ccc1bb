package api

import (
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
)

const v1Patience = 15 * time.Second

// v1Rig is a server with one link, "cp", whose stub answers everything with "ok".
type v1Rig struct {
	*Server
	t                *testing.T
	url, cp, logFile string
	client           *apiclient.Client
}

func newV1Rig(t *testing.T, o Options) *v1Rig {
	t.Helper()
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = logFile.Close() })
	o.Hub = cmp.Or(o.Hub, hub.New(1, journal.New(journal.DefaultSize)))
	o.Host, o.Log = "127.0.0.1", slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r := &v1Rig{Server: New(o), t: t, logFile: logFile.Name()}
	server := httptest.NewServer(r.Server)
	t.Cleanup(o.Hub.Close)
	t.Cleanup(server.Close)
	r.url = server.URL
	r.client, err = apiclient.New(r.url, o.Token)
	require.NoError(t, err)
	t.Cleanup(r.client.Close)
	r.cp = v1Decode[hub.Status](t, r.must(201, "POST /v1/links", `{"name": "cp", "stub": {"/**": "ok"}}`)).URL
	return r
}

// send makes a call such as "GET /x". The status is 0 if there was no reply.
func (r *v1Rig) send(base, call, body string, headers ...string) (status int, text string) {
	r.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, base+path, strings.NewReader(body))
	require.NoError(r.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: v1Patience}, Timeout: v1Patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	all, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(all)
}

// must calls the API with its token.
func (r *v1Rig) must(want int, call, body string) string {
	r.t.Helper()
	status, text := r.send(r.url, call, body, "Authorization: Bearer "+r.Token)
	require.Equal(r.t, want, status, "%s: %s", call, text)
	return text
}

// cross sends a GET through the link, and returns its status.
func (r *v1Rig) cross(path string, headers ...string) int {
	r.t.Helper()
	status, _ := r.send(r.cp, "GET "+path, "", headers...)
	return status
}

func (r *v1Rig) targets(query string) (targets []string) {
	r.t.Helper()
	for _, e := range v1Decode[journal.Page](r.t, r.must(200, "GET /v1/journal?"+query, "")).Entries {
		targets = append(targets, e.Target)
	}
	return targets
}

func v1Decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}
