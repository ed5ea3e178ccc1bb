package http2

import (
	"context"
	"errors"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"

	h2 "golang.org/x/net/http2"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// session relays HTTP/2 frame by frame. Headers keep their order, and resets,
// pings and GOAWAY reach the other peer. Streams are numbered afresh, since a
// held one is overtaken.
type session struct {
	web.Conn
	lock             sync.Mutex
	client, upstream *peer

	idle       sync.Cond
	exchanges  int
	forwarding int    // exchanges that have a stream with the upstream
	cutShort   bool   // one of them was ended by the upstream's going
	lastTaken  uint32 // once the client was told GOAWAY

	greeted        chan struct{} // closed once the client has been sent settings
	started        bool          // and set then
	flushed        chan error    // how the writing to the client ended
	lateDial       sync.Once
	attached       bool
	unacknowledged int  // settings that the client may not know of yet
	draining       bool // a fault has sent GOAWAY
	hangsUp        bool

	upstreamSpoke bool // on a stream, since it last answered a ping
}

// opening reads for as long as the client's bytes are those of the preface, and leaves all that it took to be read again.
func opening(f *relay.Front) string {
	start, n := make([]byte, len(h2.ClientPreface)), 0
	for err := error(nil); err == nil && n < len(start) && strings.HasPrefix(h2.ClientPreface, string(start[:n])); {
		var more int
		more, err = f.Read(start[n:]) // the next read meets the error again
		n += more
	}
	f.Unread(start[:n])
	return string(start[:n])
}

// serve leaves a client that starts otherwise to HTTP/1, which a server may take on the same port.
func serve(c *proto.Conn) {
	negotiated := c.Route().EndsTLS && c.Route().UpstreamTLS != nil
	if negotiated && !c.Agreed(ALPN) {
		http1.Serve(c)
		return
	}
	switch start := opening(c.Client); {
	case start == "" && negotiated && c.Upstream != nil: // the client has left, and the upstream's settings are no reply in HTTP/1
		c.CopyDecrypted(c.Upstream)
		return
	case start != h2.ClientPreface:
		http1.Serve(c)
		return
	}
	c.Client.Unread(nil)
	s := &session{Conn: web.NewConn(c), lastTaken: math.MaxInt32, greeted: make(chan struct{}), flushed: make(chan error, 1)}
	s.idle.L, s.client, s.upstream = &s.lock, newPeer(&s.lock, c.Queued()), newPeer(&s.lock, c.Queued())
	s.client.readFrom(c.Client)
	s.upstream.out.WriteString(h2.ClientPreface)
	s.upstream.greet(h2.Setting{ID: h2.SettingEnablePush})
	context.AfterFunc(c.Context(), func() { s.locked(func() { s.client.close(); s.upstream.close() }) })
	if c.Upstream == nil {
		s.greetClient()
	} else {
		s.attach(c.Upstream)
	}
	c.Spawn(s.writeClient)
	s.readClient()
}

// attach starts to speak with the upstream.
func (s *session) attach(upstream *relay.Socket) {
	s.locked(func() { s.attached = true; s.upstream.readFrom(upstream) })
	s.Spawn(func() {
		if s.upstream.flush(func(data []byte) error { return s.Send(upstream, data) }) == nil {
			s.End(relay.FIN, journal.ClientLeft)
		}
	})
	s.Spawn(func() { s.readUpstream(upstream) })
}

// reachUpstream dials one that could not be reached at the start, now that a request needs it. If that fails, the client is reset.
func (s *session) reachUpstream() (reached bool) {
	if s.Upstream != nil {
		return true
	}
	s.lateDial.Do(func() {
		if upstream := s.Dial(); upstream != nil && s.SecureUpstream(upstream) {
			s.attach(upstream)
		}
	})
	s.locked(func() { reached = s.attached })
	return reached
}

func (s *session) writeClient() {
	err := s.client.flush(s.Client.Send)
	var hangsUp bool
	s.locked(func() { hangsUp = s.hangsUp })
	if hangsUp && err == nil {
		s.Client.End(relay.Cut)
		err = proto.ErrHungUp
	}
	s.flushed <- err
}

// hangUp closes the connection behind the frames that have been written. The lock is held.
func (s *session) hangUp() {
	s.hangsUp = true
	s.client.close()
}

// greetClient sends the link's settings, once. The lock is held.
func (s *session) greetClient(limits ...h2.Setting) {
	s.started = true
	s.unacknowledged++
	s.client.greet(limits...)
	close(s.greeted)
}

func (s *session) locked(change func()) {
	s.lock.Lock()
	defer s.lock.Unlock()
	change()
}

// readFrames hands each frame to receive, with the lock held, until the connection fails or ends.
func (s *session) readFrames(from *peer, receive func(h2.Frame) error) error {
	for {
		frame, err := from.framer.ReadFrame()
		s.locked(func() {
			if err == nil {
				err = receive(frame)
			}
			if bad, ok := errors.AsType[h2.StreamError](err); ok {
				err = nil
				if from == s.client && bad.StreamID%2 == 1 {
					from.lastID = max(from.lastID, bad.StreamID) // a malformed head has used that number
				}
				if from.streams[bad.StreamID] == nil {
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

// connectionError tells a peer's breach of the protocol from its leaving.
func connectionError(err error) (code h2.ErrCode, bad bool) {
	if errors.Is(err, h2.ErrFrameTooLarge) {
		return h2.ErrCodeFrameSize, true
	}
	breach, bad := errors.AsType[h2.ConnectionError](err)
	return h2.ErrCode(breach), bad
}

func (s *session) readClient() {
	select {
	case <-s.greeted:
	case <-s.Context().Done():
		return
	}
	err := s.readFrames(s.client, func(frame h2.Frame) error {
		if err := s.checkClientFrame(frame); err != nil {
			return err
		}
		switch f := frame.(type) {
		case *h2.PingFrame:
			if !f.IsAck() && s.answersPing() {
				return s.client.frames().WritePing(true, f.Data)
			}
			return s.upstream.frames().WritePing(f.IsAck(), f.Data)
		case *h2.GoAwayFrame:
			return nil // its streams go on, and its close will follow
		case *h2.MetaHeadersFrame:
			if f.StreamID > s.client.lastID {
				return s.begin(f)
			}
		}
		id := frame.Header().StreamID
		closed, err := s.client.streams[id] == nil && id <= s.lastTaken, s.client.receive(frame)
		if closed && frame.Header().Type == h2.FrameData {
			return h2.StreamError{StreamID: id, Code: h2.ErrCodeStreamClosed}
		}
		return err
	})
	code, bad := connectionError(err)
	if bad {
		s.Note("the client's bytes are not HTTP/2 (" + err.Error() + ")")
	}
	s.BlameEnd(journal.ClientLeft)
	s.locked(func() {
		if bad {
			_ = s.client.frames().WriteGoAway(min(s.lastTaken, s.client.lastID), code, nil)
		}
		if bad || !s.attached {
			s.hangUp()
		} else {
			s.client.fallSilent()
			s.upstream.close()
		}
	})
}

// answersPing reports whether the client's ping is of the link's own making: it follows data
// that the link had held or made up, or keeps alive streams that only the link knows of. A gRPC
// server would count it as abuse, and close the connection. The lock is held.
func (s *session) answersPing() bool {
	ownData := s.client.wroteData && !s.upstreamSpoke
	s.client.wroteData = false
	return !s.attached || ownData || len(s.client.streams) > 0 && len(s.upstream.streams) == 0
}

// begin starts an exchange. The lock is held.
func (s *session) begin(f *h2.MetaHeadersFrame) error {
	switch {
	case f.StreamID > s.lastTaken:
		return nil
	case f.StreamID%2 == 0:
		return h2.ConnectionError(h2.ErrCodeProtocol)
	case f.Truncated || s.exchanges >= 2*maxStreams:
		s.client.lastID = f.StreamID
		return h2.StreamError{StreamID: f.StreamID, Code: h2.ErrCodeEnhanceYourCalm}
	}
	x := s.newExchange(s.client.newStream(f.StreamID), headers{f.Fields, f.StreamEnded()})
	x.client.received(f.StreamEnded())
	s.exchanges++
	s.Spawn(func() {
		growStack()
		defer s.locked(func() {
			x.client.finish()
			s.exchanges--
			if s.draining && s.exchanges == 0 {
				s.hangUp()
			}
			s.idle.Signal()
		})
		x.serve()
	})
	return nil
}

// growStack gives a new goroutine the 8 KiB that an exchange needs. That is cheap now, while there are no frames to move.
//
//go:noinline
func growStack() {
	var room [5 << 10]byte
	runtime.KeepAlive(&room)
}

func (s *session) readUpstream(upstream *relay.Socket) {
	err := s.readFrames(s.upstream, func(frame h2.Frame) error {
		switch f := frame.(type) {
		case *h2.SettingsFrame:
			if limits := limitsOf(f); !s.started {
				s.greetClient(limits...)
			} else if limits != nil {
				s.unacknowledged++
				_ = s.client.frames().WriteSettings(limits...)
			}
		case *h2.DataFrame, *h2.MetaHeadersFrame:
			s.upstreamSpoke = true
		case *h2.PingFrame:
			s.upstreamSpoke = s.upstreamSpoke && !f.IsAck()
			return s.client.frames().WritePing(f.IsAck(), f.Data)
		case *h2.GoAwayFrame:
			s.goAway(f.LastStreamID, f.ErrCode, f.DebugData())
		}
		return s.upstream.receive(frame)
	})
	if _, bad := connectionError(err); bad {
		s.Note("the upstream's bytes are not HTTP/2; if it speaks HTTP/1, write it as http://")
	}
	cause := journal.UpstreamClosed
	if !errors.Is(err, io.EOF) {
		cause = journal.UpstreamReset
	}
	s.BlameEnd(cause)
	s.locked(s.windDown)
	if <-s.flushed == nil {
		s.Client.EndAs(upstream, err)
	}
	if !s.started {
		s.Client.End(relay.Cut) // nobody reads the client, to see it close
	}
}

// limitsOf picks the upstream's settings that bind its client too.
func limitsOf(f *h2.SettingsFrame) (limits []h2.Setting) {
	for _, id := range []h2.SettingID{h2.SettingMaxConcurrentStreams, h2.SettingMaxHeaderListSize, h2.SettingEnableConnectProtocol} {
		if value, set := f.Value(id); set {
			limits = append(limits, h2.Setting{ID: id, Val: value})
		}
	}
	return limits
}

// goAway passes a GOAWAY on. Streams that the upstream did not take are refused one by one, so they can be sent again.
func (s *session) goAway(last uint32, code h2.ErrCode, debug []byte) {
	if last != math.MaxInt32 { // or else it is only a warning
		s.upstream.goneAway, s.lastTaken = true, min(s.lastTaken, s.client.lastID)
		for id, stream := range s.upstream.streams {
			if id > last {
				stream.fail(h2.StreamError{Code: h2.ErrCodeRefusedStream})
			}
		}
		s.upstream.room.Broadcast()
	}
	_ = s.client.frames().WriteGoAway(s.lastTaken, code, debug)
}

// drain sends a GOAWAY that leaves a stream unprocessed. Where later ones have been taken already, its own reset says so.
func (s *session) drain(refused *stream, code h2.ErrCode) {
	s.lock.Lock()
	defer s.lock.Unlock()
	last := s.client.lastID
	if refused.id == last {
		last -= min(last, 2)
	}
	s.draining, s.lastTaken = true, min(s.lastTaken, last)
	_ = s.client.frames().WriteGoAway(s.lastTaken, code, nil)
	refused.resetLocked(h2.ErrCodeRefusedStream)
}

// windDown lets what the upstream had sent reach the client. Its idle close must not cut a held request short.
func (s *session) windDown() {
	s.upstream.fallSilent()
	for s.forwarding > 0 {
		s.idle.Wait()
	}
	if !s.cutShort && s.exchanges > 0 {
		s.goAway(0, h2.ErrCodeNo, nil)
		for s.exchanges > 0 {
			s.idle.Wait()
		}
	}
	s.client.close()
}
