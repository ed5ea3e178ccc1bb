package toxics

import (
	"errors"
	"math/rand/v2"
	"time"
)

// Latency holds each piece of data back, as Toxiproxy's toxic does.
type Latency struct {
	Latency time.Duration `key:"latency,short,required" doc:"The time added"`
	Jitter  time.Duration `key:"jitter" doc:"Varies it by up to this much either way"`
	OneWay
}

// Validate implements Effect.
func (l *Latency) Validate() error {
	return errors.Join(checkTime("latency", l.Latency, time.Millisecond), checkTime("jitter", l.Jitter, time.Millisecond))
}

// Stage implements StreamEffect.
func (l *Latency) Stage() Stage {
	return Stage{Delay: l.draw, Buffered: true, Acts: OnData.when(l.Latency+l.Jitter > 0)}
}

func (l *Latency) draw() time.Duration {
	if l.Jitter == 0 {
		return l.Latency
	}
	return l.Latency - l.Jitter + rand.N(2*l.Jitter)
}
