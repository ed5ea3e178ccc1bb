package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Ending is how a stream of bytes stops.
type Ending int

// The endings.
const (
	unended Ending = iota
	FIN            // this direction only
	Cut            // the whole connection, in good order
	RST
	RSTOnceSent // what the socket has been given goes out first
)

// past is a deadline that wakes whoever waits.
var past = time.Unix(1, 0)

// DialTimeout bounds a dial, and a TLS handshake with the upstream.
const DialTimeout = 10 * time.Second

// Stream is a TCP or a Unix connection.
type Stream interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// Upstream is where a link's connections lead.
type Upstream interface {
	Dial(ctx context.Context) (Stream, error)
}

// Dialled is an upstream at a host:port.
type Dialled string

// Dial implements Upstream.
func (addr Dialled) Dial(ctx context.Context) (Stream, error) {
	dialer := net.Dialer{Timeout: DialTimeout, KeepAlive: -1}
	tcp, err := dialer.DialContext(ctx, "tcp", string(addr))
	if err != nil {
		return nil, err
	}
	return tcp.(*net.TCPConn), nil
}

// patience is how long a write may stall once the other peer is known to be gone.
const patience = 2 * time.Second

// Socket is one of a connection's two sockets.
type Socket struct {
	Stream
	watched       *watched // nil unless its connection was captured
	wire          wire
	tls           *tls.Conn // to an upstream; a client's is behind the connection faults
	counts        *byteCounts
	read, written atomic.Int64
	writing       atomic.Bool
	writeMu       sync.Mutex // a duplicate, or TLS, may write from a second goroutine
	wasReset      atomic.Bool
	hurried       atomic.Bool
}

func (s *Socket) open(stream Stream, counts *byteCounts) *Socket {
	s.Stream, s.counts = stream, counts
	s.wire.open(stream)
	return s
}

// IsTLS reports whether the link speaks TLS on it.
func (s *Socket) IsTLS() bool { return s.tls != nil }

func (s *Socket) Read(p []byte) (int, error) {
	if s.watched != nil {
		return s.watched.read(p, s.readPlain)
	}
	return s.readPlain(p)
}

func (s *Socket) readPlain(p []byte) (int, error) {
	if s.tls != nil {
		return s.tls.Read(p)
	}
	return s.readWire(p)
}

// isBare reports that a read of the socket is one of its wire, with nothing in between.
func (s *Socket) isBare() bool {
	return s.tls == nil && (s.watched == nil || s.watched.tap == nil && s.watched.wire.isSpent())
}

func (s *Socket) Write(p []byte) (int, error) {
	if s.watched != nil && s.watched.tap != nil {
		s.watched.tap.Sent(p)
	}
	if s.tls != nil {
		return s.tls.Write(p)
	}
	return s.writeWire(p)
}

func (s *Socket) readWire(p []byte) (int, error) {
	if s.watched != nil && !s.watched.wire.isSpent() {
		return s.watched.wire.Read(p)
	}
	return s.receive(p)
}

func (s *Socket) receive(p []byte) (int, error) {
	n, err := s.wire.read(p)
	s.countRead(n)
	return n, err
}

func (s *Socket) countRead(n int) {
	s.read.Add(int64(n))
	s.counts.read.Add(int64(n))
}

func (s *Socket) writeWire(p []byte) (int, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.writing.Store(true)
	defer s.writing.Store(false)
	if s.hurried.Load() {
		_ = s.SetWriteDeadline(time.Now().Add(patience))
	}
	n, err := s.wire.write(p)
	s.noteWrite(n, err)
	return n, err
}

// writeNow writes to a bare socket what the kernel takes at once.
func (s *Socket) writeNow(p []byte, finFollows bool) int {
	if !s.writeMu.TryLock() {
		return 0
	}
	defer s.writeMu.Unlock()
	s.writing.Store(true)
	defer s.writing.Store(false)
	n, err := s.wire.writeNow(p, finFollows)
	s.noteWrite(n, err)
	return n
}

func (s *Socket) noteWrite(n int, err error) {
	s.written.Add(int64(n))
	s.counts.written.Add(int64(n))
	if err != nil && errors.Is(err, syscall.ECONNRESET) {
		s.wasReset.Store(true)
	}
}

// hurry bounds every write from now on, the one in progress too.
func (s *Socket) hurry() {
	s.hurried.Store(true)
	_ = s.SetWriteDeadline(time.Now().Add(patience))
}

// EndingOf tells what the peer did, from the error that ended our reading.
func (s *Socket) EndingOf(err error) Ending {
	if !errors.Is(err, io.EOF) {
		return RST
	}
	// The kernel reports a reset once. If a write got that report, reads see a
	// plain end, so a write in progress is given a moment to come back with it.
	for wait := 20 * time.Microsecond; s.writing.Load() && wait < 20*time.Millisecond; wait *= 2 {
		time.Sleep(wait)
	}
	if s.wasReset.Load() {
		return RST
	}
	return FIN
}

// awaitSent waits until the kernel has sent what it was given, for as long as the peer keeps taking some of it.
func (s *Socket) awaitSent() {
	left, since := s.unsent(), time.Now()
	for left > 0 && time.Since(since) < patience {
		time.Sleep(time.Millisecond)
		if now := s.unsent(); now != left {
			left, since = now, time.Now()
		}
	}
}

// Abort closes a stream with an RST. A Unix socket has none, and just closes.
func Abort(stream Stream) {
	if tcp, isTCP := stream.(interface{ SetLinger(int) error }); isTCP {
		_ = tcp.SetLinger(0)
	}
	_ = stream.Close()
}

// linger reads until the peer closes. A close with data unread would send an
// RST, which may overtake what the peer has yet to read.
func (s *Socket) linger() {
	_ = s.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(io.Discard, s.Stream, 1<<20)
}

func timedOut(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }
