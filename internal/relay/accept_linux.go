//go:build !portable

package relay

import (
	"net"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// acceptor takes a listener's connections on a loop.
type acceptor struct {
	loop   *loop
	watch  watch
	retry  alarm
	accept func(Stream)

	mu      sync.Mutex
	stopped bool
}

// acceptAll hands each new connection to accept, which must not block, until stop is called.
func acceptAll(tcp *net.TCPListener, accept func(Stream)) (stop func(), err error) {
	a := &acceptor{loop: nextLoop(), accept: accept}
	a.watch.task, a.retry.task = a.acceptOne, a.resume
	a.watch.socket, err = tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	_ = a.watch.socket.Control(func(fd uintptr) { setNoDelay(int(fd)) }) // its connections inherit that
	return a.stop, a.loop.start(&a.watch)
}

func setNoDelay(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) }

func (a *acceptor) acceptOne(bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	_ = a.watch.socket.Control(func(listener uintptr) {
		var from sockaddr
		size := uint32(unsafe.Sizeof(from))
		fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, listener, uintptr(unsafe.Pointer(&from)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
		switch errno {
		case 0:
			a.accept(&tcpStream{fd: int(fd), remote: from.addrPort()})
		case unix.EAGAIN, unix.ECONNABORTED:
		default:
			a.loop.set(&a.retry, time.Now().Add(acceptAgainAfter))
			a.loop.stop(&a.watch)
		}
	})
}

func (a *acceptor) resume() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopped && a.loop.start(&a.watch) != nil {
		a.loop.set(&a.retry, time.Now().Add(acceptAgainAfter))
	}
}

func (a *acceptor) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.loop.cancel(&a.retry)
	a.loop.stop(&a.watch)
}
