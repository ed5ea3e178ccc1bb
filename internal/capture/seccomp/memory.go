//go:build linux && (amd64 || arm64) && !portable

package seccomp

import "golang.org/x/sys/unix"

// Read returns some of the caller's memory.
func (c *Call) Read(at uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	return data, c.transfer(at, data, unix.ProcessVMReadv, unix.Pread)
}

// Write changes some.
func (c *Call) Write(at uint64, data []byte) error {
	if !c.IsWaiting() {
		return unix.ESRCH
	}
	return c.transfer(at, data, unix.ProcessVMWritev, unix.Pwrite)
}

// transfer goes by /proc where the direct call fails: a container may refuse that, and it cannot write to a constant.
func (c *Call) transfer(
	at uint64, data []byte,
	direct func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), byFile func(int, []byte, int64) (int, error),
) error {
	if len(data) == 0 {
		return nil
	}
	ours, theirs := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(data)}}
	if n, _ := direct(int(c.thread), ours, theirs, 0); n == len(data) {
		return nil
	}
	fd, err := unix.Open(c.file("mem"), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if n, _ := byFile(fd, data, int64(at)); n < len(data) {
		return unix.EFAULT
	}
	return nil
}
