//go:build !portable

package link

import (
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wire reads and writes a TCP socket. The calls never block, so they are made
// without telling the scheduler: on loopback each runs the whole TCP stack, which
// takes long enough for the runtime to hand the processor to another thread.
type wire struct {
	tcp     *net.TCPConn
	raw     syscall.RawConn
	in, out transfer
	waits   bool // the write in progress does

	pooled      *buffer
	offer       func([]byte) int
	streak      int // of pieces that offer took whole
	interrupted atomic.Bool
}

// transfer is one call in progress. try is made once, so that a call allocates nothing.
type transfer struct {
	data  []byte
	done  int
	errno syscall.Errno
	try   func(fd uintptr) bool
}

func (t *transfer) run(name string, wait func(func(uintptr) bool) error, data []byte) error {
	t.data, t.done, t.errno = data, 0, 0
	if err := wait(t.try); err != nil || t.errno == 0 {
		return err
	}
	return os.NewSyscallError(name, t.errno)
}

func (w *wire) open(tcp *net.TCPConn) {
	w.tcp, w.in.try, w.out.try = tcp, w.receive, w.send
	w.raw, _ = tcp.SyscallConn() // it fails only for a nil connection
}

func call(trap, fd uintptr, data unsafe.Pointer, size, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(data), size, flags, 0, 0)
	return max(int(n), 0), errno
}

func (w *wire) write(p []byte, wait bool) (int, error) {
	w.waits = wait
	err := w.out.run("write", w.raw.Write, p)
	w.out.data = nil
	return w.out.done, err
}

func (w *wire) send(fd uintptr) bool {
	t := &w.out
	for t.errno = 0; t.done < len(t.data) && t.errno == 0; {
		var n int
		n, t.errno = call(unix.SYS_SENDTO, fd, unsafe.Pointer(&t.data[t.done]), uintptr(len(t.data)-t.done), unix.MSG_NOSIGNAL)
		t.done += n
	}
	return t.errno != unix.EAGAIN || !w.waits
}

func (w *wire) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	err := w.in.run("read", w.raw.Read, p)
	if w.in.data = nil; w.in.done == 0 && err == nil {
		err = io.EOF
	}
	return w.in.done, err
}

// offerTo lets take, which must not block, deal with what readPooled reads. It says how much it took.
func (w *wire) offerTo(take func([]byte) int) { w.offer = take }

// readPooled returns what was read and not taken, which may be nothing. It holds a buffer only while there is something in it.
func (w *wire) readPooled() (b *buffer, data []byte, err error) {
	err = w.in.run("read", w.raw.Read, nil)
	b, data, w.pooled, w.in.data = w.pooled, w.in.data, nil, nil
	if w.streak > hotStreak && timedOut(err) {
		if w.streak, _ = 0, w.tcp.SetReadDeadline(time.Time{}); !w.interrupted.Load() {
			return nil, nil, nil
		}
	} else if w.in.done == 0 && err == nil {
		err = io.EOF
	}
	return b, data, err
}

// A busy socket skips the read that would only find it empty, since TCP_INQ tells of more data or
// a FIN. It does not tell of an RST that came with the data, so a timer makes sure of a look.
const (
	hotStreak = 16
	lookAfter = 50 * time.Millisecond
)

func (w *wire) receive(fd uintptr) bool {
	t := &w.in
	if t.data != nil {
		t.done, t.errno = call(unix.SYS_RECVFROM, fd, unsafe.Pointer(&t.data[0]), uintptr(len(t.data)), 0)
		return t.errno != unix.EAGAIN
	}
	b, taken, drained := buffers.Get().(*buffer), 0, false
	if w.streak > hotStreak {
		t.done, drained, t.errno = receiveWithHint(fd, b)
	} else {
		t.done, t.errno = call(unix.SYS_RECVFROM, fd, unsafe.Pointer(b), uintptr(len(b)), 0)
	}
	if t.done > 0 && w.offer != nil {
		taken = w.offer(b[:t.done])
	}
	if taken < t.done {
		w.pooled, t.data = b, b[taken:t.done]
		return true
	}
	buffers.Put(b)
	if w.streak += min(taken, 1); w.streak == hotStreak {
		w.streak++
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1)
		_ = w.tcp.SetReadDeadline(time.Now().Add(lookAfter))
	}
	return t.errno != unix.EAGAIN && !drained
}

func receiveWithHint(fd uintptr, b *buffer) (n int, drained bool, errno syscall.Errno) {
	var hint struct {
		unix.Cmsghdr
		waiting, _ int32
	}
	vector := unix.Iovec{Base: &b[0]}
	vector.SetLen(len(b))
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&hint))}
	message.SetControllen(int(unsafe.Sizeof(hint)))
	n, errno = call(unix.SYS_RECVMSG, fd, unsafe.Pointer(&message), 0, 0)
	return n, n > 0 && hint.Type == unix.TCP_CM_INQ && hint.waiting == 0, errno
}

// interrupt ends every read and write, now and later.
func (w *wire) interrupt() {
	w.interrupted.Store(true)
	_ = w.tcp.SetDeadline(past)
}

func (w *wire) closeWrite() {
	_ = w.raw.Control(func(fd uintptr) { _, _, _ = syscall.RawSyscall(unix.SYS_SHUTDOWN, fd, unix.SHUT_WR, 0) })
}

// connectEarly starts the handshake. On loopback that also finishes it, and the dialler's own connect need not wait.
func connectEarly(network, address string, raw syscall.RawConn) error {
	ip, err := netip.ParseAddrPort(address)
	if err != nil || network != "tcp4" || !ip.Addr().Is4() || !ip.Addr().IsLoopback() {
		return nil //nolint:nilerr // the dialler does it all
	}
	to := unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.Addr().As4()}
	*(*[2]byte)(unsafe.Pointer(&to.Port)) = [2]byte{byte(ip.Port() >> 8), byte(ip.Port())}
	return raw.Control(func(fd uintptr) { call(unix.SYS_CONNECT, fd, unsafe.Pointer(&to), unsafe.Sizeof(to), 0) }) //nolint:errcheck // the next connect reports it
}
