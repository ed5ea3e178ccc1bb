package toxics

import (
	"cmp"
	"time"
)

// AtStrength returns the fault as it acts so far along its ramp, from 0 to 1.
func (f Fault) AtStrength(share float64) Fault {
	if share >= 1 {
		return f
	}
	scale := func(d time.Duration) time.Duration { return time.Duration(float64(d) * share) }
	switch e := f.Effect.(type) {
	case *Delay:
		f.Effect = &Delay{Delay: scale(e.Delay), P50: scale(e.P50), P99: scale(e.P99)}
	case *Latency:
		f.Effect = &Latency{scale(e.Latency), scale(e.Jitter), e.OneWay}
	case *SlowClose:
		f.Effect = &SlowClose{scale(e.Delay), e.OneWay}
	default:
		f.Probability = new(*cmp.Or(f.Probability, new(Probability(1))) * Probability(share))
	}
	return f
}
