//go:build !portable

package relay

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tcpStream is a TCP connection that the runtime's poller learns of only once a goroutine has to wait on it.
// Until then its packets wake nothing but a loop.
type tcpStream struct {
	remote netip.AddrPort

	mu   sync.RWMutex // keeps the descriptor open during a call
	fd   int          // -1 once it is closed
	file *os.File     // owns the descriptor, once it is set
	raw  syscall.RawConn
}

// waitable returns the stream as a file, which is nil if it was closed before.
func (s *tcpStream) waitable() (*os.File, syscall.RawConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil && s.fd >= 0 {
		s.file = os.NewFile(uintptr(s.fd), "tcp")
		s.raw, _ = s.file.SyscallConn() // it fails only for a nil file
	}
	return s.file, s.raw
}

func (s *tcpStream) asFile() *os.File {
	file, _ := s.waitable()
	return file
}

func (s *tcpStream) Read(p []byte) (int, error)            { return s.asFile().Read(p) }
func (s *tcpStream) Write(p []byte) (int, error)           { return s.asFile().Write(p) }
func (s *tcpStream) SetDeadline(t time.Time) error         { return s.asFile().SetDeadline(t) }
func (s *tcpStream) SetReadDeadline(t time.Time) error     { return s.asFile().SetReadDeadline(t) }
func (s *tcpStream) SetWriteDeadline(t time.Time) error    { return s.asFile().SetWriteDeadline(t) }
func (s *tcpStream) RemoteAddr() net.Addr                  { return net.TCPAddrFromAddrPort(s.remote) }
func (s *tcpStream) LocalAddr() net.Addr                   { return net.TCPAddrFromAddrPort(s.local()) }
func (s *tcpStream) SyscallConn() (syscall.RawConn, error) { return (*rawStream)(s), nil }

func (s *tcpStream) local() netip.AddrPort {
	var own sockaddr
	size := uint32(unsafe.Sizeof(own))
	_ = s.use(func(fd int) error {
		_, _, _ = syscall.RawSyscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&own)), uintptr(unsafe.Pointer(&size)))
		return nil
	})
	return own.addrPort()
}

func (s *tcpStream) use(call func(fd int) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.fd < 0 {
		return net.ErrClosed
	}
	return call(s.fd)
}

func (s *tcpStream) CloseWrite() error {
	return s.use(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

func (s *tcpStream) SetLinger(seconds int) error {
	return s.use(func(fd int) error {
		return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(seconds)})
	})
}

func (s *tcpStream) Close() error {
	s.mu.Lock()
	fd, file := s.fd, s.file
	s.fd = -1
	s.mu.Unlock()
	switch {
	case fd < 0:
		return net.ErrClosed
	case file != nil:
		return file.Close()
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0)
	return nil
}

// rawStream is a tcpStream as a syscall.RawConn.
type rawStream tcpStream

func (r *rawStream) Control(call func(fd uintptr)) error {
	return (*tcpStream)(r).use(func(fd int) error { call(uintptr(fd)); return nil })
}

func (r *rawStream) Read(try func(fd uintptr) bool) error {
	if _, raw := (*tcpStream)(r).waitable(); raw != nil {
		return raw.Read(try)
	}
	return net.ErrClosed
}

func (r *rawStream) Write(try func(fd uintptr) bool) error {
	if _, raw := (*tcpStream)(r).waitable(); raw != nil {
		return raw.Write(try)
	}
	return net.ErrClosed
}

// sockaddr has room for the kernel's form of either kind of address.
type sockaddr struct {
	family uint16
	port   [2]byte
	ip4    [4]byte
	ip6    [16]byte
	zone   uint32
}

func sockaddrOf(addr netip.AddrPort) sockaddr {
	a := sockaddr{family: unix.AF_INET6, port: [2]byte{byte(addr.Port() >> 8), byte(addr.Port())}}
	if addr.Addr().Is4() {
		a.family, a.ip4 = unix.AF_INET, addr.Addr().As4()
	} else {
		a.ip6 = addr.Addr().As16()
	}
	return a
}

func (a *sockaddr) addrPort() netip.AddrPort {
	ip := netip.AddrFrom16(a.ip6).Unmap()
	if a.family == unix.AF_INET {
		ip = netip.AddrFrom4(a.ip4)
	}
	return netip.AddrPortFrom(ip, uint16(a.port[0])<<8|uint16(a.port[1]))
}
