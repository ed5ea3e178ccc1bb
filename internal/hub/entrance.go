package hub

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Call is a captured program's attempt to connect.
type Call struct {
	toxics.Origin
	Real     relay.Upstream // what it asked for
	Addr     netip.Addr     // where that is, if known
	Local    bool
	LookedUp bool
	ByProxy  bool                  // it came through the forward proxy
	Roots    func() *x509.CertPool // that the program trusts
}

// host is what a certificate has to be for, where the program names nothing in its handshake.
func (c Call) host() string {
	if c.Addr.IsValid() && !c.LookedUp {
		return c.Addr.String()
	}
	return hosts.Host(c.To)
}

// Entrance is a call that may go on. One of Accept and Cancel has to follow.
type Entrance struct {
	// Silence, unless it is nil, is a fault under which the attempt gets no answer.
	Silence *toxics.Active

	call     Call
	hub      *Hub
	link     *link
	upstream relay.Upstream
	standsIn bool       // a fault can answer where the upstream is not running
	live     bool       // the upstream is the one that was asked for
	visit    *har.Visit // if it is a recording
	tape     *har.Tape
	early    *dialledEarly
}

// Admit decides a call. An error is what the program is to be told, and has an errno.
func (h *Hub) Admit(call Call) (*Entrance, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.capture
	if c.Steady != nil && hosts.HasPickedPort(call.To) && !c.Steady[call.To] && !c.declares(call.To) {
		call.To = hosts.AnyOwnPort
	}
	l, err := h.linkTo(call.To)
	if err != nil {
		return nil, errors.Join(err, syscall.ENOBUFS)
	}
	e := &Entrance{call: call, hub: h, link: l, Silence: firstToReach(l.captured.unreachable, call.Origin)}
	state := l.captured
	state.To, state.LookedUp, state.Outside = call.To, state.LookedUp || call.LookedUp, !call.Local && !l.isReplaced()
	state.ByProxy = call.ByProxy
	if fault := firstToReach(state.down, call.Origin); fault != nil {
		fault.Hit()
		e.journalFailure("refused", fault.Kind.Name)
		return nil, syscall.ECONNREFUSED
	}
	e.standsIn = slices.ContainsFunc(state.needOpenTLS, func(a *toxics.Active) bool { return a.NeedsNoUpstream() && a.Reaches(call.Origin, nil, time.Now()) })
	if e.Silence != nil {
		e.Silence.Hit()
		e.journalFailure("no answer", e.Silence.Kind.Name)
	}
	return e, e.pickUpstream()
}

func (c *capture) declares(to string) bool {
	for _, l := range c.declared {
		if hosts.Covers(l.config.Capture, to) {
			return true
		}
	}
	return false
}

func (e *Entrance) pickUpstream() error {
	l, c, to := e.link, e.hub.capture, e.call.To
	switch {
	case l.stub != nil && l.stub.player != nil:
		e.playFrom(l.stub.player)
	case l.stub != nil:
		e.upstream = l.stub
	case l.isReplaced():
		e.upstream = l.route.Upstream
	case !c.Plays(to, e.call.Local):
		e.upstream, e.live = e.call.Real, true
	case c.Tape.Refusal(to) != nil:
		e.journalFailure(c.Tape.Refusal(to).Error())
		return c.Tape.Refusal(to)
	case c.Tape.First(to) == nil && !c.Repeating:
		why := "The recording has no entry for " + to + "."
		l.captured.Missed, l.captured.LastMiss = l.captured.Missed+1, why
		e.journalFailure(why)
		return syscall.ENETUNREACH
	default:
		e.playFrom(c.player)
		e.visit.To, l.captured.PlayedBack = to, true
	}
	return nil
}

func (e *Entrance) playFrom(player *har.Player) {
	e.tape, e.visit = player.Tape(), &har.Visit{Missed: e.missed, Real: e.call.Real, Roots: e.call.Roots}
	if e.tape.First(e.call.To) != nil {
		e.visit.To = e.call.To
	}
	e.upstream = player.For(e.visit)
}

func (e *Entrance) missed(why string) {
	e.update(func(state *capturedLink) { state.Missed, state.LastMiss = state.Missed+1, why })
}

func (e *Entrance) update(change func(*capturedLink)) {
	e.hub.mu.Lock()
	defer e.hub.mu.Unlock()
	change(e.link.captured)
}

func (e *Entrance) journalFailure(note string, faults ...string) {
	entry := journal.Entry{Link: e.link.name, From: e.call.From, To: e.call.To, Faults: faults, Note: note}
	if e.call.Addr.IsValid() {
		entry.Target = e.call.Addr.String() // to go on to a host's next address is no retry
	}
	e.hub.shared.Journal.Begin(&entry).Finish(journal.Unreachable)
}

// UpstreamFails reports whether the link's last dial did.
func (e *Entrance) UpstreamFails() bool { return e.link.conns.UpstreamFails() }

// Reach dials the upstream before the program's connection is made, so that it can be told of a refusal as it would have been.
// If that takes too long, the call goes on all the same.
func (e *Entrance) Reach(ctx context.Context, patience time.Duration) error {
	if e.Silence != nil || e.visit != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stream, err := e.upstream.Dial(ctx)
	if err == nil {
		e.early = &dialledEarly{Upstream: e.upstream, first: stream}
		e.upstream = e.early
	}
	if timeout, isNet := errors.AsType[net.Error](err); err == nil || isNet && timeout.Timeout() {
		return nil
	}
	// One that is refused over IPv6 may yet get through over IPv4.
	if e.standsIn && !e.call.Addr.Is6() {
		return nil
	}
	// A client goes on from ::1 to 127.0.0.1, and that is no second attempt.
	if e.call.Addr != netip.IPv6Loopback() {
		e.journalFailure(err.Error())
	}
	if c := e.hub.capture; c.records(e.call.To, e.call.Local) {
		c.Recorder.Refused(e.call.To, err)
	}
	return err
}

// Accept takes the program's connection over. unread is what has been read from it already, or nil.
func (e *Entrance) Accept(client relay.Stream, unread []byte) {
	e.hub.mu.Lock()
	defer e.hub.mu.Unlock()
	if e.hub.links[e.link.name] != e.link {
		_ = client.Close()
		e.Cancel()
		return
	}
	e.link.conns.AcceptCaptured(client, relay.Captured{
		Origin: e.call.Origin, Upstream: e.upstream, Unread: unread,
		Choose: e.choose, ServesAlone: e.link.requests.StandsInFor, Ended: e.Cancel,
	})
}

// Cancel gives up an upstream connection that nothing has taken.
func (e *Entrance) Cancel() {
	if e.early != nil && !e.early.taken.Swap(true) {
		_ = e.early.first.Close()
	}
}

// dialledEarly is an upstream whose first connection is there already.
type dialledEarly struct {
	relay.Upstream
	first relay.Stream
	taken atomic.Bool
}

func (d *dialledEarly) Dial(ctx context.Context) (relay.Stream, error) {
	if !d.taken.Swap(true) {
		return d.first, nil
	}
	return d.Upstream.Dial(ctx)
}
