package relay

import (
	"context"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Outage is a time during which the kernel answers for a link. It gathers the evidence that something met that.
type Outage struct {
	Down    bool // or else unreachable
	link    *Link
	faults  []*toxics.Active
	counter *refusalCounter
	counted uint64
	// closed is whether it closed connections, which a client may notice with no word on the wire.
	closed bool

	ctx   context.Context
	end   context.CancelFunc
	tries chan struct{} // has a token once a client has written to a connection that was closed
}

// BeginOutage makes the kernel refuse the listener's connections, or else ignore them, under these faults.
func (l *Link) BeginOutage(listener *Listener, faults []*toxics.Active, down bool) (o *Outage, err error) {
	o = &Outage{Down: down, link: l, faults: faults, tries: make(chan struct{}, 1)}
	o.ctx, o.end = context.WithCancel(context.Background())
	if down {
		listener.pause()
		o.closeConns(faults)
	} else {
		err = listener.fillBacklog()
	}
	o.counter = listener.countRefusals(down, l.traffic.connections.Load() > 0)
	return o, err
}

// SetFaults changes the faults that the outage stands for.
func (o *Outage) SetFaults(faults []*toxics.Active) {
	o.count(len(faults) < len(o.faults))
	if o.Down && !slices.ContainsFunc(o.faults, closesOpen) {
		o.closeConns(faults)
	}
	o.faults = faults
}

// Count gives the faults their hits so far.
func (o *Outage) Count() { o.count(false) }

// End takes the last count. The listener stays as it is until Serve.
func (o *Outage) End() {
	o.count(true)
	o.end()
	o.counter.close()
}

// count gives the faults their hits since it was last called. last says that one of them is ending.
func (o *Outage) count(last bool) {
	total, unsure := o.counter.read(last && o.counted == 0)
	hits := total - min(o.counted, total)
	o.counted += hits
	select {
	case <-o.tries:
		hits++
	default:
	}
	for _, fault := range o.faults {
		fault.AddHits(hits)
		if unsure || o.closed {
			fault.SetMayBeMet()
		}
	}
}

func closesOpen(fault *toxics.Active) bool { return fault.Connections != toxics.NewOnly }

func (o *Outage) closeConns(faults []*toxics.Active) {
	if !slices.ContainsFunc(faults, closesOpen) {
		return
	}
	o.link.mu.Lock()
	defer o.link.mu.Unlock()
	for e := o.link.conns.Front(); e != nil; e = e.Next() {
		o.closed = e.Value.(*Conn).closeFor(o) || o.closed
	}
}

// watchClosed waits for a client to use a connection that the outage closed, as a pool does, and then resets it as a closed socket would.
func (o *Outage) watchClosed(client Stream, withTLS bool) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Time{})
	defer context.AfterFunc(o.ctx, func() { _ = client.Close() })()
	goodbye := 0
	if withTLS {
		goodbye = 31 // the longest close_notify
	}
	if n, _ := client.Read(make([]byte, goodbye+1)); n > goodbye {
		signal(o.tries)
		Abort(client)
	}
}
