package toxics

import (
	"fmt"
	"hash/fnv"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Active is a fault that is in place. Its settings never change: an update
// makes a new Active that shares the old one's FaultState.
type Active struct {
	Fault
	*FaultState
	Baggage string // if set, only requests that carry this scope are touched
	// ByDestination says that Link is a pattern for what captured programs call.
	ByDestination bool
	seed          uint64
}

// FaultState is what a fault keeps from when it is injected until it is cleared.
type FaultState struct {
	matched, hits atomic.Uint64
	mayBeMet      atomic.Bool
	began         time.Time
	cleared       chan struct{}

	quota quota
}

// Activate readies f. Its choices depend on the seed and on f alone.
func Activate(f Fault, seed uint64) *Active {
	h := fnv.New64a()
	fmt.Fprint(h, seed, f.Link, f.Kind.Name, f.Match.route(), conf.Encode(f.Effect).JSON())
	return &Active{Fault: f, FaultState: &FaultState{began: time.Now(), cleared: make(chan struct{})}, seed: h.Sum64()}
}

// Next counts one more match, and returns its number.
func (s *FaultState) Next() uint64 { return s.matched.Add(1) }

// Fires reports whether the fault picks its nth match.
func (a *Active) Fires(n uint64) bool { return a.fires(a.seed, n) }

// Stage says how to run a connection fault on its nth connection. It may report its hit itself.
func (a *Active) Stage(n uint64, hit func()) Stage {
	stage := a.Effect.(StreamEffect).Stage()
	if stage.Bind != nil {
		stage.Toxic = stage.Bind(a.seed, n, hit)
	}
	return stage
}

// DropsPackets reports whether the kernel has a part in the fault.
func (f *Fault) DropsPackets() bool {
	stream, isStream := f.Effect.(StreamEffect)
	return isStream && stream.Stage().DropsPackets
}

// ActsOnIdle reports whether a connection fault must meet each connection at once,
// to count it, time it or close it. Any other can wait for the connection's next byte.
func (a *Active) ActsOnIdle() bool {
	stage := a.Effect.(StreamEffect).Stage()
	return stage.Eager || stage.Lossy || stage.AfterIdle > 0 || stage.DropsPackets || a.Counts()
}

// Hit counts one time that the fault took effect.
func (s *FaultState) Hit() { s.hits.Add(1) }

// AddHits counts several.
func (s *FaultState) AddHits(n uint64) { s.hits.Add(n) }

// Hits is how often the fault took effect.
func (s *FaultState) Hits() uint64 { return s.hits.Load() }

// SetMayBeMet notes that a client may have met the fault in a way that cannot be counted.
func (s *FaultState) SetMayBeMet() { s.mayBeMet.Store(true) }

// MayBeMet reports whether SetMayBeMet was called.
func (s *FaultState) MayBeMet() bool { return s.mayBeMet.Load() }

// Clear releases whatever the fault holds. Call it once.
func (s *FaultState) Clear() { close(s.cleared) }

// Cleared is closed by Clear.
func (s *FaultState) Cleared() <-chan struct{} { return s.cleared }

// IsCleared reports whether Clear was called.
func (s *FaultState) IsCleared() bool {
	select {
	case <-s.cleared:
		return true
	default:
		return false
	}
}
