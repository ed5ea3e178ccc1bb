package hub

import (
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// scope is a set of faults with one owner and one end.
type scope struct {
	name    string
	baggage bool
	ttl     time.Duration // zero is for an owner in this process, which cannot go away unnoticed
	expires time.Time
	timer   *time.Timer
	mark    uint64
	faults  []*placed
	digests []*placed // which act as faults do, and are none
}

var scopeName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

func (s *scope) status() control.ScopeStatus {
	return control.ScopeStatus{Name: s.name, Baggage: s.baggage, Expires: s.expires, Mark: s.mark, Faults: statuses(s.faults)}
}

func (s *scope) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

// OpenScope starts a scope, with all of its first faults or not at all.
func (h *Hub) OpenScope(spec control.ScopeSpec) (control.ScopeStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if spec.Name == "" {
		spec.Name = strings.ToLower(rand.Text()[:12])
	}
	switch {
	case !scopeName.MatchString(spec.Name):
		return control.ScopeStatus{}, refuse(ErrInvalid, "a scope's name is up to 64 letters, digits, dots, dashes and underscores, not %q", spec.Name)
	case h.scopes[spec.Name] != nil:
		return control.ScopeStatus{}, refuse(ErrExists, "scope %q already exists", spec.Name)
	case len(h.scopes) >= MaxScopes:
		return control.ScopeStatus{}, refuse(ErrLimit, "the limit of %d scopes is reached", MaxScopes)
	}
	s := &scope{name: spec.Name, baggage: spec.Baggage, ttl: spec.TTL, mark: h.shared.Journal.Mark()}
	h.renew(s) // first, so that each fault's start has its expiry
	_, err := h.inject(s, spec.Faults)
	if err == nil {
		err = h.startDigests(s, spec.Digests)
	}
	if err != nil {
		_, _ = h.closeScope(s, cleared)
		return control.ScopeStatus{}, err
	}
	h.scopes[s.name] = s
	return s.status(), nil
}

func (h *Hub) startDigests(s *scope, digests []toxics.Digest) error {
	for _, digest := range digests {
		l, err := h.placeFor(digest.Link)
		if err != nil {
			return err
		}
		// With no id it comes before every fault, and so sees each request.
		p := &placed{link: l, full: digest.AsFault()}
		p.activate()
		s.digests = append(s.digests, p)
	}
	return syncLinks(s.digests)
}

func (h *Hub) renew(s *scope) {
	if s.ttl == 0 {
		return
	}
	s.stopTimer()
	s.expires = time.Now().Add(s.ttl)
	s.timer = time.AfterFunc(s.ttl, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.scopes[s.name] == s && !time.Now().Before(s.expires) {
			_, _ = h.closeScope(s, expired)
		}
	})
}

func (h *Hub) findScope(name string) (*scope, error) {
	if s := h.scopes[name]; s != nil {
		return s, nil
	}
	return nil, refuse(ErrNotFound, "there is no scope %q; it may have expired or been cleared", name)
}

// Scope returns one scope's status. With renew, it first puts off the scope's expiry.
func (h *Hub) Scope(name string, renew bool) (control.ScopeStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, err := h.findScope(name)
	if err != nil {
		return control.ScopeStatus{}, err
	}
	if renew {
		h.renew(s)
	}
	return s.status(), nil
}

// Scopes lists the scopes by name.
func (h *Hub) Scopes() []control.ScopeStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]control.ScopeStatus, 0, len(h.scopes))
	for _, name := range slices.Sorted(maps.Keys(h.scopes)) {
		all = append(all, h.scopes[name].status())
	}
	return all
}

// CloseScope ends a scope and its faults, and returns their last status.
func (h *Hub) CloseScope(name string) (control.ScopeStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, err := h.findScope(name)
	if err != nil {
		return control.ScopeStatus{}, err
	}
	return h.closeScope(s, cleared)
}

func (h *Hub) closeScope(s *scope, why string) (control.ScopeStatus, error) {
	s.stopTimer()
	delete(h.scopes, s.name)
	faults, status := slices.Clone(s.faults), s.status()
	err := errors.Join(h.remove(faults, why), deactivate(s.digests))
	status.Faults = statuses(faults)
	return status, err
}
