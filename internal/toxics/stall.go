package toxics

import "context"

// Stall stops a reply part-way, and leaves it open.
type Stall struct {
	Point
}

// Shape implements Shaper.
func (s *Stall) Shape(ctx context.Context, r *Reply, a *Active, hit func()) error {
	return s.interrupt(r, func() error {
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
