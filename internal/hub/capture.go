package hub

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/tcp"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Capturing says what a hub does with the calls of captured programs. Its zero value passes them on.
type Capturing struct {
	// Opened has patterns for the destinations whose TLS is opened even with no fault that needs it. That of the Unopened never is.
	Opened, Unopened []string

	Recorder *har.Recorder
	Tape     *har.Tape // to play back
	// Repeating is for a program that is run again and again. Only what lies beyond loopback, and is not Live,
	// is then recorded and played back, and a read that the tape lacks is fetched.
	Repeating bool
	Live      []string
	// Steady, unless it is nil, lists the loopback ports that are the same in each run. Those that the system picks anew share a link.
	Steady map[string]bool
}

func (c *Capturing) spares(to string, local bool) bool {
	return c.Repeating && (local || hosts.AnyCovers(c.Live, to))
}

// Plays reports whether a destination is kept from being called.
func (c *Capturing) Plays(to string, local bool) bool {
	return c.Tape != nil && !c.spares(to, local) && (c.Tape.First(to) != nil || !local && c.Recorder == nil)
}

func (c *Capturing) records(to string, local bool) bool {
	return c.Recorder != nil && !c.spares(to, local)
}

// capture is a hub's part in capturing. The hub's lock guards it.
type capture struct {
	Capturing
	player *har.Player
	// everywhere holds the faults that name a destination, whose links may not exist yet.
	everywhere *link
	links      []*link
	declared   []*link
}

// capturedLink is what a captured link has beyond any other.
type capturedLink struct {
	control.Captured
	protocol          *proto.Protocol // as last recognised
	triedTLS          bool
	settled           bool // it is known for certain whether its TLS can be opened
	down, unreachable []*toxics.Active
	needOpenTLS       []*toxics.Active
}

// StartCapturing lets the hub take the calls of captured programs. Only the first call counts.
func (h *Hub) StartCapturing(settings Capturing) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.capture != nil {
		return nil
	}
	h.capture = &capture{Capturing: settings, everywhere: h.newLink("")}
	h.capture.everywhere.config.Capture = "*"
	if settings.Tape != nil {
		h.capture.player, err = har.NewPlayer(settings.Tape, har.Leeway{AnyBody: settings.Repeating, Fetches: settings.Repeating})
	}
	return err
}

// OpenTLS adds a pattern to Opened, for connections from now on.
func (h *Hub) OpenTLS(pattern string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.capture.Opened = append(slices.Clip(h.capture.Opened), pattern)
}

// Rewind has every recording start again at its first reply to each request.
func (h *Hub) Rewind() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.capture != nil && h.capture.player != nil {
		h.capture.player.Rewind()
	}
	for _, l := range h.links {
		if l.stub != nil && l.stub.player != nil {
			l.stub.player.Rewind()
		}
	}
}

// placeFor returns the link that holds the faults with this link in their settings.
func (h *Hub) placeFor(name string) (*link, error) {
	l, err := h.find(name)
	if h.capture != nil && (err != nil || l.config.Capture == name) && hosts.Check(name) == nil {
		return h.capture.everywhere, nil
	}
	return l, err
}

// faults lists those that may act on the link, in the order in which they were injected.
func (l *link) faults() []*placed {
	if l.captured == nil {
		return l.placed
	}
	all := slices.Concat(l.placed, l.hub.capture.everywhere.placed)
	slices.SortFunc(all, func(a, b *placed) int { return cmp.Compare(a.id, b.id) })
	return all
}

// declare starts a link that has a name of its own for some destinations.
func (h *Hub) declare(l *link, config Config) (err error) {
	if err := config.Validate(); err != nil {
		return refusal{err, ErrInvalid}
	}
	l.route, err = newRoute(config, &l.requests)
	if err == nil && config.Stub != nil {
		l.stub, err = startStub(l.name, config.Stub, h.held)
	}
	if err != nil {
		return refusal{err, ErrInvalid}
	}
	h.capture.declared = append(h.capture.declared, l)
	h.capture.add(l, config)
	return nil
}

func (c *capture) add(l *link, config Config) {
	l.config, l.captured = config, &capturedLink{protocol: tcp.Protocol, Captured: control.Captured{To: config.Capture}}
	c.links = append(c.links, l)
	_ = l.sync() // only a listener can fail
}

func (c *capture) forget(l *link) {
	isIt := func(other *link) bool { return other == l }
	c.links, c.declared = slices.DeleteFunc(c.links, isIt), slices.DeleteFunc(c.declared, isIt)
}

// linkTo returns the link of a destination, which may come into being here.
func (h *Hub) linkTo(to string) (*link, error) {
	if i := slices.IndexFunc(h.capture.declared, func(l *link) bool { return hosts.Covers(l.config.Capture, to) }); i >= 0 {
		return h.capture.declared[i], nil
	}
	if h.links[to] == nil && len(h.links) < MaxLinks {
		h.links[to] = h.newLink(to)
		h.capture.add(h.links[to], Config{Capture: to})
	}
	if l := h.links[to]; l != nil && l.captured != nil {
		return l, nil
	}
	return nil, fmt.Errorf("there can be no link for %s: the limit of %d is reached, or another has that name", to, MaxLinks)
}

// syncCaptured closes the connections that a new fault would otherwise never reach.
func (l *link) syncCaptured(down, unreachable, lookups, needOpenTLS []*toxics.Active) {
	l.closeFor(slices.Concat(down, lookups))
	for _, fault := range needOpenTLS {
		if !slices.Contains(l.captured.needOpenTLS, fault) && l.captured.Unopened == "" {
			l.conns.CloseWhere(func(c *relay.Conn) bool { return c.IsUnopened() && c.Meets(fault) })
		}
	}
	l.captured.down, l.captured.unreachable, l.captured.needOpenTLS = down, unreachable, needOpenTLS
}

func (l *link) capturedStatus(hits map[string]uint64) Status {
	status := Status{Config: l.config, Link: control.Link{
		Name: l.name, Upstream: cmp.Or(l.config.Upstream.String(), l.captured.To), ProtocolName: l.captured.protocol.Name, Enabled: true,
		Captured: new(l.captured.Captured), Traffic: l.conns.Traffic(), Unparsed: l.requests.Unparsed.Load(), Hits: hits,
	}}
	status.Captured.Undecided = l.captured.triedTLS && !l.captured.settled && l.captured.Unopened == "" && status.Open > 0
	if l.stub != nil {
		status.Upstream = ""
	}
	if firstToReach(l.captured.down, toxics.Origin{To: l.captured.To}) != nil {
		status.Refusing = "down"
	} else if l.conns.UpstreamFails() {
		status.Refusing = "upstream"
	}
	return status
}

func firstToReach(faults []*toxics.Active, origin toxics.Origin) *toxics.Active {
	if i := slices.IndexFunc(faults, func(a *toxics.Active) bool { return a.Reaches(origin, nil, time.Now()) }); i >= 0 {
		return faults[i]
	}
	return nil
}

// Lookup is what is to become of the lookup of a name. Its zero value leaves that to the name server.
type Lookup struct {
	Problem toxics.DNSProblem
	// Replaced says that the host need not exist, since something else answers for it. Addr may then say where it once was.
	Replaced bool
	Addr     netip.Addr
}

// LookUp decides a captured program's query. Only one of the several that make a lookup is to be journalled.
func (h *Hub) LookUp(from, host string, journalled bool) Lookup {
	h.mu.Lock()
	defer h.mu.Unlock()
	c, record := h.capture, journal.Entry{Link: host, From: from, To: hosts.Name(host, "53")}
	for _, l := range append(slices.Clip(c.declared), c.everywhere) {
		for _, p := range l.placed {
			pattern := map[bool]string{true: p.active.Link, false: l.config.Capture}[l == c.everywhere]
			if dns, isDNS := p.active.Effect.(*toxics.DNS); isDNS && p.active.Connections != toxics.OpenOnly && hosts.CoversHost(pattern, host) && cmp.Or(p.active.From, from) == from {
				p.active.Hit()
				if journalled {
					record.Link, record.Faults, record.Note = cmp.Or(l.name, host), []string{p.active.Kind.Name}, "the lookup of "+host+" failed: "+string(dns.Problem)
					h.shared.Journal.Begin(&record).Finish(journal.Unreachable)
				}
				return Lookup{Problem: dns.Problem}
			}
		}
	}
	if slices.ContainsFunc(c.declared, func(l *link) bool { return l.isReplaced() && hosts.CoversHost(l.config.Capture, host) }) {
		return Lookup{Replaced: true}
	}
	if c.Tape == nil {
		return Lookup{}
	}
	addr, recorded := c.Tape.Address(host)
	if !recorded && !c.Repeating {
		if journalled {
			record.Note = "the lookup of " + host + " failed: the recording has no entry for that host"
			h.shared.Journal.Begin(&record).Finish(journal.Unreachable)
		}
		return Lookup{Problem: toxics.NoSuchName}
	}
	return Lookup{Replaced: recorded, Addr: addr}
}

func (l *link) isReplaced() bool { return l.stub != nil || l.config.Upstream.Addr != "" }

// Asks reports whether a fault or a link names a destination itself, and not only by *.
func (h *Hub) Asks(to string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	names := func(pattern string) bool { return pattern != "*" && hosts.Covers(pattern, to) }
	return slices.ContainsFunc(h.capture.declared, func(l *link) bool { return names(l.config.Capture) }) ||
		slices.ContainsFunc(h.capture.everywhere.placed, func(p *placed) bool { return names(p.active.Link) })
}

// Plays reports whether a destination is kept from being called.
func (h *Hub) Plays(to string, local bool) bool { return h.capture.Plays(to, local) }

// Listens reports whether an address is that of one of the hub's links.
func (h *Hub) Listens(addr netip.AddrPort) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.links) == len(h.capture.links) {
		return false
	}
	for _, l := range h.links {
		if l.listener != nil && relay.Dialable(l.addr) == addr.String() {
			return true
		}
	}
	return false
}
