package journal

import (
	"slices"
	"strings"
)

// Excerpt picks up to most entries, in their order. First comes one for each fault and link,
// then the others that met a fault, then those that failed, and then the earliest.
func Excerpt(entries []Entry, most int) []Entry {
	if len(entries) <= most {
		return slices.Clone(entries)
	}
	var ranks [4][]int
	seen := map[string]bool{}
	for i, e := range entries {
		rank := 3
		switch faults := e.Link + " " + strings.Join(e.Faults, " "); {
		case len(e.Faults) > 0 && !seen[faults]:
			rank, seen[faults] = 0, true
		case len(e.Faults) > 0:
			rank = 1
		case e.Failed():
			rank = 2
		}
		ranks[rank] = append(ranks[rank], i)
	}
	picked := slices.Concat(ranks[:]...)[:most]
	slices.Sort(picked)
	excerpt := make([]Entry, most)
	for n, i := range picked {
		excerpt[n] = entries[i]
	}
	return excerpt
}

// FaultsWithout is an entry's faults less some kinds, or nil.
func FaultsWithout(faults, kinds []string) (rest []string) {
	for _, kind := range faults {
		if !slices.Contains(kinds, kind) {
			rest = append(rest, kind)
		}
	}
	return rest
}
