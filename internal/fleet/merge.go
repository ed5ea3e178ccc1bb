package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// mergeFault adds one server's status of a fault to that of the others, which may be empty.
func mergeFault(merged, status control.FaultStatus) control.FaultStatus {
	if merged.Servers == 0 {
		status.Servers = 1
		return status
	}
	merged.Servers++
	merged.Hits, merged.MayBeMet, merged.Expired = merged.Hits+status.Hits, merged.MayBeMet || status.MayBeMet, merged.Expired && status.Expired
	if status.ID != merged.ID {
		merged.ID = "-"
	}
	return merged
}

func mergeFaults(lists ...[]control.FaultStatus) []control.FaultStatus {
	all, places := []control.FaultStatus{}, map[string]int{}
	for _, list := range lists {
		alike := map[string]int{}
		for _, status := range list {
			same := status.Fault
			same.Ramp, same.For = 0, nil // a server that got it late has less of each
			key := status.Scope + " " + same.String()
			alike[key]++
			key += fmt.Sprint(" ", alike[key])
			if _, known := places[key]; !known {
				places[key], all = len(all), append(all, control.FaultStatus{})
			}
			all[places[key]] = mergeFault(all[places[key]], status)
		}
	}
	return all
}

func values[T any](answers []answer[T]) (all []T) {
	for _, a := range answers {
		all = append(all, a.value)
	}
	return all
}

func mergeScopes(answers []answer[[]control.ScopeStatus]) []control.ScopeStatus {
	scopes, faults := map[string]control.ScopeStatus{}, map[string][][]control.FaultStatus{}
	for _, status := range slices.Concat(values(answers)...) {
		scopes[status.Name], faults[status.Name] = status, append(faults[status.Name], status.Faults)
	}
	all := []control.ScopeStatus{}
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		status := scopes[name]
		status.Faults = mergeFaults(faults[name]...)
		all = append(all, status)
	}
	return all
}

// Faults lists each once, with the sum of its hits.
func (f *Fleet) Faults(ctx context.Context) ([]control.FaultStatus, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) ([]control.FaultStatus, error) { return m.Faults(ctx) })
	return mergeFaults(values(answers)...), err
}

// Scopes lists each once.
func (f *Fleet) Scopes(ctx context.Context) ([]control.ScopeStatus, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) ([]control.ScopeStatus, error) { return m.Scopes(ctx) })
	return mergeScopes(answers), err
}

// ClearAll ends the faults of one link, or all, on each server that answers.
func (f *Fleet) ClearAll(ctx context.Context, link string) ([]control.FaultStatus, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) ([]control.FaultStatus, error) { return m.ClearAll(ctx, link) })
	return mergeFaults(values(answers)...), err
}

// Profiles are the first server's, since replicas have the same.
func (f *Fleet) Profiles(ctx context.Context) (map[string][]toxics.Fault, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) (map[string][]toxics.Fault, error) { return m.Profiles(ctx) })
	return append(values(answers), nil)[0], err
}

// Topology is the first server's.
func (f *Fleet) Topology(ctx context.Context) (apiclient.Topology, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) (apiclient.Topology, error) { return m.Topology(ctx) })
	return append(values(answers), apiclient.Topology{})[0], err
}

// Links implements control.Network. A link has the first server's address, and the counts of all, with the last of those that have gone.
func (f *Fleet) Links(ctx context.Context) ([]control.Link, error) {
	answers, err := askAll(ctx, f, func(ctx context.Context, m *member) ([]control.Link, error) { return m.Links(ctx) })
	f.mu.Lock()
	defer f.mu.Unlock()
	byName := map[string]control.Link{}
	for _, a := range answers {
		a.links = a.value
		for _, l := range a.links {
			byName[l.Name] = mergeLink(byName[l.Name], l)
		}
	}
	for _, m := range f.members {
		isBack := slices.ContainsFunc(f.members[m.index+1:], func(later *member) bool { return later.boot == m.boot })
		for _, l := range m.links {
			if l.Open, l.Held, l.Refusing = 0, 0, ""; m.lost != nil && !isBack {
				byName[l.Name] = mergeLink(byName[l.Name], l)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b control.Link) int { return strings.Compare(a.Name, b.Name) }), err
}

func mergeLink(merged, l control.Link) control.Link {
	if merged.Name == "" {
		l.Hits = maps.Clone(l.Hits)
		return l
	}
	merged.Open += l.Open
	merged.Connections += l.Connections
	merged.FromClient += l.FromClient
	merged.ToClient += l.ToClient
	merged.FromUpstream += l.FromUpstream
	merged.ToUpstream += l.ToUpstream
	merged.Held += l.Held
	merged.Unparsed += l.Unparsed
	merged.Refusing = cmp.Or(merged.Refusing, l.Refusing)
	if !strings.Contains(merged.Trust, l.Trust) {
		merged.Trust += l.Trust
	}
	for kind, hits := range l.Hits {
		merged.Hits[kind] += hits
	}
	return merged
}
