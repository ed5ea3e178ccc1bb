package link

import (
	"cmp"
	"net"
)

// configure puts a link into the state asked for. All that can be refused comes first.
func (l *link) configure(config Config, enabled bool) error {
	if err := config.Validate(); err != nil {
		return refusal{err, ErrInvalid}
	}
	for _, p := range l.placed {
		if err := p.active.Fits(config.Protocol()); err != nil {
			return refusal{err, ErrInvalid}
		}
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
		return nil
	case next == nil || moves:
		var err error
		if next, err = l.bind(Address(addr)); err != nil {
			return err
		}
	default:
		next.suspend()
		l.listener = nil
	}
	l.stop()
	l.config, l.addr = config, addr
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
