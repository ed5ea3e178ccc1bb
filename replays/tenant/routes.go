package main

import (
	"crypto/subtle"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"

	"github.com/gorilla/mux"
)

const orgHeader = "X-Org-Id"

type tenant struct {
	cfg   config
	store store
	cache *cache // nil when there is none
	cp    *cpClient
	log   *slog.Logger
}

func newTenant(cfg config, s store, log *slog.Logger) *tenant {
	return &tenant{cfg: cfg, store: cfg.bug.store(s), cache: newCache(cfg), cp: newCPClient(cfg), log: log}
}

func (t *tenant) routes() http.Handler {
	router := mux.NewRouter()
	router.HandleFunc("/health", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok", "host": r.Host})
	})
	router.HandleFunc("/buildinfo", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"git_sha": gitSHA})
	})
	if !t.cfg.bug.proxiesAdmin() {
		mount(router, "/cp/admin", t.handle(noRoute))
	}
	mount(router, "/cp", t.proxy(controlPlane, t.cfg.cpURL))
	mount(router, "/workspaces", t.guardOrg(t.requireToken(t.api())))
	router.NotFoundHandler = t.guardOrg(t.canvasProxy())
	return router
}

// mount serves a path and everything beneath it.
func mount(router *mux.Router, path string, handler http.Handler) {
	router.Handle(path, handler)
	router.PathPrefix(path + "/").Handler(handler)
}

func (t *tenant) api() http.Handler {
	const one = "/workspaces/{id:[A-Za-z0-9_-]{1,64}}"
	api := mux.NewRouter()
	api.Handle("/workspaces", t.handle(t.createWorkspace)).Methods(http.MethodPost)
	api.Handle("/workspaces", t.handle(t.listWorkspaces)).Methods(http.MethodGet)
	api.Handle(one+"/peers", t.handle(t.listPeers)).Methods(http.MethodGet)
	api.Handle(one+"/files", t.handle(t.uploadFiles)).Methods(http.MethodPost)
	api.Handle(one+"/files", t.handle(t.listFiles)).Methods(http.MethodGet)
	api.Handle(one+"/files/{name}", t.handle(t.downloadFile)).Methods(http.MethodGet)
	api.NotFoundHandler = t.handle(noRoute)
	return api
}

func noRoute(_ http.ResponseWriter, r *http.Request) *failure {
	return notFound("route", r.Method+" "+r.URL.Path)
}

// guardOrg answers a request for another org with a 404 that gives nothing away.
func (t *tenant) guardOrg(next http.Handler) http.Handler {
	if t.cfg.orgID == "" || t.cfg.bug.admitsOtherOrgs() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(r.Header.Values(orgHeader), func(org string) bool { return org != t.cfg.orgID }) {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (t *tenant) requireToken(next http.Handler) http.Handler {
	return t.handle(func(w http.ResponseWriter, r *http.Request) *failure {
		if t.cfg.bug.admits(r, t.cfg.adminToken) {
			next.ServeHTTP(w, r)
			return nil
		}
		if t.cfg.adminToken == "" {
			return &failure{
				status: http.StatusServiceUnavailable, Cause: "auth_not_configured",
				Message: "this tenant has no ADMIN_TOKEN, so it admits nobody", Next: "set ADMIN_TOKEN and restart it",
			}
		}
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t.cfg.adminToken)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return &failure{
				status: http.StatusUnauthorized, Cause: "bad_token",
				Message: "the bearer token is missing or wrong", Next: "send ADMIN_TOKEN in the Authorization header",
			}
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// handle adapts a handler that either replies or returns a failure.
func (t *tenant) handle(handler func(http.ResponseWriter, *http.Request) *failure) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := handler(w, r); f != nil {
			t.fail(w, r, f)
		}
	})
}

// fail tells the log and the user the same thing. The log comes first, so the
// line is there by the time the user has the reply.
func (t *tenant) fail(w http.ResponseWriter, r *http.Request, f *failure) {
	f = t.cfg.bug.diagnosis(f)
	t.logFailure(r, f)
	if f.retryAfter != "" {
		w.Header().Set("Retry-After", f.retryAfter)
	}
	writeJSON(w, f.status, f)
}

func (t *tenant) logFailure(r *http.Request, f *failure) {
	level := slog.LevelInfo
	if f.Dependency != "" || f.status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	t.log.Log(r.Context(), level, f.Message, "dependency", f.Dependency, "cause", f.Cause, "next", f.Next, "path", r.URL.Path)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}
