package sweep

import (
	"context"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// pool limits the runs that are open, and the fewer among them that are at work and not just waiting.
type pool struct {
	lab        *experiment.Lab
	open, busy chan struct{}
	// fresh gives each run new links. A command's are cheap, and what it keeps for one address then cannot hide a call.
	fresh bool

	mu   sync.Mutex
	idle []*seat
}

// seat is a place in a pool.
type seat struct {
	*experiment.Worker
	pool *pool
	// lastHealthy is the result of the probe when it last ran with no fault on warmed.
	lastHealthy string
	warmed      *topology.Instance

	mu     sync.Mutex
	isBusy bool
	rest   *time.Timer
}

func (p *pool) resize(open, busy int) {
	p.open, p.busy = make(chan struct{}, open), make(chan struct{}, busy)
}

// take waits for a seat. It returns nil if ctx ends first.
func (p *pool) take(ctx context.Context) *seat {
	select {
	case p.open <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	p.mu.Lock()
	s := &seat{Worker: p.lab.NewWorker(), pool: p}
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	s.work()
	if ctx.Err() != nil {
		s.leave()
		return nil
	}
	return s
}

// work waits for the seat's turn among the busy ones, unless it has that already.
func (s *seat) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rest != nil {
		s.rest.Stop()
	}
	if !s.isBusy {
		s.pool.busy <- struct{}{}
		s.isBusy = true
	}
}

// restAfter gives the turn up if the run lasts that long: it is then taken to be waiting.
func (s *seat) restAfter(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rest = time.AfterFunc(d, s.giveWay)
}

func (s *seat) giveWay() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rest != nil {
		s.rest.Stop()
	}
	if s.isBusy {
		<-s.pool.busy
		s.isBusy = false
	}
}

// conduct is Conduct on the seat's instance, or on a fresh one.
func (s *seat) conduct(ctx context.Context, e experiment.Experiment, result *report.Case) (fit bool, err error) {
	if s.pool.fresh {
		defer s.Discard()
	}
	return s.Conduct(ctx, e, result)
}

func (s *seat) leave() {
	s.giveWay()
	s.pool.mu.Lock()
	s.pool.idle = append(s.pool.idle, s)
	s.pool.mu.Unlock()
	<-s.pool.open
}

// close follows the last leave.
func (p *pool) close() {
	var closing sync.WaitGroup
	for _, s := range p.idle {
		closing.Go(s.Discard)
	}
	closing.Wait()
}
