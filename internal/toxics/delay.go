package toxics

import (
	"errors"
	"math"
	"time"
)

// Delay holds a request for a fixed time, or one drawn from a log-normal distribution.
type Delay struct {
	Delay time.Duration `key:"delay,short" doc:"A fixed time"`
	P50   time.Duration `key:"p50" doc:"Or the median of a log-normal spread"`
	P99   time.Duration `key:"p99" doc:"and its 99th percentile"`
}

// Validate implements Effect.
func (d *Delay) Validate() error {
	fixed, spread := d.Delay > 0 && d.P50 == 0 && d.P99 == 0, d.Delay == 0 && d.P50 > 0 && d.P99 >= d.P50
	if !fixed && !spread {
		return errors.New("delay takes a time above 0s, or p50 and a p99 that is no smaller")
	}
	return nil
}

func (d *Delay) plan(p *Plan, a *Active, n uint64) {
	wait := d.Delay
	if d.P50 > 0 {
		const z99 = 2.326348 // the standard normal's 99th percentile
		sigma := math.Log(float64(d.P99)/float64(d.P50)) / z99
		// The seed is flipped to keep the time independent of the trigger's own draw.
		wait = time.Duration(min(float64(d.P50)*math.Exp(sigma*draw(^a.seed, n).NormFloat64()), float64(maxTime)))
	}
	p.Delays = append(p.Delays, Hold{a, wait})
}
