package toxics

import (
	"context"
	"errors"
)

// ErrCut is what a reply's body returns where the connection is to be closed.
var ErrCut = errors.New("the body was cut")

// MaxHeldBody is the most that a fault holds in memory of one body.
const MaxHeldBody = 16 << 20

// Truncate cuts a reply's body short of what its head promises.
type Truncate struct {
	alwaysValid
	shapesReply
	At Portion `key:"at,short,required" doc:"How much of the body arrives: a share or a size"`
}

// Shape implements Shaper.
func (t *Truncate) Shape(_ context.Context, r *Reply, _ *Active, hit func()) error {
	return r.interrupt(t.At, func() error {
		hit()
		return ErrCut
	})
}
