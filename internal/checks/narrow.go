package checks

import (
	"cmp"
	"slices"

	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
)

// Narrow takes out the checks that cannot be laid to one of many probes, and names them. It reports whether any are left.
// A least number of calls stays if isQuiet, which may be nil, holds for its link.
func (c *Checks) Narrow(withoutLogs bool, isQuiet func(link string) bool) (removed []string, anyLeft bool) {
	var kept []CallCheck
	for _, check := range c.Calls {
		if isQuiet != nil && isQuiet(check.Link) && cmp.Or(check.Count, check.AtMost, check.EffectsAtMost) == nil && check.MinGap == nil && !check.BacksOff {
			kept = append(kept, check)
		} else {
			removed = []string{"calls"}
		}
	}
	c.Calls = kept
	if c.Logs != nil && withoutLogs {
		c.Logs, removed = nil, append(removed, "logs")
	}
	var choices []Checks
	for _, choice := range c.Any {
		more, usable := choice.Narrow(withoutLogs, isQuiet)
		removed = append(removed, more...)
		if usable {
			choices = append(choices, choice)
		}
	}
	c.Any = choices
	return removed, c.needsOutput() || c.Logs != nil || c.Any != nil || c.Calls != nil
}

// JudgeShown is JudgeOutput with the choices of any too.
func (c *Checks) JudgeShown(out *probe.Output) []report.Problem {
	problems := c.JudgeOutput(out)
	if c.Any != nil && !slices.ContainsFunc(c.Any, func(choice Checks) bool { return len(choice.JudgeShown(out)) == 0 }) {
		problems = append(problems, c.Any[0].JudgeShown(out)...)
	}
	return problems
}
