package capture

import (
	"net/netip"
	"strconv"
	"sync"

	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// names knows which name each address was given for. A program gets the true address, unless that was given for
// another name already, or there is none. It then gets a stand-in, so that an address always tells the name.
type names struct {
	mu       sync.Mutex
	byAddr   map[netip.Addr]named
	given    map[named]netip.Addr
	standIns uint16
}

type named struct {
	host string
	real netip.Addr // not valid if the name has to be looked up for real
}

// give returns the address to answer with. An IPv6 address that is taken has no stand-in, and is left out.
func (n *names) give(host string, real netip.Addr) (_ netip.Addr, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.given == nil {
		n.byAddr, n.given = map[netip.Addr]named{}, map[named]netip.Addr{}
	}
	key := named{host, real}
	if addr, known := n.given[key]; known {
		return addr, true
	}
	addr := real
	if _, taken := n.byAddr[real]; taken || !real.IsValid() || hosts.Canonical(real.String()) != real.String() {
		if real.Is6() {
			return addr, false
		}
		n.standIns++
		network := [2]byte{198, 18} // set aside for benchmarks by RFC 2544
		if real.IsLoopback() {
			network = [2]byte{127, 198}
		}
		addr = netip.AddrFrom4([4]byte{network[0], network[1], byte(n.standIns >> 8), byte(n.standIns)})
	}
	n.given[key], n.byAddr[addr] = addr, key
	return addr, true
}

// callTo describes a connection to an address.
func (n *names) callTo(addr netip.AddrPort) (call hub.Call) {
	n.mu.Lock()
	name, lookedUp := n.byAddr[addr.Addr()]
	n.mu.Unlock()
	if !lookedUp {
		name = named{addr.Addr().String(), addr.Addr()}
	}
	port := strconv.Itoa(int(addr.Port()))
	call = hub.Call{Addr: name.real, LookedUp: lookedUp, Local: name.real.IsLoopback() || name.real.IsUnspecified()}
	call.To, call.Real = hosts.Name(name.host, port), relay.Dialled(netip.AddrPortFrom(name.real, addr.Port()).String())
	if !name.real.IsValid() {
		call.Real = relay.Dialled(call.To)
	}
	return call
}
