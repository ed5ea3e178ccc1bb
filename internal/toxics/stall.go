package toxics

import "context"

// Stall stops a reply part-way, and leaves it open.
type Stall struct {
	alwaysValid
	shapesReply
	At Portion `key:"at,short,required" doc:"How much of the body arrives: a share or a size"`
}

// Shape implements Shaper.
func (s *Stall) Shape(ctx context.Context, r *Reply, a *Active, hit func()) error {
	return r.interrupt(s.At, func() error {
		if a.IsCleared() {
			return nil
		}
		hit()
		select {
		case <-a.Cleared():
			return nil
		case <-r.ClientLeft:
			return ErrCut
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
