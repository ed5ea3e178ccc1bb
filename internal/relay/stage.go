package relay

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// A stage's queue always takes shallowQueue. One that delays data without
// slowing it may grow to deepQueue, while the whole hub is under MaxQueued.
const (
	ShallowQueue  = 64 << 10
	DeepQueue     = 16 << 20
	ChunkOverhead = 96
)

// stage is one connection fault on one direction: a bounded queue, and a
// goroutine that feeds it to the toxic, or else a delay line. The chain's lock guards its fields,
// and the methods in this file expect it to be held.
type stage struct {
	chain *chain
	fault *toxics.Active
	spec  toxics.Stage

	queue  []*stream.StreamChunk
	size   int64
	ending Ending // follows the queue

	retired  bool // the fault is gone: pass on what is left
	finished bool // takes nothing more
	wasHit   atomic.Bool
	wake     chan struct{} // nil until the goroutine starts
	room     chan struct{} // nil until a writer has had to wait
	line     *delayLine    // nil until it has had data
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *stage) runs(a *toxics.Active) bool { return !s.retired && s.fault.FaultState == a.FaultState }

func (s *stage) setFault(a *toxics.Active) {
	if s.fault == a {
		return
	}
	s.fault, s.spec = a, a.Stage(s.chain.conn.rollOf(a).n, func() { s.hit(a) })
	if s.line != nil {
		s.line.timed = nil
	}
	if s.spec.Eager || s.hasStarted() {
		s.rouse()
	}
}

func (s *stage) hasStarted() bool { return s.wake != nil || s.line != nil }

func (s *stage) retire() {
	s.retired = true
	if !s.hasStarted() && !s.spec.Lossy {
		s.chain.unlink(s)
	} else {
		s.rouse()
	}
}

// rouse wakes the goroutine. An idle connection costs none until then.
func (s *stage) rouse() {
	if s.spec.Delay != nil {
		s.setAlarm()
		return
	}
	if s.wake == nil {
		s.wake = make(chan struct{}, 1)
		s.chain.conn.Spawn(s.run)
	}
	signal(s.wake)
}

func (s *stage) enqueue(data []byte, how Ending) {
	if s.finished || s.ending != unended {
		return
	}
	s.ending = how
	if how == unended {
		// A new stamp at each stage is what makes delays add up.
		s.queue = append(s.queue, &stream.StreamChunk{Data: data, Timestamp: time.Now()})
		s.account(int64(len(data)) + ChunkOverhead)
	}
	s.rouse()
}

func (s *stage) dequeue(size int) {
	if len(s.queue) == 1 { // its room is used again
		s.queue[0], s.queue = nil, s.queue[:0]
	} else {
		s.queue[0], s.queue = nil, s.queue[1:]
	}
	s.account(-int64(size) - ChunkOverhead)
	if !s.retired {
		signal(s.room)
	}
}

// requeue puts back what an interrupted toxic had not dealt with.
func (s *stage) requeue(chunks []*stream.StreamChunk) {
	if s.finished {
		return
	}
	s.queue = slices.Insert(s.queue, 0, chunks...)
	for _, chunk := range chunks {
		s.account(int64(len(chunk.Data)) + ChunkOverhead)
	}
}

func (s *stage) account(delta int64) {
	s.size += delta
	s.chain.conn.link.shared.Queued.Add(delta)
}

// full reports whether the writer must wait. A retired stage makes it wait
// until the stage is gone, or a busy stream would keep the stage for ever.
func (s *stage) full() bool {
	switch {
	case s.finished:
		return false
	case s.retired:
		return true
	case s.spec.Buffered && s.chain.conn.link.shared.Queued.Load() < MaxQueued:
		return s.size > DeepQueue
	}
	return s.size > ShallowQueue
}

func (s *stage) discard() {
	s.account(-s.size)
	s.queue, s.finished = nil, true
	if s.line != nil {
		s.chain.conn.loop.cancel(&s.line.alarm)
	}
	signal(s.wake)
	signal(s.room)
}
