package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// scope is one that this process has opened. Its faults have ids of the fleet's, since each server gives its own.
type scope struct {
	spec     control.ScopeSpec // without its faults
	profiles []string
	faults   []*fault
	parts    []*part
	opened   time.Time
}

type fault struct {
	id      string
	spec    *toxics.Fault // nil for one of a profile's
	since   time.Time
	cleared bool
}

// part is a scope on one server.
type part struct {
	*member
	statuses map[*fault]control.FaultStatus // as last seen
	ended    bool                           // by someone else, or the server has refused it
}

func (f *Fleet) newFault(spec *toxics.Fault) *fault {
	f.lastID++
	return &fault{id: "f" + strconv.Itoa(f.lastID), spec: spec, since: time.Now()}
}

func (s *scope) partOf(m *member) *part {
	if i := slices.IndexFunc(s.parts, func(p *part) bool { return p.member == m }); i >= 0 {
		return s.parts[i]
	}
	return nil
}

// holders lists the servers that have the scope now.
func (f *Fleet) holders(s *scope) (members []*member) {
	for _, p := range s.parts {
		if !p.ended && !f.isLost(p.member) {
			members = append(members, p.member)
		}
	}
	return members
}

func (p *part) update(statuses ...control.FaultStatus) {
	for each, old := range p.statuses {
		if i := slices.IndexFunc(statuses, func(s control.FaultStatus) bool { return s.ID == old.ID }); i >= 0 {
			p.statuses[each] = statuses[i]
		}
	}
}

func (s *scope) statusOf(each *fault) (merged control.FaultStatus) {
	for _, p := range s.parts {
		if status, has := p.statuses[each]; has {
			merged = mergeFault(merged, status)
		}
	}
	merged.ID = each.id
	return merged
}

func (s *scope) status() control.ScopeStatus {
	status := control.ScopeStatus{Name: s.spec.Name, Baggage: s.spec.Baggage, Faults: []control.FaultStatus{}}
	if s.spec.TTL > 0 {
		status.Expires = s.opened.Add(s.spec.TTL)
	}
	for _, each := range s.faults {
		if !each.cleared {
			status.Faults = append(status.Faults, s.statusOf(each))
		}
	}
	return status
}

// OpenScope implements control.Network.
func (f *Fleet) OpenScope(ctx context.Context, spec control.ScopeSpec) (control.ScopeStatus, error) {
	return f.OpenScopeWith(ctx, spec, nil)
}

// OpenScopeWith puts a scope on its share of the servers, or on none.
func (f *Fleet) OpenScopeWith(ctx context.Context, spec control.ScopeSpec, profiles []string) (control.ScopeStatus, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	if err := f.checkWhole(); err != nil {
		return control.ScopeStatus{}, err
	}
	s := &scope{spec: spec, profiles: profiles, opened: time.Now()}
	s.spec.Name, s.spec.Faults = cmp.Or(spec.Name, strings.ToLower(rand.Text()[:12])), nil
	for i := range spec.Faults {
		s.faults = append(s.faults, f.newFault(&spec.Faults[i]))
	}
	if err := f.spread(ctx, s); err != nil || len(s.parts) == 0 {
		f.close(context.WithoutCancel(ctx), s)
		return control.ScopeStatus{}, cmp.Or(err, errAllGone)
	}
	f.scopes[s.spec.Name] = s
	return s.status(), nil
}

// checkWhole refuses to begin while a server that was named has never answered. One that has gone since stops nothing.
func (f *Fleet) checkWhole() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members {
		if m.boot == "" && m.lost != nil && !slices.ContainsFunc(f.members, func(other *member) bool { return other.URL() == m.URL() && other.boot != "" }) {
			return fmt.Errorf("nothing was injected, since %s does not answer, and a scope goes on all servers or on none", m.name())
		}
	}
	return nil
}

// lacking picks the servers that the scope has yet to go on, to reach its share. Every server journals digests.
func (f *Fleet) lacking(s *scope) []*member {
	present := f.present()
	others := slices.DeleteFunc(slices.Clone(present), func(m *member) bool { return s.partOf(m) != nil })
	if f.Share == 0 || s.spec.Digests != nil {
		return others
	}
	wanted := max(int(math.Round(float64(len(present))*f.Share/100)), 1)
	return others[:max(wanted-(len(present)-len(others)), 0)]
}

// spread opens the scope where it is lacking, with the faults that it has now.
func (f *Fleet) spread(ctx context.Context, s *scope) (err error) {
	members := f.lacking(s)
	if len(members) == 0 || f.wasCleared(s) {
		return nil
	}
	spec, faults := s.remaining()
	answers := ask(ctx, f, members, patience, func(ctx context.Context, m *member) (control.ScopeStatus, error) {
		if slices.ContainsFunc(s.parts, func(p *part) bool { return p.boot == m.boot }) {
			_, _ = m.CloseScope(ctx, spec.Name) // it may have outlasted the time that its server was away
		}
		return m.OpenScopeWith(ctx, spec, s.profiles)
	})
	for _, a := range answers {
		p := &part{member: a.member, statuses: map[*fault]control.FaultStatus{}, ended: a.err != nil}
		s.parts = append(s.parts, p)
		if a.err != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", a.name(), a.err))
			continue
		}
		for len(faults) < len(a.value.Faults) { // a profile's come first, and only the server knows them
			ofProfile := f.newFault(nil)
			faults, s.faults = slices.Insert(faults, 0, ofProfile), slices.Insert(s.faults, 0, ofProfile)
		}
		for i, status := range a.value.Faults {
			p.statuses[faults[len(faults)-len(a.value.Faults)+i]] = status
		}
	}
	if len(answers) < len(members) {
		return cmp.Or(err, errors.New("a server went while the scope was being put on it"))
	}
	return err
}

// remaining is the scope for a server that gets it now: each time is less by what has passed.
func (s *scope) remaining() (spec control.ScopeSpec, faults []*fault) {
	spec = s.spec
	left := func(length time.Duration, since time.Time) time.Duration {
		if len(s.parts) == 0 {
			return length
		}
		return (length - time.Since(since)).Round(time.Millisecond)
	}
	if spec.TTL > 0 {
		spec.TTL = max(left(spec.TTL, s.opened), time.Millisecond)
	}
	for _, each := range s.faults {
		if each.cleared || each.spec != nil && each.spec.For != nil && left(*each.spec.For, each.since) <= 0 {
			continue
		}
		faults = append(faults, each)
		if each.spec != nil {
			now := *each.spec
			now.Ramp = max(left(now.Ramp, each.since), 0)
			if now.For != nil {
				now.For = new(max(left(*now.For, each.since), time.Millisecond))
			}
			spec.Faults = append(spec.Faults, now)
		}
	}
	return spec, faults
}

// poll keeps the scope's counts, since a server takes its own with it when it goes.
func (f *Fleet) poll(ctx context.Context, s *scope) {
	for _, a := range ask(ctx, f, f.holders(s), patience, func(ctx context.Context, m *member) (control.ScopeStatus, error) { return m.Scope(ctx, s.spec.Name) }) {
		p := s.partOf(a.member)
		p.update(a.value.Faults...)
		hasFaults := slices.ContainsFunc(s.faults, func(each *fault) bool { return !each.cleared })
		p.ended = apiclient.IsGone(a.err) || a.err == nil && hasFaults && len(a.value.Faults) == 0
	}
}

var errCleared = &apiclient.Error{Status: http.StatusNotFound, Message: "the scope has expired or been cleared"}

func (f *Fleet) wasCleared(s *scope) bool {
	return len(f.holders(s)) == 0 && slices.ContainsFunc(s.parts, func(p *part) bool { return p.ended })
}

// Scope returns the status of one that this process has opened, as it was last polled.
func (f *Fleet) Scope(_ context.Context, name string) (control.ScopeStatus, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	if s := f.scopes[name]; s != nil && !f.wasCleared(s) {
		return s.status(), nil
	}
	return control.ScopeStatus{}, errCleared
}

// Inject implements control.Network. If one server refuses the faults, the others lose them again.
func (f *Fleet) Inject(ctx context.Context, name string, specs []toxics.Fault) (added []control.FaultStatus, err error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	s := f.scopes[name]
	if s == nil {
		return nil, errors.New("a fault on several servers needs a scope")
	}
	faults := make([]*fault, len(specs))
	for i := range specs {
		faults[i] = f.newFault(&specs[i])
	}
	answers := ask(ctx, f, f.holders(s), patience, func(ctx context.Context, m *member) ([]control.FaultStatus, error) { return m.Inject(ctx, name, specs) })
	for _, a := range answers {
		if a.err != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", a.name(), a.err))
		}
		for i, status := range a.value {
			s.partOf(a.member).statuses[faults[i]] = status
		}
	}
	if err != nil || len(answers) == 0 {
		for _, each := range faults {
			_ = f.clear(context.WithoutCancel(ctx), s, each) // the scope's end takes what is left
		}
		return nil, cmp.Or(err, errAllGone)
	}
	s.faults = append(s.faults, faults...)
	for _, each := range faults {
		added = append(added, s.statusOf(each))
	}
	return added, nil
}

func (f *Fleet) clear(ctx context.Context, s *scope, each *fault) (err error) {
	each.cleared = true
	holders := slices.DeleteFunc(f.holders(s), func(m *member) bool { return s.partOf(m).statuses[each].ID == "" })
	for _, a := range ask(ctx, f, holders, patience, func(ctx context.Context, m *member) (control.FaultStatus, error) {
		return m.Clear(ctx, s.partOf(m).statuses[each].ID)
	}) {
		s.partOf(a.member).update(a.value)
		err = cmp.Or(err, a.err)
	}
	return err
}

// Clear implements control.Network.
func (f *Fleet) Clear(ctx context.Context, id string) (control.FaultStatus, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	for _, s := range f.scopes {
		if i := slices.IndexFunc(s.faults, func(each *fault) bool { return each.id == id }); i >= 0 {
			err := f.clear(ctx, s, s.faults[i])
			return s.statusOf(s.faults[i]), err
		}
	}
	return control.FaultStatus{}, errors.New("each server numbers its own faults; among several, clear a link or a --scope")
}

func (f *Fleet) close(ctx context.Context, s *scope) {
	for _, a := range ask(ctx, f, f.holders(s), patience, func(ctx context.Context, m *member) (control.ScopeStatus, error) {
		return m.CloseScope(ctx, s.spec.Name)
	}) {
		s.partOf(a.member).update(a.value.Faults...)
		s.partOf(a.member).ended = a.err != nil
	}
}

// CloseScope implements control.Network. It also ends one that another process has opened.
func (f *Fleet) CloseScope(ctx context.Context, name string) (control.ScopeStatus, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	s := f.scopes[name]
	if s == nil {
		answers, err := askAll(ctx, f, func(ctx context.Context, m *member) ([]control.ScopeStatus, error) {
			closed, err := m.CloseScope(ctx, name)
			return []control.ScopeStatus{closed}, err
		})
		return append(mergeScopes(answers), control.ScopeStatus{})[0], err
	}
	delete(f.scopes, name)
	f.close(ctx, s)
	if f.wasCleared(s) {
		return control.ScopeStatus{}, errCleared
	}
	return s.status(), nil
}
