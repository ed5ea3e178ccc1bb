package link

import (
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Network is a set of links that faults can be put on: a Hub in this process,
// or a running server.
type Network interface {
	// Links lists the links by name.
	Links() ([]Status, error)
	// OpenScope starts a scope, with all of its first faults or not at all.
	OpenScope(ScopeSpec) (ScopeStatus, error)
	// Inject adds all of faults or none. An empty scope means that they stand alone.
	Inject(scope string, faults []toxics.Fault) ([]FaultStatus, error)
	// Clear ends one fault, and returns its last status.
	Clear(id string) (FaultStatus, error)
	// CloseScope ends a scope and its faults, and returns their last status.
	CloseScope(name string) (ScopeStatus, error)
	// Read queries the journal.
	Read(journal.Query) (journal.Page, error)
}

// FaultStatus is a fault as it stands.
type FaultStatus struct {
	ID    string       `json:"id"`
	Scope string       `json:"scope,omitempty"`
	Fault toxics.Fault `json:"fault"`
	Hits  uint64       `json:"hits"`
	// MayBeMet is for down and unreachable: a client may have met the fault in a way that the link cannot count.
	MayBeMet bool      `json:"may_be_met,omitempty"`
	Since    time.Time `json:"since"`
	Expires  time.Time `json:"expires,omitzero"`
	Expired  bool      `json:"expired,omitempty"` // its `for` ran out; its scope keeps it for the count
}

// ScopeSpec asks for a scope.
type ScopeSpec struct {
	Name    string         `key:"name" doc:"The default is a random name"`
	TTL     time.Duration  `key:"ttl" doc:"The scope ends this long after it was last renewed"`
	Baggage bool           `key:"baggage" doc:"Touch only requests whose baggage header has faultproxy=<name>"`
	Faults  []toxics.Fault `key:"faults" doc:"The first faults"`
}

// ScopeStatus is a scope as it stands.
type ScopeStatus struct {
	Name    string        `json:"name"`
	Baggage bool          `json:"baggage"`
	Expires time.Time     `json:"expires,omitzero"`
	Mark    uint64        `json:"mark"` // the journal's position when the scope began
	Faults  []FaultStatus `json:"faults"`
}
