package link

import (
	"context"
	"net"
	"time"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// outage is a time during which the kernel answers for a link. It gathers the evidence that something met that.
type outage struct {
	down    bool // or else unreachable
	faults  []*placed
	counter *refusalCounter
	counted uint64
	// closed is whether it closed connections, which a client may notice with no word on the wire.
	closed bool

	ctx   context.Context
	end   context.CancelFunc
	tries chan struct{} // has a token once a client has written to a connection that was closed
}

// setOutage makes the kernel refuse connections, or else ignore them, under these faults.
func (l *link) setOutage(faults []*placed, down bool) (err error) {
	if o := l.outage; o != nil && o.down == down {
		o.count(len(faults) < len(o.faults))
		o.faults = faults
		return nil
	}
	l.endOutage()
	o := &outage{down: down, faults: faults, tries: make(chan struct{}, 1)}
	o.ctx, o.end = context.WithCancel(context.Background())
	if down {
		l.listener.pause()
		o.closed = l.closeConnsFor(o)
	} else {
		err = l.listener.choke()
	}
	o.counter, l.outage = l.listener.countRefusals(down, l.traffic.connections.Load() > 0), o
	return err
}

func (l *link) endOutage() {
	if o := l.outage; o != nil {
		o.count(true)
		o.end()
		o.counter.close()
		l.outage = nil
	}
}

// count gives the faults their hits since it was last called. last says that one of them is ending.
func (o *outage) count(last bool) {
	total, unsure := o.counter.read(last && o.counted == 0)
	hits := total - min(o.counted, total)
	o.counted += hits
	select {
	case <-o.tries:
		hits++
	default:
	}
	for _, p := range o.faults {
		p.active.AddHits(hits)
		p.mayBeMet = p.mayBeMet || unsure || o.closed
	}
}

func (l *link) closeConnsFor(o *outage) (wasOpen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.conns.Front(); e != nil; e = e.Next() {
		wasOpen = e.Value.(*conn).closeFor(o) || wasOpen
	}
	return wasOpen
}

// watchClosed waits for a client to use a connection that the outage closed, as a pool does, and then resets it as a closed socket would.
func (o *outage) watchClosed(client *net.TCPConn, protocol toxics.Protocol) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Time{})
	defer context.AfterFunc(o.ctx, func() { _ = client.Close() })()
	goodbye := 0
	if protocol.Takes(toxics.Handshake) {
		goodbye = 31 // the longest close_notify
	}
	if n, _ := client.Read(make([]byte, goodbye+1)); n > goodbye {
		signal(o.tries)
		_ = client.SetLinger(0)
	}
}
