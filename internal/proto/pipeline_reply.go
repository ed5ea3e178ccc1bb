package proto

import (
	"errors"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// relayReplies reads replies until the upstream's stream ends, or can no longer be parsed.
func (p *Pipeline[T]) relayReplies(replies *Recorder) {
	for {
		if _, err := replies.Peek(1); err != nil || p.IsOpaque() && p.Oldest() == nil {
			break
		}
		err := p.framer.ReadReply(replies)
		if errors.Is(err, ErrHungUp) {
			replies.Flush()
			p.HangUp(journal.Cut)
			return
		} else if err != nil {
			if !replies.Failed() {
				p.Note("the upstream's bytes are " + err.Error() + "; passed on as they are")
			}
			if replies.Mode == Dropping {
				replies.release(len(replies.bytes) - replies.queued)
			}
			break
		}
	}
	p.EndReplies(replies)
}

// Oldest returns the request that the next reply is to, or nil.
func (p *Pipeline[T]) Oldest() *Pending[T] {
	p.state.Lock()
	defer p.state.Unlock()
	if len(p.pending) == 0 {
		return nil
	}
	return p.pending[0]
}

// PassReply forwards a message that ends no request. finish reads the rest of it.
func (p *Pipeline[T]) PassReply(replies *Recorder, finish func() error) error {
	replies.Mode = Passing
	err := finish()
	if err == nil {
		replies.QueueMessage()
	}
	return err
}

// Deliver deals with the message that answers ex, which is the oldest request. code is journal.OK or an
// error's, and finish reads the rest of it. If ex has a Refusal, the client gets what refusal makes of that.
func (p *Pipeline[T]) Deliver(replies *Recorder, ex *Pending[T], code string, finish func() error, refusal func(*toxics.Answer) []byte) error {
	toRepeat := ex.repliesOwed == 1
	lost := !toRepeat && ex.DropsReply()
	replies.Mode = Passing
	if lost || toRepeat || ex.Refusal != nil {
		replies.Mode = Dropping
	}
	if err := finish(); err != nil {
		return err
	}
	switch {
	case toRepeat:
		ex.RepeatReplied(Outcome{Code: code})
	case ex.Refusal != nil:
		ex.Replied(Outcome{Code: ex.Refusal.Code})
	default:
		ex.Replied(Outcome{Code: code})
	}
	replies.QueueMessage()
	if lost {
		return ErrHungUp
	}
	if ex.Refusal != nil {
		replies.Queue(refusal(ex.Refusal))
	}
	ex.repliesOwed--
	if ex.repliesOwed <= 0 {
		p.Complete(replies, journal.Done)
	}
	return nil
}

// Complete ends the oldest request. Its reply goes out first if a hang-up may be waiting for it.
func (p *Pipeline[T]) Complete(replies *Recorder, end journal.End) {
	if ex := p.Oldest(); ex != nil {
		ex.Record.Finish(end)
	}
	p.state.Lock()
	last := p.mayOweNothing(1)
	p.state.Unlock()
	if last {
		replies.Flush()
	}
	p.Answered()
}

// ForgetOldest takes out of the queue as many of the oldest requests as count returns: those that the server will not answer.
func (p *Pipeline[T]) ForgetOldest(count func(pending []*Pending[T]) int) {
	p.state.Lock()
	defer p.state.Unlock()
	p.pending = p.pending[count(p.pending):]
	p.signalDrained()
}

// SwitchUpstream goes on with another connection to the server, in the middle of reading a reply. It reports whether it could.
func (p *Pipeline[T]) SwitchUpstream(upstream *relay.Socket, replies *Recorder) bool {
	if !p.Adopt(upstream) {
		return false
	}
	p.state.Lock()
	defer p.state.Unlock()
	p.upstream, replies.src, replies.readErr = upstream, upstream, nil
	return true
}
