package toxics

import (
	"fmt"
	"strings"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// StreamEffect is a kind that acts on the bytes of a connection.
type StreamEffect interface {
	Effect
	// Covers reports whether the effect acts on that direction.
	Covers(Direction) bool
	// Stage says how to run the effect.
	Stage() Stage
}

// Stage is a toxic and what the relay must know to run it.
type Stage struct {
	Toxic toxiproxy.Toxic
	// Delay, in place of a toxic, says how long each piece of data is to wait.
	Delay func() time.Duration
	// Bind makes the toxic, for one that draws from the seed and reports its own hit.
	Bind func(seed, connection uint64, hit func()) toxiproxy.Toxic
	// AfterIdle keeps the toxic off a connection until that has been idle for so long.
	AfterIdle time.Duration
	// DropsPackets has the kernel drop all that either peer sends.
	DropsPackets bool
	// Eager toxics start on an idle connection; the rest wait for its first byte.
	Eager bool
	// Resets makes the toxic's own close an RST.
	Resets bool
	// Lossy toxics leave a hole in the stream, so clearing one closes the connection.
	Lossy bool
	// Buffered toxics need a deep queue to keep up their throughput.
	Buffered bool
	// Acts says what counts as a hit.
	Acts Acts
	// HoldsClose makes a close that is held count as a hit too.
	HoldsClose bool
	// Spares is the size up to which a chunk passes as it came, and so is no hit.
	Spares int
}

// Acts is the moment at which a toxic has made a difference.
type Acts int

// The moments.
const (
	OnData Acts = iota
	OnClose
	OnCut
	never
)

// when is a, unless the toxic is set to do nothing.
func (a Acts) when(effective bool) Acts {
	if effective {
		return a
	}
	return never
}

// Direction is the way that bytes flow on a link.
type Direction string

// The directions. An empty Direction is Downstream.
const (
	Downstream Direction = "downstream" // towards the client
	Upstream   Direction = "upstream"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Direction) UnmarshalText(text []byte) error {
	*d = Direction(strings.ToLower(string(text)))
	if *d != Downstream && *d != Upstream {
		return fmt.Errorf("stream is upstream or downstream, not %q", text)
	}
	return nil
}

// OneWay is the setting that all of Toxiproxy's toxics share.
type OneWay struct {
	Stream Direction `key:"stream" doc:"downstream (to the client; the default) or upstream"`
}

// Covers implements StreamEffect.
func (o OneWay) Covers(d Direction) bool { return (o.Stream == Upstream) == (d == Upstream) }

// Aim sets the direction.
func (o *OneWay) Aim(d Direction) { o.Stream = d }

// maxTime keeps Toxiproxy's arithmetic on times far from overflow.
const maxTime = 365 * 24 * time.Hour

// checkTime refuses what a toxic that counts in unit would silently round.
func checkTime(name string, d, unit time.Duration) error {
	switch {
	case d < 0 || d > maxTime:
		return fmt.Errorf("%s must be between 0s and a year", name)
	case d%unit != 0:
		return fmt.Errorf("%s counts in steps of %s, and %s is not one", name, unit, d)
	}
	return nil
}

func checkSize(name string, size int64) error {
	if size < 0 {
		return fmt.Errorf("%s cannot be negative", name)
	}
	return nil
}

// filter runs a toxic that waits for nothing: passes may change each chunk, and says whether it goes on.
func filter(stub *toxiproxy.ToxicStub, passes func(data []byte) bool) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			if passes(chunk.Data) {
				stub.Output <- chunk
			}
		}
	}
}
