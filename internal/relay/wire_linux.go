//go:build !portable

package relay

import (
	"cmp"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wire reads and writes a socket. The calls never block, so they are made
// without telling the scheduler: on loopback each runs the whole TCP stack, which
// takes long enough for the runtime to hand the processor to another thread.
type wire struct {
	raw     syscall.RawConn
	in, out transfer
	pooled  *buffer
}

// transfer is one call in progress. Its functions are made once, so that a call allocates nothing.
type transfer struct {
	data  []byte
	flags uintptr
	done  int
	errno syscall.Errno
	try   func(fd uintptr) bool
	once  func(fd uintptr)
}

func (t *transfer) run(name string, wait func(func(uintptr) bool) error, data []byte) error {
	t.data, t.done, t.errno = data, 0, 0
	if err := wait(t.try); err != nil || t.errno == 0 {
		return err
	}
	return os.NewSyscallError(name, t.errno)
}

func (w *wire) open(stream Stream) {
	w.in.try, w.out.try = w.receive, w.send
	w.in.once, w.out.once = func(fd uintptr) { w.receive(fd) }, func(fd uintptr) { w.send(fd) }
	w.raw, _ = stream.SyscallConn() // it fails only for a nil connection
}

func call(trap, fd uintptr, data unsafe.Pointer, size, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(data), size, flags, 0, 0)
	return max(int(n), 0), errno
}

func (w *wire) write(p []byte) (int, error) {
	err := w.out.run("write", w.raw.Write, p)
	w.out.data = nil
	return w.out.done, err
}

func (w *wire) writeNow(p []byte, finFollows bool) (int, error) {
	t := &w.out
	t.data, t.done, t.errno = p, 0, 0
	if finFollows {
		t.flags = unix.MSG_MORE
	}
	err := w.raw.Control(t.once)
	t.data, t.flags = nil, 0
	if err == nil && t.errno != 0 {
		err = t.errno
	}
	return t.done, err
}

func (w *wire) send(fd uintptr) bool {
	t := &w.out
	for t.errno = 0; t.done < len(t.data) && t.errno == 0; {
		var n int
		n, t.errno = call(unix.SYS_SENDTO, fd, unsafe.Pointer(&t.data[t.done]), uintptr(len(t.data)-t.done), unix.MSG_NOSIGNAL|t.flags)
		t.done += n
	}
	return t.errno != unix.EAGAIN
}

func (w *wire) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	err := w.in.run("read", w.raw.Read, p)
	w.in.data = nil
	if w.in.done == 0 && err == nil {
		err = io.EOF
	}
	return w.in.done, err
}

// readPooled holds a buffer only while there is something in it.
func (w *wire) readPooled() (b *buffer, data []byte, err error) {
	err = w.in.run("read", w.raw.Read, nil)
	b, w.pooled = w.pooled, nil
	if b != nil {
		return b, b[:w.in.done], err
	}
	return nil, nil, cmp.Or(err, io.EOF)
}

// readNow is readPooled that returns nothing, and no error, if it would have to wait.
func (w *wire) readNow() (b *buffer, data []byte, err error) {
	err = w.raw.Control(w.in.once)
	b, w.pooled = w.pooled, nil
	switch {
	case b != nil:
		return b, b[:w.in.done], nil
	case err != nil, w.in.errno == unix.EAGAIN:
		return nil, nil, err
	case w.in.errno != 0:
		return nil, nil, os.NewSyscallError("read", w.in.errno)
	}
	return nil, nil, io.EOF
}

func (w *wire) receive(fd uintptr) bool {
	t, into := &w.in, w.in.data
	if into == nil {
		w.pooled = buffers.Get().(*buffer)
		into = w.pooled[:]
	}
	t.done, t.errno = call(unix.SYS_RECVFROM, fd, unsafe.Pointer(&into[0]), uintptr(len(into)), 0)
	if t.done == 0 && w.pooled != nil {
		buffers.Put(w.pooled)
		w.pooled = nil
	}
	return t.errno != unix.EAGAIN
}

func (w *wire) closeWrite() {
	_ = w.raw.Control(func(fd uintptr) { _, _, _ = syscall.RawSyscall(unix.SYS_SHUTDOWN, fd, unix.SHUT_WR, 0) })
}
