package toxics

import (
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// SlowClose is Toxiproxy's slow_close toxic.
type SlowClose struct {
	Delay time.Duration `key:"delay,short,required" doc:"How long the close is held"`
	OneWay
}

// Validate implements Effect.
func (s *SlowClose) Validate() error { return checkTime("delay", s.Delay, time.Millisecond) }

// Stage implements StreamEffect.
func (s *SlowClose) Stage() Stage {
	return Stage{Toxic: &toxiproxy.SlowCloseToxic{Delay: s.Delay.Milliseconds()}, Acts: OnClose.when(s.Delay > 0)}
}
