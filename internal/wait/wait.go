// Package wait pauses for as long as a context allows.
package wait

import (
	"context"
	"time"
)

// Until tries at a slowing pace, at least once, and reports whether done came true before ctx ended.
func Until(ctx context.Context, done func() bool) bool {
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if !Sleep(ctx, pause) {
			return false
		}
	}
	return true
}

// Within tries at a slowing pace, at least once, and reports whether done came true within limit.
func Within(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return Until(ctx, done)
}

// Sleep reports whether it lasted the whole time.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
