//go:build linux && (amd64 || arm64) && !portable

package seccomp

import (
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a system call whose thread waits for one of Continue and Return.
type Call struct {
	notice
	listener *Listener
}

// notice is the kernel's struct seccomp_notif.
type notice struct {
	id     uint64
	thread uint32
	_      uint32
	Number int32
	arch   uint32
	place  uint64 // of the instruction
	Args   [6]uint64
}

// answer is its struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// IsForeign reports a 32-bit program's call, whose number and arguments mean other things.
func (c *Call) IsForeign() bool { return c.arch != nativeArch }

// Continue has the kernel carry the call out.
func (c *Call) Continue() { c.answer(answer{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) }

// Return ends the call with the errno that err has, or with success if it is nil.
func (c *Call) Return(err error) {
	errno, found := errors.AsType[unix.Errno](err)
	if err != nil && !found {
		errno = unix.EHOSTUNREACH
	}
	c.answer(answer{errno: -int32(errno)})
}

func (c *Call) answer(a answer) {
	a.id = c.id
	_ = c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a)) // its thread may have been killed
}

// IsWaiting reports whether its thread still is. If so, what was opened by the thread's id was that thread's.
func (c *Call) IsWaiting() bool {
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

func (c *Call) file(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

func (c *Call) socketFile() string { return c.file("fd/" + strconv.Itoa(int(int32(c.Args[0])))) }

// Socket tells the socket in the first argument from every other, or is 0.
func (c *Call) Socket() uint64 {
	var info unix.Stat_t
	if unix.Stat(c.socketFile(), &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return 0
	}
	return info.Ino
}

// Protocol is that socket's, such as TCP, UDPv6 or UNIX-STREAM.
func (c *Call) Protocol() string {
	name := make([]byte, 32)
	n, _ := unix.Getxattr(c.socketFile(), "system.sockprotoname", name) // what is no socket has none
	return unix.ByteSliceToString(name[:max(n, 0)])
}

// Borrow returns a descriptor of our own for that socket, which the caller closes. A container's default rules refuse this.
func (c *Call) Borrow(p Process) (int, error) {
	process, err := unix.PidfdOpen(p.ID, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	if !c.IsWaiting() {
		return 0, unix.ESRCH
	}
	return unix.PidfdGetfd(process, int(int32(c.Args[0])), 0)
}

// SharesMounts reports whether a path means the same to it as to us.
func (c *Call) SharesMounts() bool { return link(c.file("ns/mnt")) == link("/proc/self/ns/mnt") }

// Dir is the caller's folder.
func (c *Call) Dir() string { return link(c.file("cwd")) }

func link(path string) string {
	target, _ := os.Readlink(path) // a thread that has been killed has none
	return target
}
