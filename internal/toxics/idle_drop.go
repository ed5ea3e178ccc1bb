package toxics

import (
	"errors"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"
)

// IdleDrop forgets a connection that has been idle, as a NAT does. Neither peer is told.
type IdleDrop struct {
	Idle   time.Duration `key:"idle,short,required" doc:"How long a connection may be idle"`
	Silent bool          `key:"silent" doc:"Its next bytes get no answer, in place of an RST"`
}

// Validate implements Effect.
func (d *IdleDrop) Validate() error {
	if d.Idle < 10*time.Millisecond {
		return errors.New("idle must be 10ms or more")
	}
	return checkTime("idle", d.Idle, 1)
}

// Covers implements StreamEffect.
func (*IdleDrop) Covers(Direction) bool { return true }

// Stage implements StreamEffect.
func (d *IdleDrop) Stage() Stage {
	stage := Stage{Toxic: d, Resets: true}
	if d.Silent {
		stage = new(Partition).Stage()
	}
	stage.AfterIdle = d.Idle
	return stage
}

// Pipe implements Toxiproxy's Toxic. A close is not passed on either, since that would tell the other peer.
func (*IdleDrop) Pipe(stub *toxiproxy.ToxicStub) {
	select {
	case <-stub.Interrupt:
	case chunk := <-stub.Input:
		if chunk == nil {
			<-stub.Interrupt
		} else {
			stub.Close()
		}
	}
}
