package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// selected keeps the trials that meet one name of each sort in Only (link, caller, call and fault), and none in Skip.
func (s *sweeper) selected(trials []*trial) []*trial {
	var links, callers, calls, faults []string
	for _, name := range s.Only {
		switch {
		case s.links.has(name):
			links = append(links, name)
		case strings.HasPrefix(name, callerName("")):
			callers = append(callers, name)
		case slices.Contains(report.FailureModes(), modeOf(name)):
			faults = append(faults, name)
		default:
			calls = append(calls, name)
		}
	}
	meets := func(wanted []string, has ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(has, func(name string) bool { return slices.Contains(wanted, name) })
	}
	return chained(slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool {
		if slices.ContainsFunc(s.Skip, func(name string) bool { return t.call.isNamed(name) || name == t.mode.name || name == t.exactName() }) {
			return true
		}
		_, path, _ := strings.Cut(t.call.String(), " ")
		onLink := len(links) == 0 || slices.ContainsFunc(links, func(name string) bool { return namesLink(name, t.call.link) })
		return !onLink || !meets(callers, callerName(t.call.from)) || !meets(calls, t.call.String(), path) || !meets(faults, t.mode.name, t.exactName())
	}))
}

// checkNames refuses a name that is no link, fault or call that the probe has made.
func (s *sweeper) checkNames(flag string, names []string) error {
	known := slices.Concat(report.FailureModes(), s.links.names())
	for _, c := range s.known {
		_, path, _ := strings.Cut(c.String(), " ")
		known = append(known, c.String(), path)
		if c.from != "" {
			known = append(known, callerName(c.from))
		}
	}
	known = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(known))), func(name string) bool { return name == "" })
	for _, name := range names {
		if !slices.Contains(known, modeOf(name)) && !s.links.has(name) {
			return fmt.Errorf("--%s: %w", flag, conf.Unknown("link, call or fault", name, known))
		}
	}
	return nil
}

func (s *sweeper) nothingSelected() error {
	return cmp.Or(s.checkNames("only", s.Only), errors.New("--only and --skip leave no case"))
}

func (s *sweeper) shardOf(trials []*trial) (ours []*trial) {
	if s.Shard == nil {
		return trials
	}
	// Upstreams are left out, since each shard may have its own.
	plan := []string{fmt.Sprintln(s.Target.Name, s.Target.variant, s.Deadline, s.Depth, slices.Compact(slices.Sorted(slices.Values(s.Failing))), s.Before)}
	for flag, names := range map[string][]string{"only ": s.Only, "skip ": s.Skip, "optional ": s.Optional, "live ": s.Live} {
		for _, name := range names {
			plan = append(plan, flag+name)
		}
	}
	for _, match := range s.Reads {
		plan = append(plan, "read-only "+match.String())
	}
	for i, t := range trials {
		plan = append(plan, t.call.key()+" "+t.name())
		if i%s.Shard.Count == s.Shard.Index-1 {
			ours = append(ours, t)
		}
	}
	s.Shard.Describe(plan)
	return ours
}
