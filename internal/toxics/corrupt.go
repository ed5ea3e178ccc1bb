package toxics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Corrupt flips bits. The first byte that it may touch is always one of them,
// so that a small share still damages a short message.
type Corrupt struct {
	Share Share     `key:"share,short,required" doc:"The share of bytes that get one bit flipped; true is 1%"`
	Skip  conf.Size `key:"skip" doc:"Leave this much of each connection whole; the next byte is always flipped"`
	OneWay
}

// Share is a percentage above zero.
type Share float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "true") {
		text = []byte("1%")
	}
	number, isShare := strings.CutSuffix(string(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !isShare || err != nil {
		return fmt.Errorf("want a share such as 1%%, not %q", text)
	}
	*s = Share(percent)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%v%%", float64(s)), nil }

// Validate implements Effect.
func (c *Corrupt) Validate() error {
	if !(c.Share > 0 && c.Share <= 100) {
		return fmt.Errorf("corrupt takes a share above 0%% and up to 100%%, not %v%%", float64(c.Share))
	}
	return checkSize("skip", int64(c.Skip))
}

// Stage implements StreamEffect.
func (c *Corrupt) Stage() Stage {
	return Stage{Acts: never, Bind: func(seed, _ uint64, hit func()) toxiproxy.Toxic { return &corrupter{c, seed, hit} }}
}

type corrupter struct {
	*Corrupt
	seed uint64
	hit  func()
}

// corruption counts in bytes, so the seed decides it however the stream is cut into packets.
type corruption struct {
	random *rand.Rand
	until  int64 // bytes before the next flip
}

// NewState implements Toxiproxy's StatefulToxic.
func (c *corrupter) NewState() any { return &corruption{draw(c.seed, 1), int64(c.Skip)} }

// Pipe implements Toxiproxy's Toxic.
func (c *corrupter) Pipe(stub *toxiproxy.ToxicStub) {
	state := stub.State.(*corruption)
	filter(stub, func(data []byte) bool {
		for state.until < int64(len(data)) {
			c.hit()
			data[state.until] ^= 1 << state.random.IntN(8)
			geometric := state.random.ExpFloat64() / -math.Log1p(-float64(c.Share)/100)
			state.until += 1 + int64(min(geometric, 1<<60))
		}
		state.until -= int64(len(data))
		return true
	})
}
