package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/mux"
)

const hangFor = 60 * time.Second

type stub struct {
	registry *registry

	mu    sync.Mutex
	state state
}

func (s *stub) routes() http.Handler {
	router := mux.NewRouter()
	router.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	}).Methods(http.MethodGet)
	router.HandleFunc("/registry", s.register).Methods(http.MethodPost)
	router.HandleFunc("/registry/{id}/peers", s.listPeers).Methods(http.MethodGet)
	router.HandleFunc("/cp/auth/me", whoAmI).Methods(http.MethodGet)
	router.HandleFunc("/cp/admin/tenants/redeploy-fleet", s.redeploy).Methods(http.MethodPost)
	router.PathPrefix("/cp/").HandlerFunc(notImplemented)
	router.HandleFunc("/__stub/peers", s.togglePeers).Methods(http.MethodPost)
	router.HandleFunc("/__stub/mode", s.toggleMode).Methods(http.MethodPost)
	router.HandleFunc("/__stub/state", s.showState).Methods(http.MethodGet)
	return http.MaxBytesHandler(router, 1<<20)
}

func (s *stub) register(w http.ResponseWriter, r *http.Request) {
	var ws workspace
	if err := readJSON(r, &ws); err != nil || ws.ID == "" || ws.Name == "" {
		writeError(w, http.StatusBadRequest, "the body must be a JSON object with an id and a name")
		return
	}
	switch err := s.registry.add(registration{ws, r.Header.Get("Idempotency-Key")}); {
	case errors.Is(err, errKeyReused):
		writeError(w, http.StatusUnprocessableEntity, err.Error())
	case err != nil:
		writeError(w, http.StatusInternalServerError, err.Error())
	default:
		writeJSON(w, http.StatusCreated, ws)
	}
}

func (s *stub) listPeers(w http.ResponseWriter, r *http.Request) {
	now := s.snapshot()
	peers, registered := s.registry.peers(mux.Vars(r)["id"])
	switch status, failing := modeStatus[now.PeersMode]; {
	case failing:
		if now.PeersMode == modeTimeout {
			select {
			case <-r.Context().Done():
			case <-time.After(hangFor):
			}
		}
		writeError(w, status, "the peers mode is "+now.PeersMode)
	case !registered:
		writeError(w, http.StatusNotFound, "no such workspace has registered")
	case now.Peers != nil:
		writeJSON(w, http.StatusOK, now.Peers)
	default:
		writeJSON(w, http.StatusOK, peers)
	}
}

// whoAmI also shows what the proxies on the way said of the caller.
func whoAmI(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, map[string]string{
		"user":            "harness-user",
		"forwarded_for":   strings.Join(r.Header.Values("X-Forwarded-For"), ", "),
		"forwarded_host":  r.Header.Get("X-Forwarded-Host"),
		"forwarded_proto": r.Header.Get("X-Forwarded-Proto"),
		"real_ip":         r.Header.Get("X-Real-IP"),
	})
}

// redeploy reports success and deploys nothing, as a fleet with a stale image does.
func (s *stub) redeploy(w http.ResponseWriter, _ *http.Request) {
	s.update(func(st *state) { st.Redeploys++ })
	writeJSON(w, http.StatusOK, map[string]bool{"ok": true})
}

func notImplemented(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusNotImplemented, map[string]string{
		"error": "the control plane stub does not have this route",
		"hint":  "add " + r.Method + " " + r.URL.Path + " to replays/cpstub/routes.go",
	})
}

func readJSON[T any](r *http.Request, into *T) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}
