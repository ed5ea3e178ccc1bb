package replay

import (
	"errors"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Selection narrows a run. A case runs if it meets each part that is set.
type Selection struct {
	Cases    []string // as CASE or REPLAY/CASE
	Profiles []string
}

// ErrEmptySelection means that every name was known, yet no case meets them all.
var ErrEmptySelection = errors.New("no case is selected, so nothing would be checked")

// Select returns the chosen cases. A name that nothing has is an error.
func (s Selection) Select(replays []*Replay) ([]*Case, error) {
	var chosen []*Case
	var cases, profiles []string
	for _, r := range replays {
		profiles = append(profiles, r.Topology.Profiles.Keys()...)
		for _, c := range r.Cases {
			names := []string{c.Name, r.Name + "/" + c.Name}
			cases, profiles = append(cases, names...), append(profiles, c.Profiles...)
			if overlap(s.Cases, names) && overlap(s.Profiles, c.Profiles) {
				chosen = append(chosen, c)
			}
		}
	}
	if err := errors.Join(allKnown("case", s.Cases, cases), allKnown("profile", s.Profiles, profiles)); err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, ErrEmptySelection
	}
	return chosen, nil
}

func overlap(wanted, has []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(has, name) })
}

func allKnown(what string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return conf.Unknown(what, name, known)
		}
	}
	return nil
}
