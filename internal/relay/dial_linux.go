//go:build !portable

package relay

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// dialling is a connection that has been begun. Its Dial, which is called once, waits for the rest.
type dialling struct {
	tcpStream
	errno syscall.Errno
}

// dialAhead begins to call an upstream that needs no lookup, without waiting. On loopback that is most often all that it takes.
func dialAhead(to Upstream) (begun Upstream, connected bool) {
	text, _ := to.(Dialled)
	addr, err := netip.ParseAddrPort(string(text))
	if ip := addr.Addr(); err != nil || ip.Zone() != "" || ip.Is4In6() || ip.IsUnspecified() {
		return nil, false
	}
	fd, err := unix.Socket(int(sockaddrOf(addr).family), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, false // an ordinary dial meets the error again
	}
	setNoDelay(fd)
	d := &dialling{tcpStream{fd: fd, remote: addr}, unix.EINPROGRESS}
	d.isSettled(uintptr(fd))
	return d, d.isSettled(uintptr(fd)) && d.errno == 0
}

// isSettled calls connect, which begins the attempt and later tells how it stands.
func (d *dialling) isSettled(fd uintptr) bool {
	if !d.isPending() {
		return true
	}
	addr := sockaddrOf(d.remote)
	_, _, d.errno = syscall.RawSyscall(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&addr)), unsafe.Sizeof(addr))
	if d.errno == 0 && d.local() == d.remote { // with nothing listening, TCP can connect a socket to itself
		d.errno = unix.ECONNREFUSED
	}
	return !d.isPending()
}

func (d *dialling) isPending() bool { return d.errno == unix.EINPROGRESS || d.errno == unix.EALREADY }

// Dial implements Upstream.
func (d *dialling) Dial(ctx context.Context) (_ Stream, err error) {
	if d.isPending() {
		_ = d.SetWriteDeadline(time.Now().Add(DialTimeout))
		stop := context.AfterFunc(ctx, func() { _ = d.Close() })
		err = (*rawStream)(&d.tcpStream).Write(d.isSettled)
		stop()
		_ = d.SetWriteDeadline(time.Time{})
	}
	if err == nil && d.errno == 0 {
		return &d.tcpStream, nil
	}
	_ = d.Close()
	return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: d.RemoteAddr(), Err: cmp.Or(err, os.NewSyscallError("connect", d.errno))}
}
