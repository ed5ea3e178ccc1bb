package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests cover what no replay reaches. The replays cover the diagnoses.

type env map[string]string

func (e env) get(name string) string { return e[name] }

type fixture struct {
	t      *testing.T
	url    string
	header http.Header
	data   folder
	log    *syncBuffer
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// start runs a tenant whose control plane is cp.
func start(t *testing.T, cp http.HandlerFunc, changes env) fixture {
	t.Helper()
	upstream := httptest.NewServer(cp)
	t.Cleanup(upstream.Close)
	vars := env{"CP_UPSTREAM_URL": upstream.URL, "ADMIN_TOKEN": "secret", "RETRY_WAIT": "1ms", "DATA_DIR": t.TempDir()}
	maps.Copy(vars, changes)
	cfg, err := loadConfig(vars.get)
	require.NoError(t, err)
	data, err := openStore(t.Context(), cfg)
	require.NoError(t, err)
	log := new(syncBuffer)
	server := httptest.NewServer(newTenant(cfg, data, slog.New(slog.NewTextHandler(log, nil))).routes())
	t.Cleanup(server.Close)
	return fixture{t, server.URL, http.Header{"Authorization": {"Bearer secret"}}, folder(cfg.dataDir), log}
}

func (f fixture) send(route, body string) (int, string) {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	require.NoError(f.t, err)
	req.Header = f.header
	resp, err := http.DefaultClient.Do(req)
	require.NoError(f.t, err)
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	require.NoError(f.t, err)
	return resp.StatusCode, string(reply)
}

func (f fixture) expect(route, body string, status int, text string) {
	f.t.Helper()
	gotStatus, got := f.send(route, body)
	assert.Equal(f.t, status, gotStatus, "%s: %s", route, got)
	assert.Contains(f.t, got, text, route)
}

func (f fixture) create(body string) workspace {
	f.t.Helper()
	status, reply := f.send("POST /workspaces", body)
	require.Equal(f.t, http.StatusCreated, status, reply)
	var ws workspace
	require.NoError(f.t, json.Unmarshal([]byte(reply), &ws))
	return ws
}

// form encodes one file, and sets the Content-Type that goes with it.
func (f fixture) form(field, name, content string) string {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile(field, name)
	require.NoError(f.t, err)
	_, err = io.WriteString(part, content)
	require.NoError(f.t, err)
	require.NoError(f.t, form.Close())
	f.header.Set("Content-Type", form.FormDataContentType())
	return body.String()
}

// echo confirms every registration.
func echo(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestBadSettingsAreNamed(t *testing.T) {
	_, err := loadConfig(env{"TENANT_ENV": "production", "PEERS_DEADLINE": "10", "CANVAS_PROXY_URL": "canvas:80", "TENANT_BUG": "typo"}.get)
	for _, name := range []string{"SECRETS_ENCRYPTION_KEY", "CP_UPSTREAM_URL", "PEERS_DEADLINE", "CANVAS_PROXY_URL", "TENANT_BUG"} {
		assert.ErrorContains(t, err, name)
	}
}

func TestDefaults(t *testing.T) {
	cfg, err := loadConfig(env{"CP_UPSTREAM_URL": "http://127.0.0.1:1"}.get)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:8080", cfg.addr)
	assert.Equal(t, 10*time.Second, cfg.peersDeadline)
}

func TestAuthFailsClosed(t *testing.T) {
	cp := func(http.ResponseWriter, *http.Request) { t.Error("a call reached the control plane") }
	wrong, unset := start(t, cp, env{"ADMIN_TOKEN": "other"}), start(t, cp, env{"ADMIN_TOKEN": ""})
	for _, route := range []string{
		"POST /workspaces", "GET /workspaces", "GET /workspaces/a/peers",
		"POST /workspaces/a/files", "GET /workspaces/a/files", "GET /workspaces/a/files/b",
	} {
		wrong.expect(route, `{"name":"a"}`, http.StatusUnauthorized, "bad_token")
		unset.expect(route, `{"name":"a"}`, http.StatusServiceUnavailable, "ADMIN_TOKEN")
	}
}

func TestWrongShapes(t *testing.T) {
	for _, body := range []string{`{}`, `null`, `""`, `[1]`, `[null]`, `[{}]`, `[{"id":"a"}]`, `[{"id":1,"name":"a"}]`, `{"id":"other"}`} {
		f := start(t, reply(body), nil)
		f.expect("GET /workspaces/a/peers", "", http.StatusBadGateway, "wrong_shape")
		f.expect("POST /workspaces", `{"name":"a"}`, http.StatusBadGateway, "wrong_shape")
		f.expect("GET /workspaces", "", http.StatusOK, "[]")
	}
}

func TestRetryWaitsForRetryAfter(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	f := start(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		reply(`[{"id":"b","name":"beta"}]`)(w, r)
	}, nil)
	began := time.Now()
	f.expect("GET /workspaces/a/peers", "", http.StatusOK, "beta")
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
}

func TestWaitsDouble(t *testing.T) {
	policy := retryPolicy{firstWait: time.Second, honourRetryAfter: true}
	now := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"0"}}}
	assert.InDelta(t, 1.125, policy.wait(1, now).Seconds(), 0.125)
	assert.InDelta(t, 2.25, policy.wait(2, nil).Seconds(), 0.25)
}

func TestStalledBodyIsATimeout(t *testing.T) {
	f := start(t, func(w http.ResponseWriter, r *http.Request) {
		reply("[")(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, env{"PEERS_DEADLINE": "100ms", "UPSTREAM_DEADLINE": "100ms"})
	f.expect("GET /workspaces/a/peers", "", http.StatusGatewayTimeout, "timed out")
	f.expect("GET /cp/auth/me", "", http.StatusGatewayTimeout, "timed out")
}

func TestCreateMakesItsOwnID(t *testing.T) {
	f := start(t, echo, nil)
	ws := f.create(`{"id":"mine","name":"alpha"}`)
	assert.NotEqual(t, "mine", ws.ID)
	f.expect("GET /workspaces", "", http.StatusOK, ws.ID)
	f.expect("POST /workspaces", `{"title":"alpha"}`, http.StatusBadRequest, `\"name\"`)
	f.expect("POST /workspaces", `{"name":"a\u0000"}`, http.StatusBadRequest, "NUL")
}

func TestFiles(t *testing.T) {
	f := start(t, echo, nil)
	id := f.checkFiles()
	require.NoError(t, os.RemoveAll(f.data.path("files", id)))
	f.expect("GET /workspaces/"+id+"/files", "", http.StatusServiceUnavailable, "storage_error")
}

// checkFiles holds a store to the contract of the file routes, and returns the workspace that it made.
func (f fixture) checkFiles() (id string) {
	const content = "\x00\xff\r\n<html>"
	id = f.create(`{"name":"alpha"}`).ID
	files := "/workspaces/" + id + "/files"

	f.expect("POST "+files, f.form("file", "a.bin", content), http.StatusBadRequest, `unknown field \"file\"`)
	f.expect("POST "+files, f.form("files", "..", content), http.StatusBadRequest, "not a file name")
	whole := f.form("files", "a.bin", content)
	f.expect("POST "+files, whole[:len(whole)-20], http.StatusBadRequest, "whole multipart")
	f.expect("GET "+files, "", http.StatusOK, "[]")

	f.expect("POST "+files, whole, http.StatusCreated, `[{"name":"a.bin","size":10}]`)
	f.expect("GET "+files, "", http.StatusOK, `[{"name":"a.bin","size":10}]`)
	_, got := f.send("GET "+files+"/a.bin", "")
	assert.Equal(f.t, content, got)
	f.expect("GET "+files+"/b.bin", "", http.StatusNotFound, `no file \"b.bin\"`)
	f.expect("GET /workspaces/nobody/files", "", http.StatusNotFound, `no workspace \"nobody\"`)
	f.expect("GET /workspaces/nobody/files/a.bin", "", http.StatusNotFound, `no workspace \"nobody\"`)
	f.expect("POST /workspaces/nobody/files", whole, http.StatusNotFound, `no workspace \"nobody\"`)

	f.expect("POST "+files, f.form("files", "a.bin", ""), http.StatusCreated, `"size":0`)
	f.expect("POST "+files, f.form("files", "B.bin", "b"), http.StatusCreated, `"size":1`)
	f.expect("GET "+files, "", http.StatusOK, `[{"name":"B.bin","size":1},{"name":"a.bin","size":0}]`)
	status, got := f.send("GET "+files+"/a.bin", "")
	assert.Equal(f.t, http.StatusOK, status)
	assert.Empty(f.t, got)
	return id
}
