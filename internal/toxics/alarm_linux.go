//go:build !portable

package toxics

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleepExactly waits on a timer of the kernel's. The runtime's own wake up to a
// millisecond late, since epoll_wait counts in milliseconds.
func sleepExactly(until time.Time) {
	if fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
		timer := os.NewFile(uintptr(fd), "timer")
		if left := time.Until(until); left > 0 && unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil) == nil {
			_, _ = timer.Read(make([]byte, 8))
		}
		_ = timer.Close()
	}
	time.Sleep(time.Until(until)) // all of the wait, if descriptors have run out
}
