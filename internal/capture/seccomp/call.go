//go:build linux && (amd64 || arm64) && !portable

package seccomp

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a system call whose thread waits for one of Continue and Return.
type Call struct {
	notice
	listener *Listener
	memory   int // the descriptor of its process's, or 0
}

// notice is the kernel's struct seccomp_notif.
type notice struct {
	id     uint64
	thread uint32
	_      uint32
	Number int32
	arch   uint32
	_      uint64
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
	if c.memory != 0 {
		_ = unix.Close(c.memory)
	}
}

// IsWaiting reports whether its thread still is. If so, what was opened by the thread's id was that thread's.
func (c *Call) IsWaiting() bool {
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

func (c *Call) file(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

func (c *Call) openMemory() error {
	if c.memory != 0 {
		return nil
	}
	fd, err := unix.Open(c.file("mem"), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		c.memory = fd
	}
	return err
}

// Read returns some of the caller's memory.
func (c *Call) Read(at uint64, size int) ([]byte, error) {
	if err := c.openMemory(); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := unix.Pread(c.memory, data, int64(at))
	if n < size {
		return nil, cmp.Or(err, error(unix.EIO))
	}
	return data, nil
}

// Write changes some.
func (c *Call) Write(at uint64, data []byte) error {
	if err := c.openMemory(); err != nil || !c.IsWaiting() {
		return cmp.Or(err, error(unix.ESRCH))
	}
	_, err := unix.Pwrite(c.memory, data, int64(at))
	return err
}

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

// Shares reports whether the caller is in our own namespace of a sort, such as net.
func (c *Call) Shares(namespace string) bool {
	return link(c.file("ns/"+namespace)) == link("/proc/self/ns/"+namespace)
}

// Dir is the caller's folder.
func (c *Call) Dir() string { return link(c.file("cwd")) }

func link(path string) string {
	target, _ := os.Readlink(path) // a thread that has been killed has none
	return target
}

// Process is the one that makes a call.
type Process struct {
	ID          int
	Name        string
	User, Group int
	Groups      []uint32
}

// Process reads what Linux tells of it.
func (c *Call) Process() (p Process) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text)
		return n
	}
	for line := range strings.Lines(readSmall(c.file("status"))) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); name {
		case "Name":
			p.Name = value
		case "Tgid":
			p.ID = number(value)
		case "Uid":
			p.User = number(strings.Fields(value)[1])
		case "Gid":
			p.Group = number(strings.Fields(value)[1])
		case "Groups":
			for group := range strings.FieldsSeq(value) {
				p.Groups = append(p.Groups, uint32(number(group)))
			}
		}
	}
	if p.ID != int(c.thread) { // a thread has a name of its own
		p.Name = strings.TrimSpace(readSmall("/proc/" + strconv.Itoa(p.ID) + "/comm"))
	}
	return p
}

// readSmall takes three system calls, where os.ReadFile takes nine.
func readSmall(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text [2048]byte
	n, _ := unix.Read(fd, text[:])
	return string(text[:max(n, 0)])
}
