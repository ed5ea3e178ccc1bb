package relay

import (
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// partition is a time during which the kernel drops what a connection's peers send. The connection's lock guards it.
type partition struct {
	faults  []*toxics.Active
	drops   uint64 // before it began
	counted bool
}

// setPartition has packets dropped for as long as one of these faults asks for it.
func (c *Conn) setPartition(faults []*toxics.Active) {
	faults = slices.DeleteFunc(slices.Clone(faults), func(a *toxics.Active) bool { return !a.DropsPackets() })
	c.countDrops()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.partition == nil && len(faults) > 0:
		c.partition = &partition{faults: faults, drops: c.drops()}
		c.dropPackets(c.partition, time.Now().Add(time.Second))
	case len(faults) > 0:
		c.partition.faults = faults
	case c.partition != nil:
		c.partition = nil
		for _, s := range c.sockets() {
			s.passPackets()
			s.probe()
		}
	}
}

func (c *Conn) sockets() []*Socket {
	if c.upstream == nil {
		return []*Socket{&c.client}
	}
	return []*Socket{&c.client, c.upstream}
}

func (c *Conn) drops() (total uint64) {
	for _, s := range c.sockets() {
		total += dropsOf(s.Stream)
	}
	return total
}

// dropPackets lets bare acknowledgements in until what was sent has them, or the time is up.
// Otherwise the link would keep sending that again, and so show the peer that the path is alive.
func (c *Conn) dropPackets(p *partition, until time.Time) {
	settled := true
	for _, s := range c.sockets() {
		s.setKeepAlive(false)
		waits := s.awaitsAck() && time.Now().Before(until)
		s.dropPackets(waits)
		settled = settled && !waits
	}
	if settled {
		return
	}
	time.AfterFunc(20*time.Millisecond, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.partition == p {
			c.dropPackets(p, until)
		}
	})
}

// countDrops gives a partition's faults their hit, once a packet has met them.
func (c *Conn) countDrops() {
	var met []*toxics.Active
	c.mu.Lock()
	if p := c.partition; p != nil && !p.counted && c.drops() > p.drops {
		p.counted, met = true, p.faults
	}
	c.mu.Unlock()
	for _, fault := range met {
		c.hit(fault)
	}
}

// CountDrops brings the hits of the faults that drop packets up to date.
func (l *Link) CountDrops() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.conns.Front(); e != nil; e = e.Next() {
		e.Value.(*Conn).countDrops()
	}
}

// probe finds a peer that gave up during a partition, and whose RST was dropped.
func (s *Socket) probe() {
	s.setKeepAlive(true)
	time.AfterFunc(2500*time.Millisecond, func() { s.setKeepAlive(false) })
}
