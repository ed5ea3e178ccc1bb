package sweep

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/report"
)

// Update writes the report's findings to the file. It keeps the
// reasons that were given, and the entries of cases that did not run.
func (a *Accepted) Update(path string, r *report.Report) error {
	before := a.Findings
	a.Findings = nil
	for _, k := range before {
		if rest, keep := k.pruned(r); keep {
			a.Findings = append(a.Findings, rest)
		}
	}
	for _, f := range r.Findings {
		byLink := map[string][]*report.Case{}
		for _, c := range r.CasesOf(f) {
			if c.Swept.Accepted {
				byLink[c.Swept.Link] = append(byLink[c.Swept.Link], c)
			}
		}
		for _, link := range slices.Sorted(maps.Keys(byLink)) {
			a.add(byLink[link], before)
		}
	}
	entries := &conf.Node{Kind: conf.List}
	for _, k := range a.Findings {
		k.Calls = report.Each(k.Calls, withoutSecrets)
		if k.isOneCase() {
			k.Call = withoutSecrets(k.Call)
		}
		entries.Items = append(entries.Items, conf.Encode(k))
	}
	text, err := entry("format", conf.Encode(acceptedFormat)).With("accepted", entries).
		YAML("# Findings of faultproxy sweep that are known. Give each a reason: ... when you review it.")
	if err != nil {
		return err
	}
	return files.Replace(map[string][]byte{path: text})
}

// pruned takes out of an entry the calls and faults that no longer show it. An entry for one case gives way to that of its finding.
func (k Known) pruned(r *report.Report) (_ Known, keep bool) {
	if k.isOneCase() {
		return k, !k.ran(r)
	}
	whole := k
	k.Faults = slices.DeleteFunc(slices.Clone(k.Faults), func(fault string) bool {
		part := whole
		part.Faults = []string{fault}
		return part.outdated(r)
	})
	k.Calls = slices.DeleteFunc(slices.Clone(k.Calls), func(call string) bool {
		part := whole
		part.Calls = []string{call}
		return !r.Partial && r.Shard == nil && part.outdated(r)
	})
	if len(k.Calls) == 0 && len(whole.Calls) > 0 || len(k.Faults) == 0 && len(whole.Faults) > 0 {
		return k, false
	}
	return k, len(k.Faults) > 0 || !whole.outdated(r)
}

// add puts in the cases of one finding on one link, with the reasons that any earlier entries gave for them.
func (a *Accepted) add(cases []*report.Case, earlier []Known) {
	found := Known{Link: cases[0].Swept.Link, Verdict: cases[0].Grade()}
	// Which calls and faults show a wait depends on which of them there was time for.
	if found.Verdict != report.Hung && found.Verdict != report.Slow {
		found.Faults = report.FaultNames(cases)
		found.Calls = union(nil, report.Each(cases, func(c *report.Case) string { return c.Swept.Call }))
	}
	var reasons []string
	for _, k := range earlier {
		if k.Reason != "" && slices.ContainsFunc(cases, k.accepts) {
			reasons = union(reasons, []string{k.Reason})
		}
	}
	found.Reason = strings.Join(reasons, "; ")
	i := slices.IndexFunc(a.Findings, func(k Known) bool {
		k.Faults = nil
		return !k.isOneCase() && slices.ContainsFunc(cases, func(c *report.Case) bool {
			return k.accepts(c) && (!isWholeLink(c.Swept.Call) || len(found.Calls) < 2)
		})
	})
	if i < 0 {
		a.Findings = append(a.Findings, found)
		return
	}
	k := &a.Findings[i]
	k.Reason = cmp.Or(k.Reason, found.Reason)
	if len(k.Calls) > 0 {
		k.Calls = union(k.Calls, report.Each(cases, func(c *report.Case) string { return c.Swept.Call }))
	}
	if len(k.Faults) > 0 {
		k.Faults = union(k.Faults, report.FaultNames(cases))
	}
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
