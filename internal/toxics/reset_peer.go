package toxics

import (
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// ResetPeer resets a connection. Unlike Toxiproxy's toxic, it can be cleared
// while it waits, and then gives back the data that it held.
type ResetPeer struct {
	Timeout time.Duration `key:"timeout,short" doc:"The time from the first byte to the reset"`
	OneWay
}

// Validate implements Effect.
func (r *ResetPeer) Validate() error { return checkTime("timeout", r.Timeout, 1) }

// Stage implements StreamEffect.
func (r *ResetPeer) Stage() Stage { return Stage{Toxic: r, Resets: true} }

// Pipe implements Toxiproxy's Toxic.
func (r *ResetPeer) Pipe(stub *toxiproxy.ToxicStub) {
	var first *stream.StreamChunk
	select {
	case <-stub.Interrupt:
		return
	case first = <-stub.Input:
	}
	select {
	case <-time.After(r.Timeout):
		stub.Close()
	case <-stub.Interrupt:
		if first != nil {
			stub.Output <- first
		}
	}
}
