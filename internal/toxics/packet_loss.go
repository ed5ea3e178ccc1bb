package toxics

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// DefaultLossRate is Toxiproxy's.
const DefaultLossRate Chance = 0.1

// PacketLoss drops chunks of the stream. It acts above TCP, so nothing is sent again, and the reader meets a hole.
type PacketLoss struct {
	alwaysValid
	LossRate    *Chance `key:"loss_rate,short" doc:"The chance that a chunk is dropped, such as 10% or 0.1; true is 10%"`
	Correlation Chance  `key:"correlation" doc:"Added to that chance after a chunk that was dropped"`
	OneWay
}

// Chance is from 0 to 1, and may be written as a percentage.
type Chance float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Chance) UnmarshalText(text []byte) error {
	number, isPercent := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return fmt.Errorf("want a chance from 0 to 1, or from 0%% to 100%%, not %q", text)
	}
	*c = Chance(value)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (c Chance) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.10g%%", float64(c)*100), nil
}

// Stage implements StreamEffect.
func (l *PacketLoss) Stage() Stage {
	return Stage{Acts: never, Bind: func(seed, n uint64, hit func()) toxiproxy.Toxic { return &chunkDropper{l, seed, n, hit} }}
}

type chunkDropper struct {
	*PacketLoss
	seed, connection uint64
	hit              func()
}

type losses struct {
	random      *rand.Rand
	droppedLast bool
}

// NewState implements Toxiproxy's StatefulToxic.
func (d *chunkDropper) NewState() any { return &losses{random: draw(^d.seed, d.connection)} } // apart from the trigger's draws

// Pipe implements Toxiproxy's Toxic.
func (d *chunkDropper) Pipe(stub *toxiproxy.ToxicStub) {
	state, rate := stub.State.(*losses), *cmp.Or(d.LossRate, new(DefaultLossRate))
	filter(stub, func([]byte) bool {
		chance := rate
		if state.droppedLast {
			chance += d.Correlation
		}
		state.droppedLast = state.random.Float64() < float64(chance)
		if state.droppedLast {
			d.hit()
		}
		return !state.droppedLast
	})
}
