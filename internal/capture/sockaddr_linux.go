//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sockaddr is an address as a program gives it to the kernel.
type sockaddr []byte

func (s sockaddr) family() uint16 {
	if len(s) < 2 {
		return unix.AF_UNSPEC
	}
	return binary.NativeEndian.Uint16(s)
}

// inet is not valid for any other sort of address.
func (s sockaddr) inet() netip.AddrPort {
	var addr netip.Addr
	switch {
	case s.family() == unix.AF_INET && len(s) >= unix.SizeofSockaddrInet4:
		addr = netip.AddrFrom4([4]byte(s[4:]))
	case s.family() == unix.AF_INET6 && len(s) >= unix.SizeofSockaddrInet6:
		addr = netip.AddrFrom16([16]byte(s[8:])).Unmap()
		if scope := binary.NativeEndian.Uint32(s[24:]); scope != 0 {
			addr = addr.WithZone(strconv.Itoa(int(scope)))
		}
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(s[2:]))
}

// path is that of a Unix socket in the file system, or "".
func (s sockaddr) path() string {
	if s.family() != unix.AF_UNIX {
		return ""
	}
	return unix.ByteSliceToString(s[2:])
}

// with returns an IPv4 address in the same form, which an IPv6 socket can reach whether or not the machine has IPv6.
func (s sockaddr) with(addr netip.AddrPort) sockaddr {
	other := sockaddr(bytes.Clone(s))
	binary.BigEndian.PutUint16(other[2:], addr.Port())
	if mapped := addr.Addr().As16(); s.family() == unix.AF_INET6 {
		clear(other[4:unix.SizeofSockaddrInet6])
		copy(other[8:], mapped[:])
	} else {
		copy(other[4:], mapped[12:])
	}
	return other
}

// connect starts to connect a borrowed socket, and reports whether its program would wait for that.
func (s sockaddr) connect(fd int) (blocking bool, err error) {
	if s.family() == unix.AF_INET6 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // it cannot be changed on one that is bound
	}
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if blocking = flags&unix.O_NONBLOCK == 0; blocking {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) //nolint:errcheck // it has just worked
	}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&s[0])), uintptr(len(s))); errno != 0 {
		return blocking, errno
	}
	return blocking, nil
}
