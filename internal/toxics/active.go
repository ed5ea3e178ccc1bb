package toxics

import (
	"fmt"
	"hash/fnv"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Active is a fault that is in place. Its settings never change: an update
// makes a new Active that shares the old one's Life.
type Active struct {
	Fault
	*Life
	Baggage string // if set, only requests that carry this scope are touched
	seed    uint64
}

// Life is what a fault keeps from when it is injected until it is cleared.
type Life struct {
	matched, hits atomic.Uint64
	cleared       chan struct{}
	quota         quota
}

// Activate readies f. Its choices depend on the seed and on f alone.
func Activate(f Fault, seed uint64) *Active {
	h := fnv.New64a()
	fmt.Fprint(h, seed, f.Link, f.Kind.Name, f.Match.route(), conf.Encode(f.Effect).JSON())
	return &Active{Fault: f, Life: &Life{cleared: make(chan struct{})}, seed: h.Sum64()}
}

// Next counts one more match, and returns its number.
func (l *Life) Next() uint64 { return l.matched.Add(1) }

// Fires reports whether the fault picks its nth match.
func (a *Active) Fires(n uint64) bool { return a.fires(a.seed, n) }

// Stage says how to run a connection fault, which may report its hit itself.
func (a *Active) Stage(hit func()) Stage {
	stage := a.Effect.(StreamEffect).Stage()
	if stage.Bind != nil {
		stage.Toxic = stage.Bind(a.seed, hit)
	}
	return stage
}

// ActsOnIdle reports whether a connection fault must meet each connection at once,
// to count it, time it or close it. Any other can wait for the connection's next byte.
func (a *Active) ActsOnIdle() bool {
	stage := a.Effect.(StreamEffect).Stage()
	return stage.Eager || stage.Lossy || a.Counts()
}

// Hit counts one time that the fault took effect.
func (l *Life) Hit() { l.hits.Add(1) }

// AddHits counts several.
func (l *Life) AddHits(n uint64) { l.hits.Add(n) }

// Hits is how often the fault took effect.
func (l *Life) Hits() uint64 { return l.hits.Load() }

// Clear releases whatever the fault holds. Call it once.
func (l *Life) Clear() { close(l.cleared) }

// Cleared is closed by Clear.
func (l *Life) Cleared() <-chan struct{} { return l.cleared }

// IsCleared reports whether Clear was called.
func (l *Life) IsCleared() bool {
	select {
	case <-l.cleared:
		return true
	default:
		return false
	}
}
