//go:build !portable

package relay

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refusalCounter counts the connections that the kernel turns away from a listener.
type refusalCounter struct {
	// A full backlog's drops are counted on the listening socket.
	full    *Listener
	dropped uint64

	knocks knocks

	// Without the privilege for those, a refusal is counted nowhere. But the kernel tells of each socket that is closed on this machine, and so of the client's.
	events int
	addr   netip.AddrPort
	seen   uint64
	before tcpTotals
	// A connect that blocks forgets its port as it fails, so it is known only by its address. That
	// is taken as evidence only if the link has had clients, since it may as well be a stranger's.
	portless   uint64
	hadClients bool
}

func (l *Listener) countRefusals(down, hadClients bool) *refusalCounter {
	if !down {
		return &refusalCounter{full: l, dropped: dropsOf(l.tcp), events: -1}
	}
	addr, _ := netip.ParseAddrPort(l.addr)
	if knocks := watchKnocks(addr); knocks != nil {
		return &refusalCounter{knocks: knocks, events: -1}
	}
	return &refusalCounter{events: subscribeToCloses(addr.Port()), addr: addr, before: readTCPTotals(), hadClients: hadClients}
}

// read returns the count so far, and whether there may have been more. patient waits a moment for news that is on its way.
func (c *refusalCounter) read(patient bool) (total uint64, unsure bool) {
	if c.full != nil {
		return dropsOf(c.full.tcp) - c.dropped, false
	}
	if c.knocks != nil {
		c.seen += c.knocks.take()
		return c.seen, false
	}
	now := readTCPTotals()
	someFailed := now.failedConnects != c.before.failedConnects
	c.drain()
	if patient && someFailed && c.events >= 0 {
		for deadline := time.Now().Add(100 * time.Millisecond); c.seen == 0 && time.Now().Before(deadline); c.drain() {
			time.Sleep(time.Millisecond)
		}
	}
	// A client may also have yet to close its socket.
	unsure = c.events < 0 || c.portless > 0 || someFailed && c.hadClients
	if c.addr.Addr().IsLoopback() {
		return c.seen, unsure
	}
	// A client on another host or in another container shows only in the resets that this one sends.
	return max(c.seen, now.resetsSent-c.before.resetsSent), unsure
}

func (c *refusalCounter) close() {
	c.knocks.close()
	if c.events >= 0 {
		_ = unix.Close(c.events)
	}
}

// Offsets in an event of sock_diag(7): a netlink header, an inet_diag_msg, and then attributes.
const (
	eventFamily     = 16
	eventPeerPort   = 22
	eventPeer       = 40
	eventAttributes = 88
)

// subscribeToCloses returns a socket with an event for each closed TCP socket whose peer had this port or none; or -1.
func subscribeToCloses(port uint16) int {
	const tcp4, tcp6 = 1 << 0, 1 << 2
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return -1
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_ABS, K: eventPeerPort},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(port), Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 0, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1 << 16},
	}
	_ = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20)
	if unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: tcp4 | tcp6}) != nil {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

func (c *refusalCounter) drain() {
	event := make([]byte, 1024)
	for c.events >= 0 {
		n, err := unix.Read(c.events, event)
		if err != nil && err != unix.ENOBUFS { // which says that some events were lost
			return
		}
		switch {
		case n <= eventAttributes || !c.wasRefused(event[:n]):
		case c.hadClients || binary.BigEndian.Uint16(event[eventPeerPort:]) != 0:
			c.seen++
		default:
			c.portless++
		}
	}
}

// wasRefused knows a socket that called the listener and never had its SYN acknowledged.
func (c *refusalCounter) wasRefused(event []byte) bool {
	peer := netip.AddrFrom16([16]byte(event[eventPeer:])).Unmap()
	if event[eventFamily] == unix.AF_INET {
		peer = netip.AddrFrom4([4]byte(event[eventPeer:]))
	}
	own, port := c.addr.Addr().Unmap(), binary.BigEndian.Uint16(event[eventPeerPort:])
	if port != 0 && port != c.addr.Port() || peer.IsUnspecified() || peer != own && !own.IsUnspecified() {
		return false
	}
	const infoAttribute, bytesAcked = 2, unix.SizeofNlAttr + int(unsafe.Offsetof(unix.TCPInfo{}.Bytes_acked))
	for rest := event[eventAttributes:]; len(rest) >= bytesAcked+8; {
		size := int(binary.NativeEndian.Uint16(rest))
		if binary.NativeEndian.Uint16(rest[2:]) == infoAttribute {
			const segsIn = unix.SizeofNlAttr + int(unsafe.Offsetof(unix.TCPInfo{}.Segs_in))
			// The other end of a connection, which was accepted, has no SYN to be acknowledged.
			return binary.NativeEndian.Uint64(rest[bytesAcked:]) == 0 && (len(rest) < segsIn+4 || binary.NativeEndian.Uint32(rest[segsIn:]) <= 1)
		}
		rest = rest[min(max((size+3)&^3, unix.SizeofNlAttr), len(rest)):]
	}
	return false
}

// tcpTotals is the kernel's counts for the whole network namespace.
type tcpTotals struct{ failedConnects, resetsSent uint64 }

func readTCPTotals() (totals tcpTotals) {
	text, _ := os.ReadFile("/proc/net/snmp")
	var names []string
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "Tcp:") {
			continue
		} else if names == nil {
			names = strings.Fields(line)
			continue
		}
		for i, field := range strings.Fields(line) {
			value, _ := strconv.ParseUint(field, 10, 64)
			switch names[min(i, len(names)-1)] {
			case "AttemptFails":
				totals.failedConnects = value
			case "OutRsts":
				totals.resetsSent = value
			}
		}
	}
	return totals
}
