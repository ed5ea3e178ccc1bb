package hub

import (
	"cmp"
	"slices"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Rebuild is Configure that also trades the faults with the ids in gone for those
// in added. It is one step: no connection meets the new link with the old faults.
func (h *Hub) Rebuild(name string, config Config, enabled bool, gone []string, added []toxics.Fault) ([]control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l, err := h.find(name)
	if err != nil {
		return nil, err
	}
	var kept, leaving, arrived []*placed
	for _, p := range l.own() {
		if slices.Contains(gone, p.key()) {
			leaving = append(leaving, p)
		} else {
			kept = append(kept, p)
		}
	}
	if len(h.faults)-len(leaving)+len(added) > MaxFaults {
		return nil, refuse(ErrLimit, "the limit of %d faults is reached", MaxFaults)
	}
	for _, f := range added {
		if err := cmp.Or(f.Validate(), f.Fits(config.Protocol().Protocol)); err != nil {
			return nil, refusal{err, ErrInvalid}
		}
	}
	err = l.change(config, enabled, kept, func() {
		for _, f := range added {
			arrived = append(arrived, h.place(l, nil, f))
		}
		_ = h.remove(leaving, cleared) // the sync that follows reports any failure
	})
	return statuses(arrived), err
}

func (l *link) configure(config Config, enabled bool) error {
	return l.change(config, enabled, l.own(), func() {})
}

// change puts a link into the state asked for. All that can be refused comes
// first; trade runs after that, and before the link accepts under its new config.
func (l *link) change(config Config, enabled bool, kept []*placed, trade func()) error {
	if err := config.Validate(); err != nil {
		return refusal{err, ErrInvalid}
	}
	if config.Capture != "" || l.captured != nil {
		return refuse(ErrInvalid, "link %q: a captured link comes from a topology or a program's call, and cannot be made or changed here", l.name)
	}
	if err := l.hub.checkRoom(config.Stub.size() - l.size); err != nil {
		return err
	}
	for _, p := range kept {
		if err := p.active.Fits(config.Protocol().Protocol); err != nil {
			return refusal{err, ErrInvalid}
		}
	}
	to, err := newRoute(config, &l.requests)
	if err != nil {
		return refusal{err, ErrInvalid}
	}
	addr := string(cmp.Or(config.Listen, "127.0.0.1:0"))
	moves := l.addr == "" || config.Listen != l.config.Listen && !relay.SameAddress(addr, l.addr)
	if !moves {
		addr = l.addr // so a port that the system chose is kept
	}
	if loops(addr, config.Upstream.Addr) {
		return refuse(ErrInvalid, "upstream %s is the link's own address: it equals listen", config.Upstream)
	}
	next := l.listener
	switch {
	case !enabled:
		next = nil
	case next != nil && !moves && config.leadsTheSameWay(l.config):
		trade()
		return l.sync()
	case next == nil || moves:
		next, err = l.bind(relay.Address(addr))
		if err != nil {
			return err
		}
	default:
		next.Suspend()
		l.listener = nil
	}
	l.stop()
	l.hub.settings += config.Stub.size() - l.size
	l.config, l.route, l.addr, l.size = config, to, addr, config.Stub.size()
	trade()
	if next == nil {
		return nil
	}
	return l.start(next)
}

// bind takes a port. To move to another interface on its own port, a link has
// to let go first, and takes the old address back if the move fails.
func (l *link) bind(addr relay.Address) (*relay.Listener, error) {
	next, err := relay.Listen(addr)
	wanted, _ := relay.PortOf(string(addr))
	if own, _ := relay.PortOf(l.addr); err == nil || l.listener == nil || own != wanted {
		return next, err
	}
	l.endOutage()
	l.listener.Close()
	l.listener = nil
	next, err = relay.Listen(addr)
	if err != nil {
		l.listener, _ = relay.Listen(relay.Address(l.addr))
		if l.listener != nil {
			_ = l.sync()
		}
	}
	return next, err
}

// stop gives up the port and closes every connection. It does not wait for their goroutines, which may be calling the hub.
func (l *link) stop() {
	l.endOutage()
	if l.listener != nil {
		l.listener.Close()
		l.listener = nil
	}
	l.conns.CloseConns()
	if l.stub != nil {
		l.stub.close()
		l.stub = nil
	}
}

func (l *link) start(listener *relay.Listener) (err error) {
	l.listener, l.addr = listener, listener.Addr()
	if l.config.Stub != nil {
		l.stub, err = startStub(l.name, l.config.Stub, l.hub.held)
		if err != nil {
			return err
		}
		l.route.Upstream = l.stub
	}
	return l.sync()
}
