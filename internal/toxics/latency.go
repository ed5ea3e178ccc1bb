package toxics

import (
	"errors"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// Latency is Toxiproxy's latency toxic.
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
	toxic := &toxiproxy.LatencyToxic{Latency: l.Latency.Milliseconds(), Jitter: l.Jitter.Milliseconds()}
	return Stage{Toxic: toxic, Buffered: true, Acts: OnData.when(l.Latency+l.Jitter > 0)}
}
