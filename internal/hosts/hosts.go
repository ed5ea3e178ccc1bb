// Package hosts names the destinations of captured calls.
package hosts

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
)

// Loopback is the name of 127.0.0.1 and ::1, which a program does not look up.
const Loopback = "localhost"

// Name is that of a link to a host's port.
func Name(host, port string) string { return net.JoinHostPort(Canonical(host), port) }

// Canonical is the same for all the spellings of a host that cannot be told apart once it is called.
func Canonical(host string) string {
	host = strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
	addr, err := netip.ParseAddr(host)
	if listed, found := hostsFile().addresses[host]; found {
		addr = listed
	} else if err != nil {
		return host
	}
	switch addr = addr.Unmap(); {
	case addr.IsUnspecified(), addr == netip.IPv6Loopback(), addr.String() == "127.0.0.1":
		return Loopback
	case hostsFile().names[addr] != "":
		return hostsFile().names[addr]
	}
	return addr.String()
}

// IsLoopback reports whether a host is known to be this machine without a lookup.
func IsLoopback(host string) bool {
	host = Canonical(host)
	addr, _ := netip.ParseAddr(host)
	return host == Loopback || addr.IsLoopback() || hostsFile().addresses[host].IsLoopback()
}

// IsPath tells the name of a Unix socket.
func IsPath(name string) bool { return strings.HasPrefix(name, "/") }

// AnyOwnPort stands for the loopback ports that the system picks, as for a test's own server.
const AnyOwnPort = Loopback + ":0"

// HasPickedPort reports whether a name is one that AnyOwnPort stands for.
func HasPickedPort(name string) bool {
	const firstPicked = 32768
	port, found := strings.CutPrefix(name, Loopback+":")
	number, _ := strconv.Atoi(port)
	return found && number >= firstPicked
}

type table struct {
	addresses map[string]netip.Addr
	names     map[netip.Addr]string // the first of each
}

var hostsFile = sync.OnceValue(func() table {
	t := table{map[string]netip.Addr{}, map[netip.Addr]string{}}
	for _, fields := range linesOf("/etc/hosts") {
		addr, err := netip.ParseAddr(fields[0])
		for _, name := range fields[1:] {
			if _, known := t.addresses[name]; err == nil && !known {
				t.addresses[name] = addr
			}
		}
		if err == nil && t.names[addr] == "" {
			t.names[addr] = fields[1]
		}
	}
	return t
})

// searchDomains is what a resolver puts after a short name.
var searchDomains = sync.OnceValue(func() (domains []string) {
	for _, fields := range linesOf("/etc/resolv.conf") {
		if fields[0] == "search" || fields[0] == "domain" {
			domains = fields[1:]
		}
	}
	return domains
})

// linesOf returns the words of each line that has two or more. A system may have no such file.
func linesOf(path string) (lines [][]string) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(strings.ToLower(string(text))) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			lines = append(lines, fields)
		}
	}
	return lines
}
