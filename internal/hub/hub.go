// Package hub holds the links of one process, with their faults.
package hub

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// The limits of one hub.
const (
	MaxLinks    = 10_000
	MaxFaults   = 10_000
	MaxScopes   = 10_000
	MaxHeld     = 64 << 20  // bytes of bodies that faults hold whole
	MaxSettings = 256 << 20 // bytes of text in faults and stubs
)

// The reasons for which a hub refuses a call.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrLimit    = errors.New("over a limit")
)

type refusal struct {
	error
	reason error
}

func (r refusal) Unwrap() []error { return []error{r.error, r.reason} }

func refuse(reason error, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), reason}
}

// Hub is a set of links with their faults, scopes and journal. Its methods
// change nothing when they refuse, and never wait for a link's peers.
type Hub struct {
	seed   uint64
	shared relay.Shared
	held   *semaphore.Weighted

	mu       sync.Mutex
	links    map[string]*link
	faults   map[string]*placed
	scopes   map[string]*scope
	lastID   uint64
	settings int      // bytes
	capture  *capture // nil unless programs are captured
}

// New returns a hub with no links. The seed decides every random choice of its faults.
func New(seed uint64, record *journal.Journal) *Hub {
	return &Hub{seed: seed, shared: relay.Shared{Journal: record}, held: semaphore.NewWeighted(MaxHeld), links: map[string]*link{}, faults: map[string]*placed{}, scopes: map[string]*scope{}}
}

// Journal is the hub's record.
func (h *Hub) Journal() *journal.Journal { return h.shared.Journal }

// Open adds a link and starts to listen.
func (h *Hub) Open(name string, config Config) (Status, error) { return h.Add(name, config, true) }

// Add adds a link. One that is not enabled holds no port.
func (h *Hub) Add(name string, config Config, enabled bool) (Status, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.links[name] != nil:
		return Status{}, refuse(ErrExists, "link %q already exists", name)
	case len(h.links) >= MaxLinks:
		return Status{}, refuse(ErrLimit, "the limit of %d links is reached", MaxLinks)
	}
	l := h.newLink(name)
	start := func() error { return l.configure(config, enabled) }
	if config.Capture != "" && h.capture != nil {
		start = func() error { return h.declare(l, config) }
	}
	if err := start(); err != nil {
		l.stop()
		h.settings -= l.size
		return Status{}, err
	}
	h.links[name] = l

	return l.status(), nil
}

// Configure changes a link, which keeps its faults. Its connections close
// unless it stays enabled with the same settings.
func (h *Hub) Configure(name string, config Config, enabled bool) (Status, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l, err := h.find(name)
	if err == nil {
		err = l.configure(config, enabled)
	}
	if err != nil {
		return Status{}, err
	}
	return l.status(), nil
}

// Remove closes a link and ends its faults. It returns once its connections have ended.
func (h *Hub) Remove(name string) error {
	l, err := h.take(name)
	if l != nil {
		l.conns.Wait() // without the lock, since a connection may be calling the hub
	}
	return err
}

func (h *Hub) take(name string) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l, err := h.find(name)
	if err != nil {
		return nil, err
	}
	l.stop()
	delete(h.links, name)
	if l.captured != nil {
		h.capture.forget(l)
	}
	h.settings -= l.size
	return l, h.remove(l.own(), cleared)
}

func (h *Hub) checkRoom(size int) error {
	if h.settings+size > MaxSettings {
		return refuse(ErrLimit, "the limit of %d MiB of text in faults and stubs is reached", MaxSettings>>20)
	}
	return nil
}

func (h *Hub) find(name string) (*link, error) {
	if l := h.links[name]; l != nil {
		return l, nil
	}
	return nil, refusal{conf.Unknown("link", name, slices.Collect(maps.Keys(h.links))), ErrNotFound}
}

// Link returns one link's status.
func (h *Hub) Link(name string) (Status, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l, err := h.find(name)
	if err != nil {
		return Status{}, err
	}
	return l.status(), nil
}

// Links lists the links by name.
func (h *Hub) Links() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]Status, 0, len(h.links))
	for _, name := range slices.Sorted(maps.Keys(h.links)) {
		all = append(all, h.links[name].status())
	}
	return all
}

// Close ends every link, fault and scope, and waits for their goroutines.
func (h *Hub) Close() {
	// A connection may add a link while its own is being removed.
	for links := h.Links(); len(links) > 0; links = h.Links() {
		for _, l := range links {
			_ = h.Remove(l.Name) // another caller may have been first
		}
	}
	_, _ = h.ClearAll("")
	if h.capture != nil && h.capture.player != nil {
		h.capture.player.Close()
	}
}

// CloseConns closes the connections of every link. It waits for nothing.
func (h *Hub) CloseConns() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.links {
		l.conns.CloseConns()
	}
}
