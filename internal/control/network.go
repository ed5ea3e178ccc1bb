// Package control is what can be asked of a set of links, wherever they run.
package control

import (
	"context"
	"time"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Network is a set of links that faults can be put on: a hub in this process, or a running server.
type Network interface {
	// Links lists the links by name.
	Links(ctx context.Context) ([]Link, error)
	// OpenScope starts a scope, with all of its first faults or not at all.
	OpenScope(ctx context.Context, spec ScopeSpec) (ScopeStatus, error)
	// Inject adds all of faults or none. An empty scope means that they stand alone.
	Inject(ctx context.Context, scope string, faults []toxics.Fault) ([]FaultStatus, error)
	// Clear ends one fault, and returns its last status.
	Clear(ctx context.Context, id string) (FaultStatus, error)
	// CloseScope ends a scope and its faults, and returns their last status.
	CloseScope(ctx context.Context, name string) (ScopeStatus, error)
	// Now returns the journal's end. Two are equal if nothing began between them.
	Now(ctx context.Context) (Cursor, error)
	// Read returns journal entries, oldest first.
	Read(ctx context.Context, q Query) (Page, error)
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
	Servers  int       `json:"servers,omitempty"` // that have it, among several
	Expired  bool      `json:"expired,omitempty"` // its `for` ran out; its scope keeps it for the count
}

// ScopeSpec asks for a scope.
type ScopeSpec struct {
	Name    string          `key:"name" doc:"The default is a random name"`
	TTL     time.Duration   `key:"ttl" doc:"The scope ends this long after it was last renewed"`
	Baggage bool            `key:"baggage" doc:"Touch only requests whose baggage header has faultproxy=<name>"`
	Faults  []toxics.Fault  `key:"faults" doc:"The first faults"`
	Digests []toxics.Digest `key:"digests" doc:"Parts of request bodies to journal sums of, for as long as it lasts"`
}

// ScopeStatus is a scope as it stands.
type ScopeStatus struct {
	Name    string        `json:"name"`
	Baggage bool          `json:"baggage"`
	Expires time.Time     `json:"expires,omitzero"`
	Mark    uint64        `json:"mark"` // the journal's position when the scope began
	Faults  []FaultStatus `json:"faults"`
}

// Link is a link as it stands.
type Link struct {
	Name         string `json:"name"`
	Listen       string `json:"listen"`
	URL          string `json:"url"`
	Upstream     string `json:"upstream"` // empty for a stub
	ProtocolName string `json:"protocol"`
	Enabled      bool   `json:"enabled"`
	// Refusing says why a new connection would fail now: disabled, down, unreachable, or upstream if the last dial failed.
	Refusing string `json:"refusing,omitempty"`
	// Trust is the PEM certificates that a client must trust, if the link ends TLS.
	Trust string `json:"trust,omitempty"`

	// Captured is nil unless programs are brought to the link, which then has no address.
	Captured *Captured `json:"captured,omitempty"`

	relay.Traffic
	// Unparsed counts what clients sent that was not the link's protocol, and so was seen by no request fault.
	Unparsed int64 `json:"bytes_unparsed"`
	// Hits counts, by kind, the hits of every fault that the link has had.
	Hits map[string]uint64 `json:"hits"`
}

// Captured is what is known of a link to which programs are brought.
type Captured struct {
	To         string `json:"to"`                    // the destination that was last asked for
	Outside    bool   `json:"outside,omitempty"`     // it is beyond loopback, and nothing has been put in its place
	PlayedBack bool   `json:"played_back,omitempty"` // from a recording
	LookedUp   bool   `json:"looked_up,omitempty"`   // its name was, in a way that the dns fault can fail
	ByProxy    bool   `json:"by_proxy,omitempty"`    // through the forward proxy, where a refusal shows as a reset and a failed lookup as a 502
	// Unopened says why its TLS cannot be opened, if it cannot.
	Unopened string `json:"unopened,omitempty"`
	// Undecided says that a handshake is under way which will show that.
	Undecided bool `json:"undecided,omitempty"`
	// Missed counts the calls that the recording had no answer to, and LastMiss explains one.
	Missed   int    `json:"missed,omitempty"`
	LastMiss string `json:"last_miss,omitempty"`
}

// Protocol is what clients speak to the link.
func (l Link) Protocol() *proto.Protocol { return protocols.Named(l.ProtocolName) }
