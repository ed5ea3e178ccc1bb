package toxics

import (
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Bandwidth limits the rate of one direction. Toxiproxy's own toxic writes to
// zerolog's global logger and cannot go below 1KB/s, so this one is ours.
type Bandwidth struct {
	Rate conf.Rate `key:"rate,short,required" doc:"Bytes a second, for each connection"`
	OneWay
}

// Validate implements Effect.
func (b *Bandwidth) Validate() error { return checkSize("rate", int64(b.Rate)) }

// Stage implements StreamEffect.
func (b *Bandwidth) Stage() Stage { return Stage{Toxic: b} }

// Pipe implements Toxiproxy's Toxic.
func (b *Bandwidth) Pipe(stub *toxiproxy.ToxicStub) {
	pace := pacer{rate: b.Rate}
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			for data := chunk.Data; len(data) > 0; {
				var due <-chan time.Time // never, at rate 0
				size := min(len(data), pace.burst())
				if b.Rate > 0 {
					due = time.After(pace.wait(size))
				}
				select {
				case <-due:
					stub.Output <- &stream.StreamChunk{Data: data[:size]}
					data = data[size:]
				case <-stub.Interrupt:
					stub.Output <- &stream.StreamChunk{Data: data, Timestamp: chunk.Timestamp}
					return
				}
			}
		}
	}
}

// pacer spreads bytes over time at a steady rate.
type pacer struct {
	rate conf.Rate
	due  time.Time
}

// burst is the most to send at once: a twentieth of a second's worth.
func (p *pacer) burst() int { return int(min(max(p.rate/20, 1), 1<<20)) }

// wait returns how long to hold the next n bytes.
func (p *pacer) wait(n int) time.Duration {
	// A late timer is made up for; idle time earns no credit.
	const slack = 5 * time.Millisecond
	now := time.Now()
	if now.Sub(p.due) > slack {
		p.due = now
	}
	p.due = p.due.Add(time.Duration(n) * time.Second / time.Duration(p.rate))
	return p.due.Sub(now)
}
