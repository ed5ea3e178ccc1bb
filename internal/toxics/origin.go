package toxics

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/hosts"
)

// Origin is what capture knows of a connection. It is empty for one that was made to a link's own address.
type Origin struct {
	From string // the service or the program
	To   string // the destination that it asked for
}

// Age narrows a fault to some connections. An empty one is all.
type Age string

// The ages.
const (
	OpenOnly Age = "open"
	NewOnly  Age = "new"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Age) UnmarshalText(text []byte) error {
	*a = Age(strings.ToLower(string(text)))
	if *a != OpenOnly && *a != NewOnly {
		return fmt.Errorf("connections is open or new, not %q; leave it out for both", text)
	}
	return nil
}

// Reaches reports whether a connection is among those that the fault is for. client may be nil.
func (a *Active) Reaches(o Origin, client net.Addr, opened time.Time) bool {
	if a.Connections != "" && (a.Connections == OpenOnly) != opened.Before(a.began) {
		return false
	}
	if a.ByDestination && !hosts.Covers(a.Link, o.To) {
		return false
	}
	if a.From == "" || a.From == o.From {
		return true
	}
	addr, _ := netip.ParseAddr(o.From) // a forward proxy's clients are known by theirs
	if tcp, isTCP := client.(*net.TCPAddr); isTCP && o.From == "" {
		addr = tcp.AddrPort().Addr()
	}
	return clientsOf(a.From).Contains(addr.Unmap())
}

// clientsOf reads an address or a CIDR. For anything else the result is not valid.
func clientsOf(from string) netip.Prefix {
	if addr, err := netip.ParseAddr(from); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(from)
	return prefix
}
