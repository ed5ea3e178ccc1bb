package hub

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// A ramp climbs in so many steps, unless they would be shorter than this.
const (
	rampSteps    = 100
	shortestStep = 10 * time.Millisecond
)

// fault returns the settings that are to act now.
func (p *placed) fault() toxics.Fault {
	if p.full.Ramp == 0 {
		return p.full
	}
	return p.full.AtStrength(max(float64(time.Since(p.since))/float64(p.full.Ramp), 1.0/rampSteps))
}

func (p *placed) activate() {
	active := toxics.Activate(p.full, p.link.hub.seed)
	active.Fault, active.ByDestination = p.fault(), p.link.name == ""
	if p.scope != nil && p.scope.baggage {
		active.Baggage = p.scope.name
	}
	p.active = active
	at, _ := slices.BinarySearchFunc(p.link.placed, p.id, func(other *placed, id uint64) int { return cmp.Compare(other.id, id) })
	p.link.placed = slices.Insert(p.link.placed, at, p)
}

// refresh gives the fault its present settings, and keeps its counts.
func (p *placed) refresh() error {
	changed := *p.active
	changed.Fault, p.active = p.fault(), &changed
	return p.link.sync()
}

// after has task run under the hub's lock, unless the fault has ended by then.
func (p *placed) after(d time.Duration, task func()) *time.Timer {
	return time.AfterFunc(d, func() {
		p.link.hub.mu.Lock()
		defer p.link.hub.mu.Unlock()
		if !p.ended {
			task()
		}
	})
}

func (p *placed) schedule() {
	if p.full.For != nil {
		p.timers.expiry = p.after(*p.full.For, p.expire)
	}
	if p.full.Ramp > 0 {
		p.timers.ramp = p.after(max(p.full.Ramp/rampSteps, shortestStep), p.climb)
	}
	if p.full.Flap > 0 {
		p.timers.flap = p.after(p.full.Flap, p.flap)
	}
}

func (p *placed) expire() {
	if p.scope == nil {
		_ = p.link.hub.remove([]*placed{p}, expired)
		return
	}
	_ = lift([]*placed{p}, expired)
	p.expired = true
}

func (p *placed) climb() {
	left := p.full.Ramp - time.Since(p.since)
	_ = p.refresh() // only a listener can fail, and its faults take no ramp
	if left > 0 {
		p.timers.ramp.Reset(min(max(p.full.Ramp/rampSteps, shortestStep), left))
	} else {
		p.tell(journal.Changed, "at full strength")
	}
}

// flap starts the fault afresh each time, since turning it off releases what it holds.
func (p *placed) flap() {
	if p.off {
		p.earlierHits, p.mayHaveBeenMet = p.hits(), p.mayHaveBeenMet || p.active.MayBeMet()
		p.stopResting()
		p.activate()
		_ = p.link.sync() // the link's status shows a listener that has failed
		p.tell(journal.Changed, "on")
	} else {
		_ = deactivate([]*placed{p})
		p.link.resting = append(p.link.resting, p)
		p.tell(journal.Changed, "off")
	}
	p.off = !p.off
	p.timers.flap.Reset(p.full.Flap - time.Since(p.since)%p.full.Flap)
}

func (p *placed) stopResting() {
	p.link.resting = slices.DeleteFunc(p.link.resting, func(other *placed) bool { return other == p })
}

// own lists the faults that were put on the link, whether they are on or off.
func (l *link) own() []*placed {
	return slices.DeleteFunc(slices.Concat(l.placed, l.resting), func(p *placed) bool { return p.id == 0 })
}

// The reasons for which a fault ends.
const (
	cleared = "cleared"
	expired = "expired"
)

// tell journals an event of the fault's.
func (p *placed) tell(what journal.EventKind, detail string) {
	const longest = 1000
	text := p.shown.EncodeNode().Flow()
	p.link.hub.shared.Journal.Tell(journal.Event{
		What: what, Detail: detail, Link: p.full.Link, ID: p.key(), Fault: strings.ToValidUTF8(text[:min(len(text), longest)], ""),
		Scope: p.scopeName(), Expires: p.expiry(), Hits: p.hits(),
	})
}
