// Package har records HTTP exchanges, to be played back.
package har

import (
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/hosts"
)

// MaxSize is the most bytes that are recorded, or read from a file.
const MaxSize = 256 << 20

// Exchange is a request and its reply.
type Exchange struct {
	Destination
	Started time.Time
	Took    time.Duration
	HTTP2   bool

	Method, Host, Target string
	Header               http.Header
	Body                 []byte
	Reply                Reply
}

// Destination is where a request went.
type Destination struct {
	To     string // the name of its link
	Addr   netip.Addr
	Secure bool
}

// Reply is what an upstream answered.
type Reply struct {
	Status          int
	Header, Trailer http.Header
	Body            []byte
	Pauses          []Pause
	End             Ending
}

// Pause is a silence in a stream, after so many bytes.
type Pause struct {
	At           int   `json:"at"`
	Milliseconds int64 `json:"ms"`
}

// Ending is how a body stopped, if it was not whole.
type Ending string

// The endings.
const (
	Open    Ending = "open"    // the client left first
	Cut     Ending = "cut"     // the upstream did
	Missing Ending = "missing" // the file does not have it
)

// URL is what was asked for.
func (x *Exchange) URL() string {
	if x.Secure {
		return "https://" + x.Host + x.Target
	}
	return "http://" + x.Host + x.Target
}

// Tape is exchanges in their order. It is safe for concurrent use.
type Tape struct {
	fetching sync.Mutex

	mu        sync.Mutex
	exchanges []*Exchange
	byKey     map[string][]*Exchange // made when it is first played
	indexed   int
	known     map[string]*Exchange // the first for each destination
	refusals  map[string]error
}

// Add appends exchanges.
func (t *Tape) Add(exchanges ...*Exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[string]*Exchange{}
	}
	for _, x := range exchanges {
		if t.known[x.To] == nil {
			t.known[x.To] = x
		}
	}
	t.exchanges = append(t.exchanges, exchanges...)
}

// Exchanges lists them all.
func (t *Tape) Exchanges() []*Exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.exchanges)
}

// First returns the first exchange with a destination, or nil.
func (t *Tape) First(to string) *Exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known[to]
}

// Address reports whether a host was called, and where it was then, if that is known.
func (t *Tape) Address(host string) (addr netip.Addr, called bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for to, x := range t.known {
		if hosts.Host(to) == host {
			return x.Addr, true
		}
	}
	return addr, false
}

// Refusal is why a destination could not be reached when it was recorded, or nil.
func (t *Tape) Refusal(to string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known[to] != nil {
		return nil
	}
	return t.refusals[to]
}
