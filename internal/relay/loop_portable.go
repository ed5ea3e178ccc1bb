//go:build !linux || portable

package relay

import (
	"net"
	"time"
)

// loop stands for the runtime, which gives each wait a goroutine or a timer.
type loop struct{}

func nextLoop() *loop { return nil }

// alarm has a task run when a time comes.
type alarm struct {
	task  func()
	timer *time.Timer
}

func (l *loop) set(a *alarm, due time.Time) {
	l.cancel(a)
	a.timer = time.AfterFunc(time.Until(due), a.task)
}

func (*loop) cancel(a *alarm) {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// feed is empty, since a goroutine that reads ends when its socket is closed.
type feed struct{}

func (c *chain) feedFrom(src *Socket) { c.conn.Spawn(func() { c.copyFrom(src) }) }
func (*chain) stopFeed()              {}

func dialAhead(Upstream) (_ Upstream, connected bool) { return nil, false }

// acceptAll hands each new connection to accept, until stop is called.
func acceptAll(tcp *net.TCPListener, accept func(Stream)) (stop func(), err error) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			client, err := tcp.AcceptTCP()
			if err == nil {
				accept(client)
				continue
			}
			select {
			case <-stopped:
				return
			case <-time.After(acceptAgainAfter):
			}
		}
	}()
	return func() {
		close(stopped)
		_ = tcp.SetDeadline(past)
		<-done
	}, nil
}
