package link

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"sync"

	"golang.org/x/net/http2"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// h2Session relays HTTP/2 frame by frame. Headers keep their order, and resets,
// pings and GOAWAY reach the other peer. Streams are numbered afresh, since a
// held one is overtaken.
type h2Session struct {
	*conn
	lock             sync.Mutex
	client, upstream *h2Peer

	idle       sync.Cond
	exchanges  int
	forwarding int    // exchanges that have a stream with the upstream
	cutShort   bool   // one of them was ended by the upstream's going
	lastTaken  uint32 // once the client was told GOAWAY

	upstreamSpoke bool // on a stream, since it last answered a ping
}

// startsHTTP2 looks for the client's preface, and leaves all that it took to be read again.
func (f *front) startsHTTP2() bool {
	start, n := make([]byte, len(http2.ClientPreface)), 0
	for err := error(nil); err == nil && n < len(start) && strings.HasPrefix(http2.ClientPreface, string(start[:n])); {
		var more int
		more, err = f.Read(start[n:]) // the next read meets the error again
		n += more
	}
	f.unread = start[:n]
	return string(f.unread) == http2.ClientPreface
}

// relayHTTP2 leaves a client that starts otherwise to HTTP/1, which a server may take on the same port.
func relayHTTP2(c *conn, upstream *socket) {
	if !c.front.startsHTTP2() {
		relayHTTP(c, upstream)
		return
	}
	c.front.unread = nil
	s := &h2Session{conn: c, lastTaken: math.MaxInt32}
	s.idle.L, s.client, s.upstream = &s.lock, newH2Peer(&s.lock, c.front, &c.link.hub.queued), newH2Peer(&s.lock, upstream, &c.link.hub.queued)
	s.upstream.out.WriteString(http2.ClientPreface)
	s.upstream.greet(http2.Setting{ID: http2.SettingEnablePush})
	context.AfterFunc(c.ctx, func() { s.locked(func() { s.client.close(); s.upstream.close() }) })
	greeted := make(chan struct{})
	c.spawn(func() {
		if s.upstream.flush(outlet{c, upstream}.write) == nil {
			c.end(fin, journal.ClientLeft)
		}
	})
	c.spawn(func() { s.readUpstream(upstream, greeted) })
	s.readClient(greeted)
}

func (s *h2Session) locked(change func()) {
	s.lock.Lock()
	defer s.lock.Unlock()
	change()
}

// readFrames hands each frame to receive, with the lock held, until the connection fails or ends.
func (s *h2Session) readFrames(from *h2Peer, receive func(http2.Frame) error) error {
	for {
		frame, err := from.framer.ReadFrame()
		s.locked(func() {
			if err == nil {
				err = receive(frame)
			}
			if bad, ok := errors.AsType[http2.StreamError](err); ok {
				if err = nil; from.streams[bad.StreamID] == nil {
					_ = from.frames().WriteRSTStream(bad.StreamID, bad.Code)
				} else {
					from.streams[bad.StreamID].resetLocked(bad.Code)
				}
			}
			s.client.awaitBacklog()
			s.upstream.awaitBacklog()
		})
		if err != nil {
			return err
		}
	}
}

func isBadHTTP2(err error) bool {
	_, bad := errors.AsType[http2.ConnectionError](err)
	return bad || errors.Is(err, http2.ErrFrameTooLarge)
}

func (s *h2Session) readClient(greeted <-chan struct{}) {
	select {
	case <-greeted:
	case <-s.ctx.Done():
		return
	}
	err := s.readFrames(s.client, func(frame http2.Frame) error {
		switch f := frame.(type) {
		case *http2.PingFrame:
			if !f.IsAck() && s.answersPing() {
				return s.client.frames().WritePing(true, f.Data)
			}
			return s.upstream.frames().WritePing(f.IsAck(), f.Data)
		case *http2.GoAwayFrame:
			return nil // its streams go on, and its close will follow
		case *http2.MetaHeadersFrame:
			if f.StreamID > s.client.lastID {
				return s.begin(f)
			}
		}
		return s.client.receive(frame)
	})
	if isBadHTTP2(err) {
		s.note("the client's bytes are not HTTP/2 (" + err.Error() + ")")
	}
	s.blameEnd(journal.ClientLeft)
	s.locked(func() { s.client.fallSilent(); s.upstream.close() })
}

// answersPing reports whether the client's ping is of the link's own making: it follows data
// that the link had held or made up, or keeps alive streams that only the link knows of. A gRPC
// server would count it as abuse, and close the connection. The lock is held.
func (s *h2Session) answersPing() bool {
	ownData := s.client.wroteData && !s.upstreamSpoke
	s.client.wroteData = false
	return ownData || len(s.client.streams) > 0 && len(s.upstream.streams) == 0
}

// begin starts an exchange. The lock is held.
func (s *h2Session) begin(f *http2.MetaHeadersFrame) error {
	switch {
	case f.StreamID > s.lastTaken:
		return nil
	case f.StreamID%2 == 0:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	case f.Truncated || s.exchanges >= 2*h2MostStreams:
		s.client.lastID = f.StreamID
		return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeEnhanceYourCalm}
	}
	x := s.newExchange(s.client.newStream(f.StreamID), h2Head{f.Fields, f.StreamEnded()})
	x.client.received(f.StreamEnded())
	s.exchanges++
	s.spawn(func() {
		defer s.locked(func() {
			x.client.finish()
			s.exchanges--
			s.idle.Signal()
		})
		x.serve()
	})
	return nil
}

func (s *h2Session) readUpstream(upstream *socket, greeted chan struct{}) {
	flushed, started := make(chan error, 1), false
	s.spawn(func() { flushed <- s.client.flush(s.front.write) })
	err := s.readFrames(s.upstream, func(frame http2.Frame) error {
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if limits := limitsOf(f); !started {
				started = true
				s.client.greet(limits...)
				close(greeted)
			} else if limits != nil {
				_ = s.client.frames().WriteSettings(limits...)
			}
		case *http2.DataFrame, *http2.MetaHeadersFrame:
			s.upstreamSpoke = true
		case *http2.PingFrame:
			s.upstreamSpoke = s.upstreamSpoke && !f.IsAck()
			return s.client.frames().WritePing(f.IsAck(), f.Data)
		case *http2.GoAwayFrame:
			s.goAway(f.LastStreamID, f.ErrCode, f.DebugData())
		}
		return s.upstream.receive(frame)
	})
	if isBadHTTP2(err) {
		s.note("the upstream's bytes are not HTTP/2; if it speaks HTTP/1, write it as http://")
	}
	cause := journal.UpstreamClosed
	if !errors.Is(err, io.EOF) {
		cause = journal.UpstreamReset
	}
	s.blameEnd(cause)
	s.locked(s.windDown)
	if <-flushed == nil {
		s.front.endAs(upstream, err)
	}
	if !started {
		s.front.end(cut) // nobody reads the client, to see it close
	}
}

// limitsOf picks the upstream's settings that bind its client too.
func limitsOf(f *http2.SettingsFrame) (limits []http2.Setting) {
	for _, id := range []http2.SettingID{http2.SettingMaxConcurrentStreams, http2.SettingMaxHeaderListSize, http2.SettingEnableConnectProtocol} {
		if value, set := f.Value(id); set {
			limits = append(limits, http2.Setting{ID: id, Val: value})
		}
	}
	return limits
}

// goAway passes a GOAWAY on. Streams that the upstream did not take are refused one by one, so they can be sent again.
func (s *h2Session) goAway(last uint32, code http2.ErrCode, debug []byte) {
	if last != math.MaxInt32 { // or else it is only a warning
		s.upstream.goneAway, s.lastTaken = true, min(s.lastTaken, s.client.lastID)
		for id, stream := range s.upstream.streams {
			if id > last {
				stream.fail(http2.StreamError{Code: http2.ErrCodeRefusedStream})
			}
		}
		s.upstream.room.Broadcast()
	}
	_ = s.client.frames().WriteGoAway(s.lastTaken, code, debug)
}

// windDown lets what the upstream had sent reach the client. Its idle close must not cut a held request short.
func (s *h2Session) windDown() {
	s.upstream.fallSilent()
	for s.forwarding > 0 {
		s.idle.Wait()
	}
	if !s.cutShort && s.exchanges > 0 {
		s.goAway(0, http2.ErrCodeNo, nil)
		for s.exchanges > 0 {
			s.idle.Wait()
		}
	}
	s.client.close()
}
