package relay

import (
	"github.com/Shopify/toxiproxy/v2/stream"
	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// stageView is what the stage's goroutine sees of it at one moment.
type stageView struct {
	fault             *toxics.Active
	spec              toxics.Stage
	head              *stream.StreamChunk
	ending            Ending
	retired, finished bool
}

func (s *stage) view() stageView {
	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	v := stageView{s.fault, s.spec, nil, s.ending, s.retired, s.finished}
	if len(s.queue) > 0 {
		v.head = s.queue[0]
	}
	return v
}

func (s *stage) locked(change func()) {
	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	if !s.finished {
		change()
	}
}

// awaitRoom returns once the stage is not full.
func (s *stage) awaitRoom() {
	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	if s.room == nil {
		s.room = make(chan struct{}, 1)
	}
	for s.full() {
		s.chain.mu.Unlock()
		<-s.room
		s.chain.mu.Lock()
	}
}

// run is the one goroutine that feeds, drains and interrupts the stage's toxic.
func (s *stage) run() {
	// The stub outlives each Pipe, so that limit_data keeps its count across an update.
	stub := new(toxiproxy.ToxicStub)
	for {
		switch v := s.view(); {
		case v.finished:
			return
		case v.retired && v.spec.Lossy:
			s.close(Cut)
		case v.retired:
			s.drain(v)
		default:
			stub = s.pipe(v, stub)
		}
	}
}

// drain passes on one more piece untouched, or leaves the chain.
func (s *stage) drain(v stageView) {
	switch {
	case v.head != nil:
		s.locked(func() { s.dequeue(len(v.head.Data)) })
		_ = s.chain.pass(s, v.head.Data, unended)
	case v.ending != unended:
		s.close(v.ending)
	default:
		s.locked(func() {
			if len(s.queue) == 0 && s.ending == unended {
				s.chain.unlink(s)
			}
		})
	}
}

func (s *stage) close(how Ending) {
	s.locked(s.discard)
	_ = s.chain.pass(s, nil, how)
}

func (s *stage) hit(fault *toxics.Active) {
	if !s.wasHit.Swap(true) {
		s.chain.conn.hit(fault)
	}
}

// pipe runs the toxic until it closes the stream, or the stage's fault changes.
func (s *stage) pipe(start stageView, previous *toxiproxy.ToxicStub) *toxiproxy.ToxicStub {
	in, out := make(chan *stream.StreamChunk), make(chan *stream.StreamChunk)
	stub := toxiproxy.NewToxicStub(in, out)
	if stateful, ok := start.spec.Toxic.(toxiproxy.StatefulToxic); ok {
		stub.State = previous.State
		if stub.State == nil {
			stub.State = stateful.NewState()
		}
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		s.chain.conn.guard(func() { start.spec.Toxic.Pipe(stub) })
	}()

	var (
		interrupted bool
		given       Ending // the ending that the toxic was told of
		untouched   []*stream.StreamChunk
	)
	for {
		var feed chan *stream.StreamChunk
		var interrupt chan struct{}
		v, size := s.view(), 0
		switch {
		case interrupted:
		case v.fault != start.fault || v.retired || v.finished:
			interrupt = stub.Interrupt
		case v.head != nil:
			feed, size = in, len(v.head.Data)
			if start.spec.Acts == toxics.OnData && size > start.spec.Spares {
				s.hit(start.fault)
			}
		case v.ending != unended && given == unended:
			feed = in // a nil chunk tells the toxic that its input has ended
			if start.spec.Acts == toxics.OnClose || start.spec.HoldsClose {
				s.hit(start.fault)
			}
		}
		select {
		case feed <- v.head:
			if v.head == nil {
				given = v.ending
			} else {
				s.locked(func() { s.dequeue(size) })
			}
		case interrupt <- struct{}{}:
			interrupted = true
		case chunk, open := <-out:
			switch {
			case !open:
				s.toxicClosed(start, given)
				<-exited
				return stub
			case len(chunk.Data) == 0:
			case interrupted:
				untouched = append(untouched, chunk)
			default:
				_ = s.chain.pass(s, chunk.Data, unended) // a failure finishes the stage, which the next view shows
			}
		case <-s.wake:
		case <-exited:
			if stub.Closed() {
				s.toxicClosed(start, given)
			} else {
				s.locked(func() { s.requeue(untouched) })
			}
			return stub
		}
	}
}

// toxicClosed passes on the ending that the toxic was given, or one of its own making.
func (s *stage) toxicClosed(v stageView, given Ending) {
	switch {
	case v.spec.Resets:
		s.hit(v.fault)
		s.chain.conn.BlameEnd(journal.Reset)
		s.close(RST)
	case given == unended:
		s.hit(v.fault)
		s.chain.conn.BlameEnd(journal.Cut)
		s.close(Cut)
	default:
		s.close(given)
	}
}
