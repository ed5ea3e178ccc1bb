package toxics

import (
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// Timeout drops data and then closes. Unlike Toxiproxy's toxic, it does not
// start its clock again with each byte.
type Timeout struct {
	Timeout time.Duration `key:"timeout,short" doc:"When to close; 0 or true is never"`
	OneWay
}

// Validate implements Effect.
func (t *Timeout) Validate() error { return checkTime("timeout", t.Timeout, 1) }

// Stage implements StreamEffect.
func (t *Timeout) Stage() Stage { return Stage{Toxic: t, Eager: t.Timeout > 0, Lossy: true} }

// Pipe implements Toxiproxy's Toxic.
func (t *Timeout) Pipe(stub *toxiproxy.ToxicStub) {
	var due <-chan time.Time
	if t.Timeout > 0 {
		due = time.After(t.Timeout)
	}
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk != nil {
				continue
			}
		case <-due:
		}
		stub.Close()
		return
	}
}
