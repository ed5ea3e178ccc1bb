package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/gorilla/mux"
)

// Workspaces of one team are each other's peers.
type workspace struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Team string `json:"team"`
}

func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])                      // documented never to fail
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // a version 4 UUID
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (t *tenant) createWorkspace(w http.ResponseWriter, r *http.Request) *failure {
	var ws workspace
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&ws); err != nil {
		return badRequest("the body must be a JSON object with a name: %v", err)
	}
	if ws.Name == "" {
		return badRequest(`the field "name" is missing or empty`)
	}
	if strings.ContainsRune(ws.Name+ws.Team, 0) { // Postgres would refuse it, which would read as an outage
		return badRequest("a name or team cannot hold a NUL character")
	}
	ws.ID = newID()
	// The local write goes first because it is the one that can be undone.
	if err := t.store.AddWorkspace(r.Context(), ws); err != nil {
		return storeFailure(err).during("creating the workspace")
	}
	if f := t.cp.register(r, ws); f != nil && !t.cfg.bug.ignoresLostRegistration() {
		if err := t.store.RemoveWorkspace(context.WithoutCancel(r.Context()), ws.ID); err != nil {
			f.Message += fmt.Sprintf("; and workspace %s is left behind: %v", ws.ID, err)
		}
		return f.during("registration")
	}
	writeJSON(w, http.StatusCreated, ws)
	return nil
}

func (t *tenant) listWorkspaces(w http.ResponseWriter, r *http.Request) *failure {
	all, err := t.store.Workspaces(r.Context())
	if err != nil {
		return storeFailure(err).during("listing workspaces")
	}
	writeJSON(w, http.StatusOK, append([]workspace{}, all...))
	return nil
}

type peersReply struct {
	Peers []peer `json:"peers"`
	Count int    `json:"count"`
	Cause string `json:"cause,omitempty"`
	Note  string `json:"note,omitempty"`
	Next  string `json:"next,omitempty"`
}

// listPeers leaves it to the control plane to say which ids exist.
func (t *tenant) listPeers(w http.ResponseWriter, r *http.Request) *failure {
	peers, f := t.cp.peers(r, mux.Vars(r)["id"])
	if f != nil && !t.cfg.bug.readsAsNoPeers(f) {
		return f.during("peer lookup")
	}
	reply := peersReply{Peers: peers, Count: len(peers)}
	if f != nil || len(peers) == 0 {
		reply = peersReply{
			Peers: []peer{}, Cause: "no_peers",
			Note: "the control plane lists no peers: this workspace is isolated",
			Next: "create another workspace in its team",
		}
		t.log.Info(reply.Note, "dependency", controlPlane.name, "cause", reply.Cause, "next", reply.Next, "path", r.URL.Path)
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}
