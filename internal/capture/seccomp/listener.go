//go:build linux && (amd64 || arm64) && !portable

package seccomp

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs task on a thread that ends with it, so that what task does to that thread is gone afterwards.
func OnOwnThread(task func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			task()
			return
		}
		// Go never ends the first thread. Holding it gets the task another.
		OnOwnThread(task)
		runtime.UnlockOSThread()
	}()
	<-done
}

// Listener receives the calls of one process tree.
type Listener struct {
	file   *os.File
	raw    syscall.RawConn
	recent recentProcesses
}

// Start calls start, which is to start a process, on a thread that has the filter. All that descends from that inherits it.
func Start(start func() error) (l *Listener, err error) {
	OnOwnThread(func() {
		l, err = install()
		if err == nil {
			err = start()
		}
	})
	if err != nil && l != nil {
		l.Close()
	}
	return l, err
}

// Check says why programs cannot be trapped here, or returns nil.
var Check = sync.OnceValue(func() error {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // it fails only for a bad pointer
	release := unix.ByteSliceToString(system.Release[:])
	if _, _ = fmt.Sscanf(release, "%d.%d", &major, &minor); major < 5 || major == 5 && minor < 7 {
		return fmt.Errorf("it needs Linux 5.7, and this is %s", release)
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing, or is that of another PID namespace")
	}
	l, err := Start(func() error { return nil })
	if errors.Is(err, unix.EBUSY) {
		return errors.New("something traps this process's calls already, such as another faultproxy")
	} else if err != nil {
		return fmt.Errorf("the kernel refuses a seccomp listener: %w", err)
	}
	l.Close()
	return nil
})

func install() (*Listener, error) {
	instructions := filter()
	try := func(flags uintptr) (uintptr, unix.Errno) {
		prog := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&prog)))
		return fd, errno
	}
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) // or a signal would interrupt a call that is half carried out
	fd, errno := try(flags)
	if errno == unix.EINVAL { // before Linux 5.19
		flags = 0
		fd, errno = try(flags)
	}
	if errno == unix.EACCES { // anyone but root has to give up setuid programs
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		fd, errno = try(flags)
	}
	if errno != 0 {
		return nil, errno
	}
	_ = unix.SetNonblock(int(fd), true)                                                                        // so that Go's poller waits for it
	_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) // only faster, and only since Linux 6.6
	l := &Listener{file: os.NewFile(fd, "seccomp")}
	l.raw, _ = l.file.SyscallConn() // it fails only for a nil file
	return l, nil
}

// Close makes the trapped calls of any process that is left fail.
func (l *Listener) Close() { _ = l.file.Close() }

// Next waits for a call. It returns nil once the listener is closed, or the last process has gone.
func (l *Listener) Next() (call *Call) {
	_ = l.raw.Read(func(fd uintptr) (done bool) {
		// Receiving blocks whatever the descriptor's flags, so it comes only after a poll.
		for call == nil {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(state, 0); err != nil {
				continue
			} else if state[0].Revents&unix.POLLIN == 0 {
				return state[0].Revents&unix.POLLHUP != 0
			}
			if next := (&Call{listener: l}); ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&next.notice)) == nil {
				call = next
			}
		}
		return true
	})
	return call
}

func ioctl(fd, request uintptr, argument unsafe.Pointer) error {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno == 0 {
			return nil
		} else if errno != unix.EINTR {
			return errno
		}
	}
}

func (l *Listener) ioctl(request uintptr, argument unsafe.Pointer) (err error) {
	closed := l.raw.Control(func(fd uintptr) { err = ioctl(fd, request, argument) })
	return errors.Join(closed, err)
}
