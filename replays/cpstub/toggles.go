package main

import (
	"encoding/json"
	"fmt"
	"net/http"
)

const modeTimeout = "timeout"

// modeStatus is what a peer lookup gets in each mode but the healthy, empty one.
var modeStatus = map[string]int{
	"401":       http.StatusUnauthorized,
	"404":       http.StatusNotFound,
	"500":       http.StatusInternalServerError,
	modeTimeout: http.StatusGatewayTimeout,
}

// state is the reply of every /__stub route.
type state struct {
	PeersMode     string            `json:"peers_mode"`
	Peers         []json.RawMessage `json:"peers"` // nil serves the registry's
	Redeploys     int               `json:"redeploys"`
	Registrations int               `json:"registrations"`
}

func (s *stub) update(change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

func (s *stub) snapshot() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *stub) setMode(mode string) error {
	if _, known := modeStatus[mode]; !known && mode != "" {
		return fmt.Errorf("unknown peers mode %q; use 401, 404, 500, timeout, or nothing for healthy", mode)
	}
	s.update(func(st *state) { st.PeersMode = mode })
	return nil
}

func (s *stub) toggleMode(w http.ResponseWriter, r *http.Request) {
	if err := s.setMode(r.URL.Query().Get("peers")); err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	s.showState(w, r)
}

func (s *stub) togglePeers(w http.ResponseWriter, r *http.Request) {
	var peers []json.RawMessage
	if err := readJSON(r, &peers); err != nil {
		writeError(w, http.StatusBadRequest, "the body must be a JSON array, or null to undo: "+err.Error())
		return
	}
	s.update(func(st *state) { st.Peers = peers })
	s.showState(w, r)
}

func (s *stub) showState(w http.ResponseWriter, _ *http.Request) {
	now := s.snapshot()
	now.Registrations = s.registry.size()
	writeJSON(w, http.StatusOK, now)
}
