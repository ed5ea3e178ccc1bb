//go:build !portable

package relay

import (
	"container/heap"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// loop runs the tasks of many connections on one goroutine, as sockets become readable and as times come.
// So a connection that waits costs no goroutine. A task must not block. The goroutine lasts while there is something to wait for.
type loop struct {
	mu           sync.Mutex
	running      bool
	epoll, timer int
	watches      map[int32]*watch
	lastWatch    int32
	alarms       alarms
	timerSetFor  time.Time
}

var (
	loops    = make([]loop, runtime.GOMAXPROCS(0))
	lastLoop atomic.Uint32
)

func nextLoop() *loop { return &loops[lastLoop.Add(1)%uint32(len(loops))] }

// watch has a task run for as long as a socket has something to read.
type watch struct {
	socket syscall.RawConn
	task   func(finCame bool)
	id     int32 // 0 while it is off. Descriptors are used again at once, so an event is known by this
}

// ensureRunning expects the lock to be held.
func (l *loop) ensureRunning() (err error) {
	if l.running {
		return nil
	}
	l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	l.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err == nil {
		err = l.control(unix.EPOLL_CTL_ADD, uintptr(l.timer), 0)
	}
	if err != nil {
		return errors.Join(os.NewSyscallError("timerfd", err), unix.Close(l.epoll), unix.Close(l.timer))
	}
	l.running, l.watches, l.timerSetFor = true, map[int32]*watch{}, time.Time{}
	_ = unix.SetNonblock(l.epoll, true) // which has the runtime poll it
	go l.run(os.NewFile(uintptr(l.epoll), "epoll"))
	return nil
}

func (l *loop) control(operation, fd uintptr, id int32) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP, Fd: id}
	if _, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(l.epoll), operation, fd, uintptr(unsafe.Pointer(&event)), 0, 0); errno != 0 {
		return os.NewSyscallError("epoll_ctl", errno)
	}
	return nil
}

func (l *loop) start(w *watch) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.ensureRunning(); err != nil {
		return err
	}
	for w.id == 0 || l.watches[w.id] != nil {
		l.lastWatch++
		w.id = l.lastWatch
	}
	l.watches[w.id] = w
	closed := w.socket.Control(func(fd uintptr) { err = l.control(unix.EPOLL_CTL_ADD, fd, w.id) })
	if err = errors.Join(closed, err); err != nil {
		l.forget(w)
	}
	return err
}

// stop may be followed by one more run of the task, if that has begun.
func (l *loop) stop(w *watch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.id != 0 {
		_ = w.socket.Control(func(fd uintptr) { _ = l.control(unix.EPOLL_CTL_DEL, fd, 0) }) // a close has done the same
		l.forget(w)
	}
}

func (l *loop) forget(w *watch) {
	delete(l.watches, w.id)
	w.id = 0
	l.wakeIfIdle()
}

func (l *loop) isIdle() bool { return len(l.watches)+len(l.alarms) == 0 }

func (l *loop) wakeIfIdle() {
	if l.isIdle() {
		l.wakeBy(time.Now())
	}
}

// wakeBy uses a timer of the kernel's, since the runtime's count in milliseconds.
func (l *loop) wakeBy(due time.Time) {
	if l.timerSetFor.IsZero() || due.Before(l.timerSetFor) {
		l.timerSetFor = due
		_ = unix.TimerfdSettime(l.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(time.Until(due), 1)))}, nil)
	}
}

// run waits in the runtime's poller, so that an idle loop holds no thread.
func (l *loop) run(epoll *os.File) {
	defer epoll.Close()
	var p poller
	raw, _ := epoll.SyscallConn() // it fails only for a nil file
	_ = raw.Read(func(fd uintptr) (done bool) {
		for began := time.Now(); ; {
			events := p.poll(fd, began)
			if len(events) == 0 {
				return false
			}
			for _, event := range events {
				if event.Fd == 0 && !l.ringAlarms() {
					return true
				}
				l.mu.Lock()
				w := l.watches[event.Fd]
				l.mu.Unlock()
				if w != nil {
					w.task(event.Events&(unix.EPOLLRDHUP|unix.EPOLLERR) == unix.EPOLLRDHUP)
				}
			}
		}
	})
}

// ringAlarms runs the tasks that are due, and reports whether the loop goes on.
func (l *loop) ringAlarms() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for now := time.Now(); len(l.alarms) > 0 && !l.alarms[0].due.After(now); {
		task := heap.Pop(&l.alarms).(*alarm).task
		l.mu.Unlock()
		task()
		l.mu.Lock()
	}
	l.timerSetFor = time.Time{}
	switch {
	case l.isIdle():
		l.running = false
		_ = unix.Close(l.timer)
	case len(l.alarms) > 0:
		l.wakeBy(l.alarms[0].due)
	default:
		_ = unix.TimerfdSettime(l.timer, 0, new(unix.ItimerSpec), nil) // so that it is no longer readable
	}
	return l.running
}
