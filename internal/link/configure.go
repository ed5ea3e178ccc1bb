package link

import (
	"cmp"
	"net"
	"slices"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Rebuild is Configure that also trades the faults with the ids in gone for those
// in added. It is one step: no connection meets the new link with the old faults.
func (h *Hub) Rebuild(name string, config Config, enabled bool, gone []string, added []toxics.Fault) ([]FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l, err := h.find(name)
	if err != nil {
		return nil, err
	}
	var kept, leaving, arrived []*placed
	for _, p := range l.placed {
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
		if err := cmp.Or(f.Validate(), f.Fits(config.Protocol())); err != nil {
			return nil, refusal{err, ErrInvalid}
		}
	}
	err = l.change(config, enabled, kept, func() {
		for _, f := range added {
			arrived = append(arrived, h.place(l, nil, f))
		}
		_ = h.remove(leaving) // the sync that follows reports any failure
	})
	return statuses(arrived), err
}

func (l *link) configure(config Config, enabled bool) error {
	return l.change(config, enabled, l.placed, func() {})
}

// change puts a link into the state asked for. All that can be refused comes
// first; trade runs after that, and before the link accepts under its new config.
func (l *link) change(config Config, enabled bool, kept []*placed, trade func()) error {
	if err := config.Validate(); err != nil {
		return refusal{err, ErrInvalid}
	}
	for _, p := range kept {
		if err := p.active.Fits(config.Protocol()); err != nil {
			return refusal{err, ErrInvalid}
		}
	}
	to, err := newRoute(config)
	if err != nil {
		return refusal{err, ErrInvalid}
	}
	addr := string(cmp.Or(config.Listen, "127.0.0.1:0"))
	moves := l.addr == "" || config.Listen != l.config.Listen && !SameAddress(addr, l.addr)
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
	case next != nil && !moves && config.Upstream.Equal(l.config.Upstream):
		trade()
		return l.sync()
	case next == nil || moves:
		if next, err = l.bind(Address(addr)); err != nil {
			return err
		}
	default:
		next.suspend()
		l.listener = nil
	}
	l.stop()
	l.config, l.addr = to, addr
	trade()
	if next == nil {
		return nil
	}
	return l.start(next)
}

// bind takes a port. To move to another interface on its own port, a link has
// to let go first, and takes the old address back if the move fails.
func (l *link) bind(addr Address) (*listener, error) {
	next, err := newListener(addr)
	wanted, _ := portOf(string(addr))
	if own, _ := portOf(l.addr); err == nil || l.listener == nil || own != wanted {
		return next, err
	}
	l.endOutage()
	l.listener.close()
	l.listener = nil
	if next, err = newListener(addr); err != nil {
		if l.listener, _ = newListener(Address(l.addr)); l.listener != nil {
			_ = l.sync()
		}
	}
	return next, err
}

// SameAddress reports whether typed, once resolved, is the address that a link is bound to.
func SameAddress(typed, bound string) bool {
	a, errA := net.ResolveTCPAddr("tcp", typed)
	b, errB := net.ResolveTCPAddr("tcp", bound)
	everywhere := func(addr *net.TCPAddr) bool { return addr.IP == nil || addr.IP.IsUnspecified() }
	return errA == nil && errB == nil && a.Port == b.Port && (a.IP.Equal(b.IP) || everywhere(a) && everywhere(b))
}

// stop gives up the port and closes every connection. It waits on no peer.
func (l *link) stop() {
	l.endOutage()
	if l.listener != nil {
		l.listener.close()
		l.listener = nil
	}
	l.closeConns()
	l.serving.Wait()
	if l.stub != nil {
		l.stub.close()
		l.stub = nil
	}
}

func (l *link) start(listener *listener) (err error) {
	l.listener, l.addr = listener, listener.addr
	if l.config.Stub != nil {
		if l.stub, err = startStub(l.name, l.config.Stub); err != nil {
			return err
		}
	}
	return l.sync()
}
