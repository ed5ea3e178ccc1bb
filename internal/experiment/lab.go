package experiment

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Lab is what the experiments of one command share.
type Lab struct {
	Supervisor *service.Supervisor
	Seed       uint64
	// SetUp runs a topology's setup steps on a new instance.
	SetUp func(context.Context, *topology.Instance) error

	broken sync.Map // a topology's error
}

// Boot starts an instance of a topology and sets it up. A topology that failed to boot is not tried again.
func (l *Lab) Boot(ctx context.Context, top *topology.Topology) (*topology.Instance, error) {
	if err, failed := l.broken.Load(top); failed {
		return nil, err.(error)
	}
	instance, err := top.Boot(ctx, l.Supervisor, l.Seed)
	if err == nil {
		err = l.SetUp(ctx, instance)
		if err == nil {
			return instance, nil
		}
		instance.Close()
	}
	l.broken.Store(top, err)
	return nil, err
}

// Each does tasks 0 to n-1 in order, on up to jobs workers at once, until ctx ends.
func (l *Lab) Each(ctx context.Context, jobs, n int, do func(w *Worker, i int)) {
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(jobs, n) {
		workers.Go(func() {
			w := &Worker{lab: l, taken: &taken}
			defer w.Discard()
			for w.Upcoming() < n && ctx.Err() == nil {
				i := w.Upcoming()
				w.upcoming = nil
				do(w, i)
			}
		})
	}
	workers.Wait()
}

// Worker runs experiments in turn, on one instance at a time.
type Worker struct {
	lab      *Lab
	instance *topology.Instance
	taken    *atomic.Int64 // tasks, by all workers
	upcoming *int
}

// NewWorker returns a worker for a caller that hands out the tasks itself.
func (l *Lab) NewWorker() *Worker { return &Worker{lab: l} }

// Instance returns the worker's instance of top, booting one if need be.
func (w *Worker) Instance(ctx context.Context, top *topology.Topology) (_ *topology.Instance, err error) {
	if w.instance == nil || w.instance.Topology != top {
		w.Discard()
		w.instance, err = w.lab.Boot(ctx, top)
	}
	return w.instance, err
}

// Discard takes the instance down, so that the next experiment gets a fresh one.
func (w *Worker) Discard() {
	if w.instance != nil {
		w.instance.Close()
		w.instance = nil
	}
}

// Upcoming takes the task that the worker will do next. Past the last one, there is none.
func (w *Worker) Upcoming() int {
	if w.upcoming == nil {
		w.upcoming = new(int(w.taken.Add(1)) - 1)
	}
	return *w.upcoming
}
