package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

type workspace struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Team string `json:"team"`
}

type registration struct {
	Workspace      workspace `json:"workspace"`
	IdempotencyKey string    `json:"idempotency_key"`
}

var errKeyReused = errors.New("this Idempotency-Key was used for another workspace")

// A registry keeps registrations in one file. Only an idempotency key marks a
// request as a repeat: without one, a workspace sent twice is listed twice.
type registry struct {
	file string

	mu      sync.Mutex
	entries []registration
}

func openRegistry(dir string) (*registry, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	r := &registry{file: filepath.Join(dir, "registrations.json")}
	saved, err := os.ReadFile(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(saved, &r.entries); err != nil {
		return nil, fmt.Errorf("%s: %w", r.file, err)
	}
	return r, nil
}

func (r *registry) add(entry registration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := slices.IndexFunc(r.entries, func(e registration) bool { return e.IdempotencyKey == entry.IdempotencyKey })
	if entry.IdempotencyKey != "" && earlier >= 0 {
		if r.entries[earlier] != entry {
			return errKeyReused
		}
		return nil
	}
	entries := append(slices.Clip(r.entries), entry)
	if err := r.save(entries); err != nil {
		return err
	}
	r.entries = entries
	return nil
}

// save renames a finished file into place, so a kill never leaves half of one.
func (r *registry) save(entries []registration) error {
	encoded, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.file+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(r.file+".new", r.file)
}

// peers lists the other workspaces of id's team, oldest first.
func (r *registry) peers(id string) (peers []workspace, registered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	self := slices.IndexFunc(r.entries, func(e registration) bool { return e.Workspace.ID == id })
	if self < 0 {
		return nil, false
	}
	peers = []workspace{}
	for _, e := range r.entries {
		if e.Workspace.ID != id && e.Workspace.Team == r.entries[self].Workspace.Team {
			peers = append(peers, e.Workspace)
		}
	}
	return peers, true
}

func (r *registry) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.entries)
}
