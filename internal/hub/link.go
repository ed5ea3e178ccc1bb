package hub

import (
	"maps"
	"slices"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// link joins a listener, a route and faults to the relay. The hub's lock guards it.
type link struct {
	hub      *Hub
	name     string
	config   Config
	route    *route
	addr     string
	listener *relay.Listener // nil while the link is disabled
	stub     *stubServer
	size     int // of its stub
	outage   *relay.Outage
	placed   []*placed
	resting  []*placed         // those that flap, while they are off
	closing  []*toxics.Active  // those that have closed their connections
	pastHits map[string]uint64 // by kind, of faults that are gone

	captured *capturedLink // nil for a link with an address

	conns    *relay.Link
	requests proto.Link
}

func (h *Hub) newLink(name string) *link {
	l := &link{hub: h, name: name, pastHits: map[string]uint64{}, conns: relay.NewLink(name, &h.shared)}
	l.requests.Room = h.held
	return l
}

// sync makes the link act on the faults that are placed on it.
func (l *link) sync() error {
	if capture := l.hub.capture; capture != nil && l == capture.everywhere {
		for _, each := range capture.links {
			_ = each.sync() // only a listener can fail
		}
		return nil
	}
	var down, unreachable, streams, handshakes, lookups []*toxics.Active
	requests := make([]*toxics.Active, 0, len(l.placed))
	for _, p := range l.faults() {
		switch level := p.active.Kind.Level; {
		case isStream(p.active):
			streams = append(streams, p.active)
			if l.silencesConnect(p.active) {
				unreachable = append(unreachable, p.active)
			}
		case level == toxics.Listener:
			down = append(down, p.active)
		case level == toxics.Handshake:
			handshakes = append(handshakes, p.active)
		case level == toxics.Lookup:
			lookups = append(lookups, p.active)
		default:
			requests = append(requests, p.active)
		}
	}
	l.requests.SetFaults(requests)
	l.conns.SetHandshakeFaults(handshakes)
	l.conns.SetStreamFaults(streams)
	if l.captured != nil {
		l.syncCaptured(down, unreachable, lookups, slices.Concat(requests, handshakes))
		return nil
	}
	l.closeFor(slices.DeleteFunc(slices.Clone(down), func(a *toxics.Active) bool { return a.Connections != toxics.OpenOnly }))
	down = slices.DeleteFunc(down, func(a *toxics.Active) bool { return a.Connections == toxics.OpenOnly })
	switch {
	case l.listener == nil:
		return nil
	case len(down) > 0:
		return l.setOutage(down, true)
	case unreachable != nil:
		return l.setOutage(unreachable, false)
	}
	l.endOutage()
	conns, to := l.conns, &l.route.Route
	return l.listener.Serve(func(client relay.Stream) { conns.Accept(client, to) })
}

func isStream(fault *toxics.Active) bool {
	_, is := fault.Effect.(toxics.StreamEffect)
	return is
}

// silencesConnect reports whether a stream's fault leaves connect() unanswered too. A listener can do that only for all clients alike.
func (l *link) silencesConnect(fault *toxics.Active) bool {
	_, partitions := fault.Effect.(*toxics.Partition)
	forAll := !fault.Counts() && (fault.From == "" || l.captured != nil)
	return fault.Connections != toxics.OpenOnly && (fault.Kind.Level == toxics.Listener || partitions && forAll)
}

// closeFor closes the connections of each fault that is new among these.
func (l *link) closeFor(faults []*toxics.Active) {
	for _, fault := range faults {
		if !slices.Contains(l.closing, fault) && l.conns.CloseWhere(func(c *relay.Conn) bool { return c.Meets(fault) }) && fault.Kind.Level == toxics.Listener {
			fault.SetMayBeMet()
		}
	}
	l.closing = faults
}

// countHits takes in what the kernel has counted for a fault.
func (l *link) countHits(fault *toxics.Active) {
	drops := fault.DropsPackets()
	if l.outage != nil && (drops || fault.Kind.Level == toxics.Listener) {
		l.outage.Count()
	}
	switch capture := l.hub.capture; {
	case !drops:
	case capture != nil && l == capture.everywhere:
		for _, each := range capture.links {
			each.conns.CountDrops()
		}
	default:
		l.conns.CountDrops()
	}
}

func (l *link) setOutage(faults []*toxics.Active, down bool) (err error) {
	if l.outage != nil && l.outage.Down == down {
		l.outage.SetFaults(faults)
		return nil
	}
	l.endOutage()
	l.outage, err = l.conns.BeginOutage(l.listener, faults, down)
	return err
}

func (l *link) endOutage() {
	if l.outage != nil {
		l.outage.End()
		l.outage = nil
	}
}

// Status is a link as it stands, with its settings. Those hold credentials, and stay inside the process.
type Status struct {
	control.Link
	Config Config `json:"-"`
}

func (l *link) status() Status {
	hits := maps.Clone(l.pastHits)
	for _, p := range l.faults() {
		l.countHits(p.active)
		if p.id != 0 && (!p.active.ByDestination || hosts.Covers(p.active.Link, l.captured.To)) {
			hits[p.active.Kind.Name] += p.active.Hits()
		}
	}
	if l.captured != nil {
		return l.capturedStatus(hits)
	}
	return Status{Config: l.config, Link: control.Link{
		Name: l.name, Listen: l.addr, URL: secret.HideForms(l.config.URL(relay.Dialable(l.addr))), Upstream: l.config.Upstream.String(),
		ProtocolName: l.config.Protocol().Name, Enabled: l.listener != nil, Refusing: l.refusing(), Trust: l.route.trust,
		Traffic: l.conns.Traffic(), Unparsed: l.requests.Unparsed.Load(), Hits: hits,
	}}
}

func (l *link) refusing() string {
	switch {
	case l.listener == nil:
		return "disabled"
	case l.outage != nil && l.outage.Down:
		return "down"
	case l.outage != nil:
		return "unreachable"
	case l.conns.UpstreamFails():
		return "upstream"
	}
	return ""
}
