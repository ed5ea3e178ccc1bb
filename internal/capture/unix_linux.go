//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/faultproxy/faultproxy/internal/capture/seccomp"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
)

var (
	// A link cannot carry the descriptors that a desktop's sockets pass, so only those that are named like a server's are taken unasked.
	serverSocket = regexp.MustCompile(`\.sock(et)?$|/\.s\.PGSQL\.\d+$`)
	systemSocket = regexp.MustCompile(`^(/var)?/run/(systemd|dbus|udev|user/\d+/(bus|pipewire|pulse|wayland|systemd))`)
	// nameService is those that look names up for a program, which without them asks the name server itself.
	nameService = regexp.MustCompile(`^(/var)?/run/(nscd/socket|systemd/resolve/io\.systemd\.Resolve)$`)
)

func (t *trapped) connectUnix(path string) {
	if nameService.MatchString(path) {
		t.Return(unix.ENOENT)
		return
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.Dir(), path)
	}
	if !t.capture.hub.Asks(path) && (!serverSocket.MatchString(path) || systemSocket.MatchString(path)) {
		t.Continue()
		return
	}
	t.process = t.Process()
	if !t.process.SharesNetwork || !t.SharesMounts() {
		t.capture.miss(t.process.Name, "it has namespaces of its own")
		t.Continue()
		return
	}
	call := hub.Call{Real: unixUpstream{path, t.process}, Local: true}
	call.To = path
	t.enter(call, netip.AddrPort{})
}

// unixUpstream is a socket that is called as the program's user, since its server may let a client in by that.
type unixUpstream struct {
	path   string
	caller seccomp.Process
}

func (u unixUpstream) Dial(ctx context.Context) (_ relay.Stream, err error) {
	var conn net.Conn
	dial := func() { conn, err = new(net.Dialer).DialContext(ctx, "unix", u.path) }
	if u.caller.User == os.Geteuid() {
		dial()
	} else {
		seccomp.OnOwnThread(func() {
			if err = become(u.caller); err == nil {
				dial()
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// become changes the user of this thread alone, where Go's own calls change that of all.
func become(p seccomp.Process) error {
	const unchanged = ^uintptr(0)
	_, _, groupsErr := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(p.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(p.Groups))), 0)
	_, _, groupErr := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, uintptr(p.Group), unchanged)
	_, _, userErr := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(p.User), unchanged)
	if errno := cmp.Or(groupsErr, groupErr, userErr); errno != 0 {
		return errno
	}
	return nil
}
