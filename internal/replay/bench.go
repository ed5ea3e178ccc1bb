package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Session is what the cases of one run share.
type Session struct {
	Supervisor *service.Supervisor
	Seed       uint64

	mu     sync.Mutex
	broken map[*topology.Topology]error
}

// Boot starts a copy of a topology and runs its setup. A topology that failed
// to boot is not tried again.
func (s *Session) Boot(ctx context.Context, top *topology.Topology) (*topology.Instance, error) {
	s.mu.Lock()
	err := s.broken[top]
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	c, err := top.Boot(ctx, s.Supervisor, s.Seed)
	if err == nil {
		if err = setUp(ctx, c); err == nil {
			return c, nil
		}
		c.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		s.broken = map[*topology.Topology]error{}
	}
	s.broken[top] = err
	return nil, err
}

func setUp(ctx context.Context, c *topology.Instance) error {
	if c.Topology.Setup == nil || c.IsSetUp() {
		return nil
	}
	s, err := newScript(ctx, &site{copy: c, vars: c.Vars("setup")})
	if err != nil {
		return err
	}
	var result report.Case
	if result.Add(s.play(ctx, c.Topology.Setup.Each())...); len(result.Problems) == 0 {
		c.Saved, c.LastUsed = s.vars.Saved, time.Now()
		return nil
	}
	err = s.record(ctx, &result)
	result.Clean()
	return errors.Join(fmt.Errorf("the setup failed:\n%s", result.Explain()), err)
}

// Bench is one worker's place. It holds one copy of a topology at a time.
type Bench struct {
	session *Session
	copy    *topology.Instance

	tasks    *atomic.Int64 // how many have been taken, by all
	upcoming *int
}

// Copy returns the bench's copy of top, booting one if need be.
func (b *Bench) Copy(ctx context.Context, top *topology.Topology) (_ *topology.Instance, err error) {
	if b.copy == nil || b.copy.Topology != top {
		b.Discard()
		b.copy, err = b.session.Boot(ctx, top)
	}
	return b.copy, err
}

// Discard takes the copy down, so that the next user gets a fresh one.
func (b *Bench) Discard() {
	if b.copy != nil {
		b.copy.Close()
		b.copy = nil
	}
}

// Each does tasks 0 to n-1 in order, on up to jobs benches at once, until ctx ends.
func (s *Session) Each(ctx context.Context, jobs, n int, do func(b *Bench, i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(jobs, n) {
		workers.Go(func() {
			b := &Bench{session: s, tasks: &next}
			defer b.Discard()
			for b.Upcoming() < n && ctx.Err() == nil {
				i := b.Upcoming()
				b.upcoming = nil
				do(b, i)
			}
		})
	}
	workers.Wait()
}

// Upcoming takes the task that the bench will do next. Past the last one, there is none.
func (b *Bench) Upcoming() int {
	if b.upcoming == nil {
		b.upcoming = new(int(b.tasks.Add(1)) - 1)
	}
	return *b.upcoming
}
