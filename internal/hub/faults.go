package hub

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// placed is a fault that a hub holds.
type placed struct {
	id      uint64
	link    *link
	scope   *scope
	full    toxics.Fault // at full strength
	active  *toxics.Active
	shown   toxics.Fault // with credentials masked
	since   time.Time
	timers  struct{ expiry, ramp, flap *time.Timer }
	ended   bool
	expired bool // and its scope keeps it for the count
	size    int

	// Of one that flaps:
	off            bool
	earlierHits    uint64
	mayHaveBeenMet bool
}

func (p *placed) key() string { return strconv.FormatUint(p.id, 10) }

func (p *placed) hits() uint64 { return p.earlierHits + p.active.Hits() }

func (p *placed) scopeName() string { return cmp.Or(p.scope, new(scope)).name }

// expiry is zero for a fault that lasts until it is cleared.
func (p *placed) expiry() (at time.Time) {
	if p.full.For != nil {
		at = p.since.Add(*p.full.For)
	}
	if s := p.scope; s != nil && (at.IsZero() || !s.expires.IsZero() && s.expires.Before(at)) {
		return s.expires
	}
	return at
}

func (p *placed) status() control.FaultStatus {
	p.link.countHits(p.active)
	return control.FaultStatus{
		ID: p.key(), Scope: p.scopeName(), Fault: p.shown, Hits: p.hits(), MayBeMet: p.mayHaveBeenMet || p.active.MayBeMet(),
		Since: p.since, Expires: p.expiry(), Expired: p.expired,
	}
}

func statuses(faults []*placed) []control.FaultStatus {
	all := make([]control.FaultStatus, len(faults))
	for i, p := range faults {
		all[i] = p.status()
	}
	return all
}

// Inject adds all of faults or none. An empty scope means that they stand alone.
func (h *Hub) Inject(scopeName string, faults []toxics.Fault) ([]control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var s *scope
	if scopeName != "" {
		var err error
		s, err = h.findScope(scopeName)
		if err != nil {
			return nil, err
		}
	}
	added, err := h.inject(s, faults)
	return statuses(added), err
}

func (h *Hub) check(s *scope, f *toxics.Fault) error {
	l, err := h.placeFor(f.Link)
	if err != nil {
		return err
	}
	if err := cmp.Or(f.Validate(), f.Fits(l.config.Protocol().Protocol)); err != nil {
		return refusal{err, ErrInvalid}
	}
	if _, partitions := f.Effect.(*toxics.Partition); partitions && !relay.CanDropPackets {
		return refuse(ErrInvalid, "partition needs Linux; unreachable is the nearest here, though TCP keepalive does not notice it")
	}
	if s != nil && s.baggage && (!f.Kind.Level.OnRequests() || !l.config.Protocol().Takes(toxics.HTTP)) {
		return refuse(ErrInvalid, "%s on link %q would hit everyone's traffic; a scope limited by baggage takes only request faults on HTTP links", f.Kind.Name, f.Link)
	}
	return nil
}

func (h *Hub) inject(s *scope, faults []toxics.Fault) ([]*placed, error) {
	if len(h.faults)+len(faults) > MaxFaults {
		return nil, refuse(ErrLimit, "the limit of %d faults is reached", MaxFaults)
	}
	size := 0
	for i := range faults {
		size += faults[i].EncodeNode().Size()
		if err := cmp.Or(h.check(s, &faults[i]), h.checkRoom(size)); err != nil {
			return nil, err
		}
	}
	added := make([]*placed, len(faults))
	for i, f := range faults {
		l, _ := h.placeFor(f.Link) // it was found just now
		added[i] = h.place(l, s, f)
	}
	return added, syncLinks(added)
}

// place records a fault, which acts once its link is synced.
func (h *Hub) place(l *link, s *scope, f toxics.Fault) *placed {
	h.lastID++
	p := &placed{id: h.lastID, link: l, scope: s, full: f, shown: f.Masked(), since: time.Now(), size: f.EncodeNode().Size()}
	p.activate()
	h.settings += p.size
	h.faults[p.key()] = p
	if s != nil {
		s.faults = append(s.faults, p)
	}
	p.schedule()
	p.tell(journal.Started, "")
	return p
}

func syncLinks(changed []*placed) error {
	var errs []error
	synced := map[*link]bool{}
	for _, p := range changed {
		if !synced[p.link] {
			synced[p.link] = true
			errs = append(errs, p.link.sync())
		}
	}
	return errors.Join(errs...)
}

// lift ends faults.
func lift(faults []*placed, why string) error {
	faults = slices.DeleteFunc(slices.Clone(faults), func(p *placed) bool { return p.ended })
	err := deactivate(slices.DeleteFunc(slices.Clone(faults), func(p *placed) bool { return p.off }))
	for _, p := range faults {
		p.ended = true
		p.stopResting()
		for _, timer := range []*time.Timer{p.timers.expiry, p.timers.ramp, p.timers.flap} {
			if timer != nil {
				timer.Stop()
			}
		}
		p.tell(journal.Ended, why)
	}
	return err
}

// deactivate takes faults off their links, and releases what they hold.
func deactivate(faults []*placed) error {
	for _, p := range faults {
		p.link.placed = slices.DeleteFunc(p.link.placed, func(other *placed) bool { return other == p })
	}
	err := syncLinks(faults)
	// Last first, so that a released request finds the faults behind its delay gone.
	for _, p := range slices.Backward(faults) {
		p.active.Clear()
		if p.id != 0 {
			p.link.pastHits[p.active.Kind.Name] += p.active.Hits()
		}
	}
	return err
}

func (h *Hub) remove(faults []*placed, why string) error {
	faults = slices.Clone(faults)
	for _, p := range faults {
		delete(h.faults, p.key())
		h.settings -= p.size
		if p.scope != nil {
			p.scope.faults = slices.DeleteFunc(p.scope.faults, func(other *placed) bool { return other == p })
		}
	}
	return lift(faults, why)
}

// Clear ends one fault, and returns its last status.
func (h *Hub) Clear(id string) (control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.findFault(id)
	if err != nil {
		return control.FaultStatus{}, err
	}
	err = h.remove([]*placed{p}, cleared)
	return p.status(), err
}

func (h *Hub) findFault(id string) (*placed, error) {
	if p := h.faults[id]; p != nil {
		return p, nil
	}
	return nil, refuse(ErrNotFound, "no fault has the id %q; it may have expired or been cleared", id)
}

// Fault returns one fault's status.
func (h *Hub) Fault(id string) (control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.findFault(id)
	if err != nil {
		return control.FaultStatus{}, err
	}
	return p.status(), nil
}

// Replace gives a fault new settings. It keeps its link, kind, place, counts and expiry,
// and each connection keeps the draw that decides whether the fault picks it.
func (h *Hub) Replace(id string, f toxics.Fault) (control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.findFault(id)
	if err != nil {
		return control.FaultStatus{}, err
	}
	if old := p.full; f.Link != old.Link || f.Kind.Name != old.Kind.Name || !reflect.DeepEqual(f.For, old.For) || f.Ramp != old.Ramp || f.Flap != old.Flap {
		return control.FaultStatus{}, refuse(ErrInvalid, "a fault's link, kind, ramp, flap and `for` cannot change; clear it and inject another")
	}
	if err := h.check(p.scope, &f); err != nil {
		return control.FaultStatus{}, err
	}
	p.full, p.shown = f, f.Masked()
	err = p.refresh()
	p.tell(journal.Changed, "")
	return p.status(), err
}

// ClearAll ends the faults of one link; or, given no name, every fault and scope.
func (h *Hub) ClearAll(link string) ([]control.FaultStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	faults := h.ordered()
	if link == "" {
		for _, s := range h.scopes {
			s.stopTimer()
			_ = deactivate(s.digests) // only a listener can fail
		}
		clear(h.scopes)
	} else if _, err := h.placeFor(link); err != nil {
		return nil, err
	} else {
		faults = slices.DeleteFunc(faults, func(p *placed) bool { return p.active.Link != link })
	}
	err := h.remove(faults, cleared)
	return statuses(faults), err
}

// Faults lists the faults in the order in which they were injected.
func (h *Hub) Faults() []control.FaultStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	return statuses(h.ordered())
}

func (h *Hub) ordered() []*placed {
	return slices.SortedFunc(maps.Values(h.faults), func(a, b *placed) int { return cmp.Compare(a.id, b.id) })
}
