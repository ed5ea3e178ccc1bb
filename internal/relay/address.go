package relay

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Address is a host:port to listen on.
type Address string

// UnmarshalText implements encoding.TextUnmarshaler. A port alone is on loopback.
func (a *Address) UnmarshalText(text []byte) error {
	*a = Address(text)
	if !strings.Contains(string(text), ":") {
		*a = "127.0.0.1:" + *a
	}
	if _, err := PortOf(string(*a)); err != nil {
		return fmt.Errorf("listen address %q must be host:port, with a port from 0 to 65535", text)
	}
	return nil
}

// Fixed reports whether the address names its port.
func (a Address) Fixed() bool {
	port, _ := PortOf(string(a))
	return port != 0
}

// PortOf reads the port of a host:port.
func PortOf(addr string) (uint64, error) {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(port, 10, 16)
}

// Dialable turns a listening address into one that a client on this machine can call.
func Dialable(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}

// SameAddress reports whether typed, once resolved, is the address that a link is bound to.
func SameAddress(typed, bound string) bool {
	a, errA := net.ResolveTCPAddr("tcp", typed)
	b, errB := net.ResolveTCPAddr("tcp", bound)
	everywhere := func(addr *net.TCPAddr) bool { return addr.IP == nil || addr.IP.IsUnspecified() }
	return errA == nil && errB == nil && a.Port == b.Port && (a.IP.Equal(b.IP) || everywhere(a) && everywhere(b))
}
