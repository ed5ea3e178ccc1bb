package toxics

import (
	"context"
	"errors"
	"fmt"
)

// ErrCut is what a reply's body returns where the connection is to be closed.
var ErrCut = errors.New("the body was cut")

// ErrReset is ErrCut where it is to be reset.
var ErrReset = fmt.Errorf("%w by a reset", ErrCut)

// MaxHeldBody is the most that a fault holds in memory of one body.
const MaxHeldBody = 16 << 20

// Truncate cuts a reply's body short of what its head promises.
type Truncate struct {
	Point
	Reset bool `key:"reset" doc:"End with an RST, in place of a close"`
}

// Shape implements Shaper.
func (t *Truncate) Shape(_ context.Context, r *Reply, _ *Active, hit func()) error {
	return t.interrupt(r, func() error {
		hit()
		if t.Reset {
			return ErrReset
		}
		return ErrCut
	})
}
