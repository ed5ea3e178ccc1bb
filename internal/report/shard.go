package report

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Shard is one of several parts of a run.
type Shard struct {
	Index int `json:"index"` // from 1
	Count int `json:"count"`
	// Plan is a digest of the whole run's cases, on which all of its shards agree.
	Plan string `json:"plan"`
}

// ParseShard reads 2/8. It returns nil for "".
func ParseShard(text string) (*Shard, error) {
	if text == "" {
		return nil, nil
	}
	index, count, _ := strings.Cut(text, "/")
	i, indexErr := strconv.ParseUint(index, 10, 16)
	n, countErr := strconv.ParseUint(count, 10, 16)
	if indexErr != nil || countErr != nil || i < 1 || i > n {
		return nil, fmt.Errorf("a shard is I/N with I from 1 to N, as in 2/8, not %q; add 1 to an index that starts at 0", text)
	}
	return &Shard{Index: int(i), Count: int(n)}, nil
}

// Describe notes the names of all the cases that are being divided, and the settings they run with.
func (s *Shard) Describe(names []string) {
	s.Plan = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(names)), "\n"))))[:16]
}

// Merge joins reports. The result is invalid unless their shards make up whole runs.
func Merge(reports []*Report) *Report {
	merged := New(reports[0].Seed)
	merged.Command, merged.Started = reports[0].Command, reports[0].Started
	var errs []error
	for _, r := range reports {
		merged.Cases, merged.Proofs = append(merged.Cases, r.Cases...), append(merged.Proofs, r.Proofs...)
		merged.Seconds, merged.Interrupted = max(merged.Seconds, r.Seconds), merged.Interrupted || r.Interrupted
		if r.Started.Before(merged.Started) {
			merged.Started = r.Started
		}
		merged.Cautions, merged.Notes = withNew(merged.Cautions, r.Cautions), withNew(merged.Notes, r.Notes)
		merged.Partial = merged.Partial || r.Partial
		// The others' cases must not cover for a report that has none.
		if why := r.Trouble(); why != "" && (r.Error != "" || !r.Interrupted) {
			errs = append(errs, errors.New(why))
		}
	}
	if merged.IsSweep() && reports[0].Shard != nil {
		merged.Cases = withoutRepeats(merged.Cases)
	}
	if len(reports) > 1 {
		slices.SortStableFunc(merged.Cases, func(a, b Case) int { return cmp.Or(strings.Compare(a.Group(), b.Group()), a.Line-b.Line) })
	}
	if err := errors.Join(append(errs, checkShards(reports)...)...); err != nil {
		merged.Error = err.Error()
	}
	merged.judge()
	for _, r := range reports {
		merged.Verdict = merged.Verdict.Worse(r.Verdict)
	}
	return merged
}

func checkShards(reports []*Report) (errs []error) {
	var runs []Shard
	seen := map[Shard]int{}
	for _, r := range reports {
		if r.Shard == nil {
			continue // it is whole, or it says why it never ran
		}
		if run := (Shard{Count: r.Shard.Count, Plan: r.Shard.Plan}); !slices.Contains(runs, run) {
			runs = append(runs, run)
		}
		seen[*r.Shard]++
	}
	for _, shard := range runs {
		for shard.Index = 1; shard.Index <= shard.Count; shard.Index++ {
			if seen[shard] == 0 {
				errs = append(errs, fmt.Errorf("shard %d/%d is missing", shard.Index, shard.Count))
			} else if seen[shard] > 1 {
				errs = append(errs, fmt.Errorf("shard %d/%d is given %d times", shard.Index, shard.Count, seen[shard]))
			}
		}
	}
	if len(errs) > 0 && len(runs) > 1 {
		errs = append(errs, errors.New("these shards did not all divide the same cases in the same way; give each the same paths and flags"))
	}
	return errs
}
