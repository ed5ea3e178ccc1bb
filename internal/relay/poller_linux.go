//go:build !portable

package relay

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller reads a loop's events.
type poller struct {
	events [128]unix.EpollEvent
	busy   bool // several have come at once, and there has been no lull since
}

// A busy loop waits for its next event in the kernel, which is cheaper than the runtime's poller but keeps its processor.
// So that other goroutines get their turn, it waits only for a lull, and only within a turn of its own.
const (
	lull = 250 * time.Microsecond
	turn = time.Millisecond
)

// poll returns nothing if the loop should now wait in the runtime's poller.
func (p *poller) poll(epoll uintptr, turnBegan time.Time) []unix.EpollEvent {
	wait := func(trap uintptr, timeout *unix.Timespec) int {
		ready, _, _ := syscall.RawSyscall6(trap, epoll, uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), uintptr(unsafe.Pointer(timeout)), 0, 0)
		return max(int(ready), 0)
	}
	ready := wait(unix.SYS_EPOLL_PWAIT, nil)
	if ready == 0 && p.busy && time.Since(turnBegan) < turn {
		ready = wait(unix.SYS_EPOLL_PWAIT2, new(unix.NsecToTimespec(int64(lull)))) // before Linux 5.11 it fails, as if nothing had come
		p.busy = ready > 0
	}
	p.busy = p.busy || ready > 1
	return p.events[:ready]
}
