package relay

import (
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
)

// delayLine is the state of a stage that only makes data wait. That needs no toxic and no goroutine, but an alarm.
// The chain's lock guards it.
type delayLine struct {
	alarm     alarm
	timed     *stream.StreamChunk // the chunk whose time has been drawn
	due       time.Time
	releasing bool // one caller at a time passes chunks on, which keeps their order
}

// setAlarm is rouse for such a stage.
func (s *stage) setAlarm() {
	if s.line == nil {
		s.line = &delayLine{alarm: alarm{task: func() { s.chain.conn.runHere(s.release) }}}
	}
	if !s.line.releasing && !s.finished {
		s.chain.conn.loop.set(&s.line.alarm, s.nextDue())
	}
}

// nextDue is when there is next something to do. An ending, and all that a retired stage holds, go at once.
func (s *stage) nextDue() time.Time {
	if len(s.queue) == 0 || s.retired {
		return past
	}
	if head := s.queue[0]; head != s.line.timed {
		s.line.timed, s.line.due = head, head.Timestamp.Add(s.spec.Delay())
	}
	return s.line.due
}

// release passes on what is due.
func (s *stage) release() {
	s.chain.mu.Lock()
	busy := s.line.releasing
	s.line.releasing = true
	s.chain.mu.Unlock()
	if !busy {
		s.keepReleasing()
	}
}

func (s *stage) keepReleasing() {
	for {
		data, how, taken := s.takeDue()
		if !taken {
			return
		}
		if rest := s.chain.offer(s, data, how, false); rest != nil {
			s.chain.conn.Spawn(func() {
				rest()
				s.keepReleasing()
			})
			return
		}
	}
}

// takeDue ends the releasing if nothing is due.
func (s *stage) takeDue() (data []byte, how Ending, taken bool) {
	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	switch {
	case s.finished:
	case len(s.queue) > 0 && time.Until(s.nextDue()) > 0:
		s.chain.conn.loop.set(&s.line.alarm, s.line.due)
	case len(s.queue) > 0:
		data, s.line.timed = s.queue[0].Data, nil
		s.dequeue(len(data))
		return data, unended, true
	case s.ending != unended:
		s.discard()
		return nil, s.ending, true
	case s.retired:
		s.chain.unlink(s)
	}
	s.line.releasing = false
	return nil, unended, false
}
