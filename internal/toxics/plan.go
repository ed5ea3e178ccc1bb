package toxics

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// RequestEffect is a kind that acts on single requests, in any protocol that has them.
type RequestEffect interface {
	Effect
	// plan adds the effect's part to p, for the fault's nth match.
	plan(p *Plan, a *Active, n uint64)
}

// Plan is what the faults that picked one request do with it.
type Plan struct {
	Delays []Hold
	// Stop is the fault that keeps the request from the upstream: Fate says how.
	Stop    *Active
	Fate    Fate
	HangFor time.Duration // zero is for ever
	Answer  Answer

	Drop    *Active // loses the reply
	Repeat  *Active // sends the request twice
	Shapers []*Active
	// ReadsReply asks for a reply in an encoding that a shaper can read.
	ReadsReply bool
	// CountsMessages asks for one that is not compressed at all.
	CountsMessages bool
}

// Fate is what becomes of a request.
type Fate int

// The fates.
const (
	Forwarded Fate = iota
	Hung
	WasReset
	Answered
)

// Hold is one wait before a request goes on.
type Hold struct {
	Fault *Active
	For   time.Duration
}

// Answer is a reply that the link gives in the upstream's place.
type Answer struct {
	Status int
	Header http.Header
	Body   string     // or the text of Code
	Code   string     // a database's own error
	Fatal  bool       // the error ends the session
	GoAway *HTTP2Code // in place of all that
}

// Decide lets each fault in turn pick the request, until one stops it.
// It returns nil if none does.
func Decide(faults []*Active, c *Call) *Plan {
	var p *Plan
	for _, a := range faults {
		if a.Baggage != "" && !journal.InScope(c.header(), a.Baggage) || !a.Match.Matches(c) {
			continue
		}
		if picky, ok := a.Effect.(interface{ suits(*Call) bool }); ok && !picky.suits(c) {
			continue
		}
		n := a.Next()
		if !a.Fires(n) {
			continue
		}
		if p == nil {
			p = new(Plan)
		}
		a.Effect.(RequestEffect).plan(p, a, n)
		if p.Stop != nil {
			break
		}
	}
	return p
}

// Shaper is a kind that changes an HTTP reply on its way to the client.
type Shaper interface {
	RequestEffect
	// Shape changes r. It calls hit if and when that makes a difference.
	Shape(ctx context.Context, r *Reply, a *Active, hit func()) error
}

// shapesReply gives a Shaper its plan method.
type shapesReply struct{}

func (shapesReply) plan(p *Plan, a *Active, _ uint64) { p.Shapers = append(p.Shapers, a) }

// Reply is an HTTP reply without its framing, which the link writes afresh.
type Reply struct {
	Header http.Header
	Body   io.Reader // nil if the reply may not have one
	Length int64     // -1 if unknown
	// WebSocket says that Body is the frames that follow a handshake.
	WebSocket bool
	// Trailer, if set by the time Body ends, takes the place of the rest of an HTTP/2 reply.
	Trailer http.Header
	// ClientLeft, unless it is nil, is closed when the client does, which need not end the context.
	ClientLeft <-chan struct{}
	// Read reads a body into memory, as far as there is room. Its length may be -1.
	Read func(body io.Reader, length int64) (held []byte, whole bool, err error)
}

// Hold reads the body, or as much as may be held of it, and leaves it to be read again.
func (r *Reply) Hold() (held []byte, whole bool, err error) {
	held, whole, err = r.Read(r.Body, r.Length)
	r.Body = io.MultiReader(bytes.NewReader(held), r.Body)
	return held, whole, err
}

// Wait pauses for d, or less if the fault is cleared. It fails only if ctx ends.
func (s *FaultState) Wait(ctx context.Context, d time.Duration) error {
	const lastStretch = 2 * time.Millisecond
	until, timer := time.Now().Add(d), time.NewTimer(d-lastStretch)
	defer timer.Stop()
	select {
	case <-timer.C:
		sleepExactly(until)
	case <-s.cleared:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// NeedsNoUpstream reports an HTTP fault that stands in for the upstream, and so can act where that is not running.
func (f *Fault) NeedsNoUpstream() bool {
	switch f.Effect.(type) {
	case *Status, *RateLimit, *GRPCStatus, *Hang:
		return true
	}
	return false
}
