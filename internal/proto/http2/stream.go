package http2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// stream is one stream with one peer. Its peer's lock guards it.
type stream struct {
	peer    *peer
	id      uint32
	arrived sync.Cond
	cancel  context.CancelFunc // of the exchange, for a client's stream
	serves  []*stream          // the upstream's streams, which fail with the client's

	heads      []headers // a request's or a reply's, those of 1xx replies, and last the trailer
	data       bytes.Buffer
	uncredited int
	done       bool // its exchange is over, so its data no longer counts

	window  int64
	gotEnd  bool
	sentEnd bool
	err     error
}

// headers is a block of headers as it came.
type headers struct {
	fields []hpack.HeaderField
	end    bool // nothing follows it
}

func (p *peer) newStream(id uint32) *stream {
	s := &stream{peer: p, id: id, window: p.firstWindow}
	s.arrived.L, p.streams[id], p.lastID = p.mu, s, id
	return s
}

// open starts a stream to the upstream on behalf of a client's.
func (p *peer) open(client *stream, head headers) (*stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uint32(len(p.streams)) >= p.mostStreams && !p.goneAway && client.err == nil {
		p.room.Wait()
	}
	if client.err != nil {
		return nil, client.err
	} else if p.goneAway {
		return nil, h2.StreamError{Code: h2.ErrCodeRefusedStream}
	}
	s := p.newStream((p.lastID + 1) | 1)
	client.serves = append(client.serves, s)
	p.writeHead(s.id, head.fields, head.end)
	s.sentEnd = head.end
	return s, nil
}

func (s *stream) receiveHead(f *h2.MetaHeadersFrame) error {
	const mostHeads = 100
	if s.gotEnd {
		return h2.StreamError{StreamID: s.id, Code: h2.ErrCodeStreamClosed}
	} else if f.Truncated || len(s.heads) > mostHeads {
		return h2.StreamError{StreamID: s.id, Code: h2.ErrCodeProtocol}
	}
	s.heads = append(s.heads, headers{f.Fields, f.StreamEnded()})
	s.received(f.StreamEnded())
	return nil
}

func (s *stream) receiveData(f *h2.DataFrame) error {
	if s.gotEnd {
		return h2.StreamError{StreamID: s.id, Code: h2.ErrCodeStreamClosed}
	} else if s.data.Len()+len(f.Data()) > StreamWindow {
		return h2.StreamError{StreamID: s.id, Code: h2.ErrCodeFlowControl}
	}
	s.data.Write(f.Data())
	s.account(len(f.Data()))
	s.credit(int(f.Length) - len(f.Data())) // padding
	s.received(f.StreamEnded())
	return nil
}

func (s *stream) received(end bool) {
	s.gotEnd = end
	s.arrived.Broadcast()
	s.settle()
}

func (s *stream) credit(n int) {
	s.uncredited += n
	if s.uncredited >= StreamWindow/4 && !s.gotEnd && s.err == nil {
		_ = s.peer.frames().WriteWindowUpdate(s.id, uint32(s.uncredited))
		s.uncredited = 0
	}
}

func (s *stream) account(bytes int) {
	if !s.done {
		s.peer.account(bytes)
	}
}

// finish gives up what a client's stream, and the upstream's that serve it, have left unread.
func (s *stream) finish() {
	s.account(-s.data.Len())
	s.done = true
	for _, upstream := range s.serves {
		upstream.finish()
	}
}

// settle forgets a stream that is closed.
func (s *stream) settle() {
	if s.err != nil || s.gotEnd && s.sentEnd {
		delete(s.peer.streams, s.id)
		s.peer.room.Broadcast()
	}
}

// fail stops the stream. What has arrived can still be read.
func (s *stream) fail(err error) {
	s.err = err
	s.arrived.Broadcast()
	s.settle()
	if s.cancel != nil {
		s.cancel()
	}
	for _, upstream := range s.serves {
		upstream.resetLocked(resetCode(err, h2.ErrCodeCancel))
	}
}

func resetCode(err error, otherwise h2.ErrCode) h2.ErrCode {
	if reset, ok := errors.AsType[h2.StreamError](err); ok {
		return reset.Code
	}
	return otherwise
}

func (s *stream) resetLocked(code h2.ErrCode) {
	if s.peer.streams[s.id] == s {
		_ = s.peer.frames().WriteRSTStream(s.id, code)
		s.fail(h2.StreamError{Code: code})
	}
}

// The methods below take the lock.

// reset ends the stream, unless it is closed already.
func (s *stream) reset(code h2.ErrCode) {
	s.peer.mu.Lock()
	defer s.peer.mu.Unlock()
	s.resetLocked(code)
}

func (s *stream) failure() error {
	s.peer.mu.Lock()
	defer s.peer.mu.Unlock()
	return s.err
}

// readHead returns the next block of headers; or io.EOF if the stream ended without one.
func (s *stream) readHead() (head headers, err error) {
	s.peer.mu.Lock()
	defer s.peer.mu.Unlock()
	for len(s.heads) == 0 {
		if err := s.over(); err != nil {
			return head, err
		}
		s.arrived.Wait()
	}
	head, s.heads = s.heads[0], s.heads[1:]
	return head, nil
}

func (s *stream) over() error {
	if s.gotEnd {
		return io.EOF
	}
	return s.err
}

// Read returns io.EOF with the last bytes where it can, so that they and the end travel in one frame.
func (s *stream) Read(p []byte) (n int, err error) {
	s.peer.mu.Lock()
	defer s.peer.mu.Unlock()
	for s.data.Len() == 0 && s.over() == nil {
		s.arrived.Wait()
	}
	n, _ = s.data.Read(p)
	s.account(-n)
	s.credit(n)
	if s.data.Len() == 0 {
		err = s.over()
	}
	return n, err
}

func (s *stream) writeHead(head headers) error {
	s.peer.mu.Lock()
	defer s.peer.mu.Unlock()
	s.peer.awaitBacklog()
	if s.err == nil {
		s.peer.writeHead(s.id, head.fields, head.end)
		s.sentEnd = head.end
		s.settle()
	}
	return s.err
}

func (s *stream) writeData(data []byte, end bool) error {
	p := s.peer
	p.mu.Lock()
	defer p.mu.Unlock()
	for s.err == nil && !s.sentEnd && (len(data) > 0 || end) {
		n := max(min(int64(len(data)), FrameSize, s.window, p.window), 0)
		if n == 0 && len(data) > 0 || p.out.Len() > backlog {
			p.room.Wait()
			continue
		}
		s.window, p.window, s.sentEnd = s.window-n, p.window-n, end && n == int64(len(data))
		_ = p.frames().WriteData(s.id, s.sentEnd, data[:n])
		data, p.wroteData = data[n:], true
	}
	s.settle()
	return s.err
}

// send writes body and then the trailer, if any, that finish returns once body has ended.
func (s *stream) send(body io.Reader, see func([]byte), finish func() []hpack.HeaderField) (readErr, writeErr error) {
	buffer := frameBuffers.Get().(*[FrameSize]byte)
	defer frameBuffers.Put(buffer)
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = body.Read(buffer[:])
		see(buffer[:n])
		if !errors.Is(readErr, io.EOF) {
			writeErr = s.writeData(buffer[:n], false)
			continue
		}
		trailer := finish()
		writeErr = s.writeData(buffer[:n], trailer == nil)
		if writeErr == nil && trailer != nil {
			writeErr = s.writeHead(headers{trailer, true})
		}
		return nil, writeErr
	}
	return readErr, writeErr
}

var frameBuffers = sync.Pool{New: func() any { return new([FrameSize]byte) }}
