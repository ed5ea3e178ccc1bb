//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"os/exec"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/faultproxy/faultproxy/internal/capture/seccomp"
	"github.com/faultproxy/faultproxy/internal/hub"
)

// trap is what is kept to answer the system calls of captured programs.
type trap struct {
	doors doors

	mu sync.Mutex
	// Nothing tells of a socket's closing, so those that have not been asked about for long are forgotten.
	recent, older map[uint64]*diversion
	resolvers     map[resolverKey]netip.AddrPort // and, by the zero key, the sink
}

// diversion is a socket that leads somewhere else than its program believes.
type diversion struct {
	asked, given sockaddr
	// overwritten is where in the memory of process owner the given address took the asked one's place, or 0.
	overwritten uint64
	owner       int
}

func (t *trap) remember(socket uint64, d *diversion) {
	const generation = 100_000
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recent == nil || len(t.recent) == generation {
		t.older, t.recent = t.recent, map[uint64]*diversion{}
	}
	t.recent[socket] = d
}

func (t *trap) recall(socket uint64) *diversion {
	t.mu.Lock()
	d, isRecent := t.recent[socket]
	if !isRecent {
		d = t.older[socket]
	}
	t.mu.Unlock()
	if d != nil && !isRecent {
		t.remember(socket, d)
	}
	return d
}

func (t *trap) close() { t.doors.cancelAll() }

func whyNotTrapped() error { return seccomp.Check() }

func (c *Capture) startTrapped(cmd *exec.Cmd, program Program) error {
	listener, err := seccomp.Start(cmd.Start)
	if err != nil {
		return err
	}
	c.run(func() {
		var handling sync.WaitGroup
		for call := listener.Next(); call != nil; call = listener.Next() {
			switch t := (&trapped{Call: call, capture: c, program: program}); {
			case call.IsForeign():
				t.cannotSee("it is a 32-bit program")
			case call.Number == unix.SYS_CONNECT:
				handling.Go(t.connect) // it may wait for the upstream
			case call.Number == unix.SYS_SENDTO:
				t.sendTo()
			case call.Number == unix.SYS_RECVFROM:
				t.tellPeer(call.Args[4], call.Args[5])
			default:
				t.tellPeer(call.Args[1], call.Args[2])
			}
		}
		handling.Wait()
		listener.Close()
	}, listener.Close)
	return nil
}

// trapped is one system call.
type trapped struct {
	*seccomp.Call
	capture *Capture
	program Program

	at      uint64 // where its address is
	asked   sockaddr
	socket  uint64
	process seccomp.Process
}

func (t *trapped) from() string { return cmp.Or(t.program.Name, t.process.Name) }

// cannotSee lets a call go on uncaptured, unless the outside is not to be called.
func (t *trapped) cannotSee(why string) {
	if !t.IsWaiting() {
		t.Continue()
		return
	}
	t.capture.miss(t.Process().Name, why)
	if t.capture.hub.Plays("", false) {
		t.Return(unix.EACCES)
	} else {
		t.Continue()
	}
}

// readAddress reports whether it could. If not, the call has been answered.
func (t *trapped) readAddress(at, size uint64) bool {
	const longest = 128
	var err error
	t.at = at
	t.asked, err = t.Read(at, int(min(uint32(size), longest)))
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
		t.cannotSee("its memory may not be read, as with a daemon under Yama or a program that guards its keys. Keep it in the foreground, or run as root")
	} else if err != nil {
		t.Continue() // the kernel finds the same bad pointer
	}
	return err == nil
}

func (t *trapped) connect() {
	if !t.readAddress(t.Args[1], t.Args[2]) {
		return
	}
	t.socket = t.Socket()
	// A program may call again to learn how its first call went.
	if d := t.capture.trap.recall(t.socket); d != nil {
		if t.process = t.Process(); (bytes.Equal(d.asked, t.asked) || bytes.Equal(d.given, t.asked)) && !strings.HasPrefix(t.Protocol(), "UDP") {
			t.asked = d.asked
			t.divert(d.given)
			return
		}
		t.capture.trap.remember(t.socket, nil)
	}
	t.asked = t.capture.trap.doors.behind(t.asked)
	addr, path := t.asked.inet(), t.asked.path()
	if !addr.IsValid() && path == "" {
		t.Continue()
		return
	}
	switch protocol := t.Protocol(); {
	case path != "" && strings.HasPrefix(protocol, "UNIX") && protocol != "UNIX-DGRAM":
		t.connectUnix(path)
	case path == "" && strings.Contains(protocol, "TCP"):
		t.connectTCP(addr)
	case path == "" && strings.HasPrefix(protocol, "UDP"):
		if given := t.datagramsFor(addr); given != nil {
			t.divert(given)
			return
		}
		t.Continue()
	default:
		t.Continue()
	}
}

func (t *trapped) connectTCP(addr netip.AddrPort) {
	c := t.capture
	t.process = t.RecentProcess()
	switch {
	case !t.process.SharesNetwork:
		c.miss(t.process.Name, "it has a network namespace of its own")
		t.Continue()
	case c.hub.Listens(addr) || c.isOwn(addr):
		t.Continue()
	case addr.Port() == dnsPort:
		if given := t.datagramsFor(addr); given != nil {
			t.divert(given)
			return
		}
		t.Continue()
	default:
		t.enter(c.names.callTo(addr), addr)
	}
}

// enter takes a connection to the hub.
func (t *trapped) enter(call hub.Call, addr netip.AddrPort) {
	c := t.capture
	call.From, call.Roots = t.from(), t.program.Roots
	entrance, err := c.admit(call, addr)
	if err != nil {
		t.Return(err)
		return
	}
	door, err := c.doorFor(t.from(), t.asked, entrance, t.process)
	if err != nil {
		entrance.Cancel()
		t.Return(err)
	} else if !t.divert(door.address) {
		door.withdraw(entrance)
	}
}

// divert connects the socket to another address, and reports whether that is under way.
func (t *trapped) divert(given sockaddr) bool {
	d := &diversion{asked: t.asked, given: given}
	fd, err := t.Borrow(t.process)
	if err != nil {
		return t.overwrite(d)
	}
	t.capture.trap.remember(t.socket, d)
	blocking, err := given.connect(fd)
	_ = unix.Close(fd)
	underWay := errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY)
	if blocking && underWay {
		t.Continue() // the kernel now ignores the address, and waits with the program's own timeout and signals
	} else {
		t.Return(err)
	}
	return underWay || err == nil
}

// overwrite has the kernel find another address where the program put its own.
func (t *trapped) overwrite(d *diversion) bool {
	d.overwritten, d.owner = t.at, t.process.ID
	t.capture.trap.remember(t.socket, d)
	if t.Write(t.at, d.given) != nil {
		t.cannotSee("its memory may not be written")
		return false
	}
	t.Continue()
	return true
}

// tellPeer has getpeername and recvfrom give the address that was asked for.
func (t *trapped) tellPeer(at, sizeAt uint64) {
	d := t.capture.trap.recall(t.Socket())
	if d == nil {
		t.Continue()
		return
	}
	size, err := t.Read(sizeAt, 4)
	if err != nil {
		t.Continue()
		return
	}
	t.restore(d)
	room := cmp.Or(int(binary.NativeEndian.Uint32(size)), len(d.asked)) // it is 0 if our own earlier write has been left there
	_ = t.Write(at, d.asked[:min(room, len(d.asked))])
	if d.asked.path() != "" && t.Number == unix.SYS_GETPEERNAME {
		t.Return(t.Write(sizeAt, binary.NativeEndian.AppendUint32(nil, uint32(len(d.asked)))))
		return
	}
	// Told that there is no room, the kernel does all the rest, and leaves that address alone.
	_ = t.Write(sizeAt, make([]byte, 4))
	t.Continue()
}

// restore undoes overwrite, unless the program has used that memory since.
func (t *trapped) restore(d *diversion) {
	if d.overwritten == 0 || t.Process().ID != d.owner {
		return
	}
	if now, err := t.Read(d.overwritten, len(d.given)); err == nil && bytes.Equal(now, d.given) {
		_ = t.Write(d.overwritten, d.asked)
	}
}
