//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"net"
	"net/netip"
	"strings"
)

const dnsPort = 53

type resolverKey struct {
	from   string
	server netip.AddrPort
}

func (t *trapped) sendTo() {
	if !t.readAddress(t.Args[4], t.Args[5]) {
		return
	}
	addr := t.asked.inet()
	if !addr.IsValid() || addr.Port() != dnsPort && !t.capture.keepsIn(addr) || !strings.HasPrefix(t.Protocol(), "UDP") {
		t.Continue()
		return
	}
	t.socket = t.Socket()
	if given := t.datagramsFor(addr); given != nil {
		t.overwrite(&diversion{asked: t.asked, given: given})
	} else {
		t.Continue()
	}
}

// keepsIn reports an address that may not be called, since the outside is played back.
func (c *Capture) keepsIn(addr netip.AddrPort) bool {
	call := c.names.callTo(addr)
	return !call.Local && c.hub.Plays(call.To, false)
}

// datagramsFor returns where datagrams go in place of an address, or nil if they go there.
func (t *trapped) datagramsFor(addr netip.AddrPort) sockaddr {
	c := t.capture
	if addr.Port() != dnsPort && !c.keepsIn(addr) {
		return nil
	}
	if t.process = t.RecentProcess(); !t.process.SharesNetwork {
		return nil
	}
	c.trap.mu.Lock()
	defer c.trap.mu.Unlock()
	key := resolverKey{t.from(), addr}
	if addr.Port() != dnsPort {
		key = resolverKey{}
	}
	if _, started := c.trap.resolvers[key]; !started {
		start := func() (netip.AddrPort, error) { return c.startResolver(key.from, addr) }
		if addr.Port() != dnsPort {
			start = c.startSink
		}
		own, err := start()
		if err != nil {
			c.miss(t.process.Name, err.Error())
			return nil
		}
		if c.trap.resolvers == nil {
			c.trap.resolvers = map[resolverKey]netip.AddrPort{}
		}
		c.trap.resolvers[key] = own
	}
	return t.asked.with(c.trap.resolvers[key])
}

// startSink returns an address whose datagrams nobody reads.
func (c *Capture) startSink() (netip.AddrPort, error) {
	sink, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return netip.AddrPort{}, err
	}
	c.atClose(func() { _ = sink.Close() })
	return sink.LocalAddr().(*net.UDPAddr).AddrPort(), nil
}

// isOwn reports the address of a resolver, which a program whose own copy was overwritten may call.
func (c *Capture) isOwn(addr netip.AddrPort) bool {
	c.trap.mu.Lock()
	defer c.trap.mu.Unlock()
	for key, own := range c.trap.resolvers {
		if own == addr && key.server.IsValid() {
			return true
		}
	}
	return false
}
