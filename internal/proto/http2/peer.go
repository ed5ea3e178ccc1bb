package http2

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// The sizes of flow control.
const (
	StreamWindow     = 1 << 20 // what one stream may send before it is read
	ConnectionWindow = 4 << 20 // what a connection may send before the link says that it has room for more
	firstWindow      = 1<<16 - 1
	mostWindow       = 1<<31 - 1
	FrameSize        = 16 << 10
	backlog          = 256 << 10 // frames that may wait for the socket
	maxStreams       = 10_000
)

var errPeerGone = errors.New("the HTTP/2 connection has ended")

// peer is the link's end of an HTTP/2 connection, to the client or the upstream.
// Each has its own flow control, so that a held stream never stalls another.
type peer struct {
	mu      *sync.Mutex // one for both peers and all their streams
	room    sync.Cond   // for writers: a window, a stream or the backlog has changed
	written sync.Cond   // for flush

	framer  *h2.Framer
	in      bufio.Reader
	out     bytes.Buffer
	encoder *hpack.Encoder
	block   bytes.Buffer

	streams     map[uint32]*stream
	lastID      uint32
	mostStreams uint32
	window      int64
	firstWindow int64
	uncredited  int
	unread      int           // bytes in its streams
	queued      *atomic.Int64 // the same for the whole hub

	wroteData bool // since its last ping
	goneAway  bool // it takes no new stream
	silent    bool // nothing more will be read
	closing   bool // nothing more will be written
}

func newPeer(mu *sync.Mutex, queued *atomic.Int64) *peer {
	p := &peer{mu: mu, queued: queued, streams: map[uint32]*stream{}, mostStreams: math.MaxUint32, window: firstWindow, firstWindow: firstWindow}
	p.room.L, p.written.L = mu, mu
	p.framer, p.encoder = h2.NewFramer(&p.out, &p.in), hpack.NewEncoder(&p.block)
	p.framer.ReadMetaHeaders, p.framer.MaxHeaderListSize = hpack.NewDecoder(4096, nil), proto.MaxHead
	p.framer.SetMaxReadFrameSize(FrameSize)
	p.framer.SetReuseFrames()
	return p
}

func (p *peer) readFrom(src io.Reader) { p.in = *bufio.NewReaderSize(src, 2*FrameSize) }

// flush writes frames to the socket, many at a time, until the peer is closed.
func (p *peer) flush(write func([]byte) error) error {
	var batch bytes.Buffer
	for {
		p.mu.Lock()
		for p.out.Len() == 0 && !p.closing {
			p.written.Wait()
		}
		p.mu.Unlock()
		runtime.Gosched() // other streams that are ready add their frames to this write
		p.mu.Lock()
		batch.Reset()
		batch, p.out = p.out, batch
		p.room.Broadcast()
		p.mu.Unlock()
		if batch.Len() == 0 {
			return nil
		}
		if err := write(batch.Bytes()); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.closing = true
			p.room.Broadcast()
			return err
		}
	}
}

// full reports whether a new stream would have to wait.
func (p *peer) full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return uint32(len(p.streams)) >= p.mostStreams
}

// The methods below expect the lock to be held.

// frames returns the framer to write with. It writes to memory, and so cannot fail.
func (p *peer) frames() *h2.Framer {
	p.written.Signal()
	return p.framer
}

func (p *peer) greet(settings ...h2.Setting) {
	_ = p.frames().WriteSettings(append(settings, h2.Setting{ID: h2.SettingInitialWindowSize, Val: StreamWindow})...)
	_ = p.frames().WriteWindowUpdate(0, ConnectionWindow)
}

func (p *peer) writeHead(id uint32, fields []hpack.HeaderField, end bool) {
	p.block.Reset()
	for _, field := range fields {
		_ = p.encoder.WriteField(field)
	}
	first := p.block.Next(FrameSize)
	_ = p.frames().WriteHeaders(h2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: end, EndHeaders: p.block.Len() == 0})
	for p.block.Len() > 0 {
		next := p.block.Next(FrameSize)
		_ = p.frames().WriteContinuation(id, p.block.Len() == 0, next)
	}
}

// awaitBacklog keeps a peer that does not read from filling memory with frames that have no flow control.
func (p *peer) awaitBacklog() {
	for p.out.Len() > 4*backlog && !p.closing {
		p.room.Wait()
	}
}

// receive deals with a frame that concerns only this peer.
func (p *peer) receive(frame h2.Frame) error {
	stream := p.streams[frame.Header().StreamID]
	switch f := frame.(type) {
	case *h2.SettingsFrame:
		if !f.IsAck() {
			return p.apply(f)
		}
	case *h2.WindowUpdateFrame:
		if f.StreamID == 0 {
			p.window += int64(f.Increment)
		} else if stream != nil {
			stream.window += int64(f.Increment)
		}
		p.room.Broadcast()
		if p.window > mostWindow {
			return h2.ConnectionError(h2.ErrCodeFlowControl)
		} else if stream != nil && stream.window > mostWindow {
			return h2.StreamError{StreamID: stream.id, Code: h2.ErrCodeFlowControl}
		}
	case *h2.DataFrame:
		p.uncredited += int(f.Length)
		p.account(0)

		if stream != nil {
			return stream.receiveData(f)
		}
	case *h2.MetaHeadersFrame:
		if stream != nil {
			return stream.receiveHead(f)
		}
	case *h2.RSTStreamFrame:
		if stream != nil {
			stream.fail(h2.StreamError{Code: f.ErrCode})
		}
	}
	return nil
}

// account notes bytes that its streams have taken or given up. A peer whose data is not being read
// may send more only while the hub has room, so that held streams cannot fill memory.
func (p *peer) account(bytes int) {
	p.unread += bytes
	if hubHas := p.queued.Add(int64(bytes)); p.uncredited >= ConnectionWindow/4 && (p.unread < StreamWindow || hubHas < relay.MaxQueued/2) {
		_ = p.frames().WriteWindowUpdate(0, uint32(p.uncredited))
		p.uncredited = 0
	}
}

func (p *peer) apply(f *h2.SettingsFrame) error {
	defer p.room.Broadcast()
	if err := f.ForeachSetting(h2.Setting.Valid); err != nil {
		return err
	}
	defer p.frames().WriteSettingsAck() //nolint:errcheck // see frames
	return f.ForeachSetting(func(setting h2.Setting) error {
		switch setting.ID {
		case h2.SettingHeaderTableSize:
			p.encoder.SetMaxDynamicTableSize(setting.Val)
		case h2.SettingMaxConcurrentStreams:
			p.mostStreams = setting.Val
		case h2.SettingInitialWindowSize:
			for _, stream := range p.streams {
				stream.window += int64(setting.Val) - p.firstWindow
			}
			p.firstWindow = int64(setting.Val)
		}
		return nil
	})
}

// fallSilent ends the streams of a peer that will send no more.
func (p *peer) fallSilent() {
	p.silent, p.goneAway = true, true
	for _, stream := range p.streams {
		stream.fail(errPeerGone)
	}
	p.room.Broadcast()
}

// close lets flush return once it has written what is left.
func (p *peer) close() {
	p.closing = true
	p.fallSilent()
	p.written.Signal()
}
