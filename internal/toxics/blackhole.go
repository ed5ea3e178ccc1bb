package toxics

import toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

// Blackhole holds everything, closes too, as a partition does.
type Blackhole struct {
	alwaysValid
	Stream Direction `key:"stream" doc:"Only downstream or only upstream; the default is both"`
}

// Covers implements StreamEffect.
func (b *Blackhole) Covers(d Direction) bool { return b.Stream == "" || b.Stream == d }

// Stage implements StreamEffect.
func (b *Blackhole) Stage() Stage { return Stage{Toxic: b, HoldsClose: true} }

// Pipe implements Toxiproxy's Toxic. What it leaves unread stays queued.
func (*Blackhole) Pipe(stub *toxiproxy.ToxicStub) { <-stub.Interrupt }
