package replayfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// defaultSuite holds the cases that name no suite, and is what runs when none is asked for.
const defaultSuite = "default"

// Selection narrows a run. A case runs if it meets each part that is set.
type Selection struct {
	Cases    []string // as CASE or REPLAY/CASE
	Profiles []string
	Suites   []string
}

// ErrEmptySelection means that every name was known, yet no case meets them all.
var ErrEmptySelection = errors.New("no case is selected, so nothing would be checked")

// Select returns the chosen cases. A name that nothing has is an error.
func (s Selection) Select(replays []*Replay) ([]*Case, error) {
	wantedSuites := s.Suites
	if len(s.Suites) == 0 && len(s.Cases) == 0 { // to name a case is to ask for it
		wantedSuites = []string{defaultSuite}
	}
	var chosen []*Case
	var cases, profiles, suites, passedOver []string
	for _, r := range replays {
		profiles = append(profiles, r.Topology.Profiles.Keys()...)
		for _, c := range r.Cases {
			names := c.names()
			cases, profiles, suites = append(cases, names...), append(profiles, c.Profiles...), append(suites, c.Suites...)
			switch {
			case !overlap(s.Cases, names) || !overlap(s.Profiles, c.Profiles):
			case overlap(wantedSuites, c.Suites):
				chosen = append(chosen, c)
			case !slices.Contains(passedOver, c.Suites[0]):
				passedOver = append(passedOver, c.Suites[0])
			}
		}
	}
	if err := errors.Join(allKnown("case", s.Cases, cases), allKnown("profile", s.Profiles, profiles), allKnown("suite", s.Suites, suites)); err != nil {
		return nil, err
	}
	if len(chosen) == 0 && len(passedOver) > 0 {
		return nil, fmt.Errorf("%w; try --suite %s", ErrEmptySelection, strings.Join(passedOver, " or "))
	} else if len(chosen) == 0 {
		return nil, ErrEmptySelection
	}
	return chosen, s.checkAllUsed(chosen)
}

// checkAllUsed refuses a case or a profile that was asked for and would silently not run.
func (s Selection) checkAllUsed(chosen []*Case) error {
	for _, name := range s.Cases {
		if !slices.ContainsFunc(chosen, func(c *Case) bool { return slices.Contains(c.names(), name) }) {
			return fmt.Errorf("case %s would not run, since --suite or --profile leaves it out", name)
		}
	}
	for _, name := range s.Profiles {
		if !slices.ContainsFunc(chosen, func(c *Case) bool { return slices.Contains(c.Profiles, name) }) {
			return fmt.Errorf("no selected case injects the profile %s", name)
		}
	}
	return nil
}

// FullName is REPLAY/CASE.
func (c *Case) FullName() string { return c.Replay.Name + "/" + c.Name }

func (c *Case) names() []string { return []string{c.Name, c.FullName()} }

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

// TakeShard returns one shard's cases. A replay is never divided, since distinct
// compares its cases. The split depends on neither the machine nor the order of paths.
// Settings are whatever else the shards of one run must agree on.
func TakeShard(cases []*Case, shard *report.Shard, settings ...string) []*Case {
	if shard == nil {
		return cases
	}
	var replays []*Replay
	var names []string
	sizes := map[*Replay]int{}
	for _, c := range cases {
		sizes[c.Replay]++
		if sizes[c.Replay] == 1 {
			replays = append(replays, c.Replay)
		}
		names = append(names, c.FullName())
	}
	shard.Describe(append(names, settings...))
	slices.SortFunc(replays, func(a, b *Replay) int {
		return cmp.Or(sizes[b]-sizes[a], strings.Compare(a.Name, b.Name), strings.Compare(realPath(a.Pos.File), realPath(b.Pos.File)))
	})
	// The largest go first, each to the shard with the fewest cases.
	loads, ours := make([]int, shard.Count), map[*Replay]bool{}
	for _, r := range replays {
		lightest := slices.Index(loads, slices.Min(loads))
		loads[lightest] += sizes[r]
		ours[r] = lightest+1 == shard.Index
	}
	return slices.DeleteFunc(slices.Clone(cases), func(c *Case) bool { return !ours[c.Replay] })
}

// realPath orders replays of one name alike, however their paths were spelt.
func realPath(file string) string {
	path, _ := filepath.Abs(file)
	resolved, _ := filepath.EvalSymlinks(path)
	return filepath.ToSlash(cmp.Or(resolved, path))
}
