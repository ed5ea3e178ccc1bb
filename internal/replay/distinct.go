package replay

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// looks is how one case, or the healthy probe, looked each time that it ran.
type looks []string

var word = regexp.MustCompile(`[\pL\pN]+`)

func (l looks) varies() bool {
	return slices.ContainsFunc(l, func(look string) bool { return look != l[0] })
}

// steady is the words that it had every time, in no order.
func (l looks) steady() []string {
	words := slices.Compact(slices.Sorted(slices.Values(word.FindAllString(l[0], -1))))
	for _, look := range l[1:] {
		others := slices.Sorted(slices.Values(word.FindAllString(look, -1)))
		words = slices.DeleteFunc(words, func(w string) bool {
			_, found := slices.BinarySearch(others, w)
			return !found
		})
	}
	return words
}

// resembles reports whether a user could not tell the two apart, once or apart from the words that change by themselves.
func (l looks) resembles(other looks) bool {
	if len(l) == 0 || len(other) == 0 {
		return false
	}
	return slices.ContainsFunc(l, func(look string) bool { return slices.Contains(other, look) }) ||
		(l.varies() || other.varies()) && slices.Equal(l.steady(), other.steady())
}

// mayDifferByChance reports two looks that differ only in words which no case names, and so may be random.
func mayDifferByChance(a, b looks, named string) bool {
	if len(a) == 0 || len(b) == 0 || a.resembles(b) || outcomeOf(a[0]) != outcomeOf(b[0]) {
		return false
	}
	ours, theirs, names := a.steady(), b.steady(), word.FindAllString(named, -1)
	return !slices.ContainsFunc(names, func(name string) bool {
		const shortestName = 3
		return len(name) >= shortestName && slices.Contains(ours, name) != slices.Contains(theirs, name)
	})
}

// judged is the trials whose looks count.
func judged(trials []*trial) []*trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return len(t.looks) == 0 || t.result.Verdict == report.Invalid })
}

// lookAgain runs once more each case that may owe its difference from another to chance.
func lookAgain(ctx context.Context, w *experiment.Worker, trials []*trial) {
	trials = judged(trials)
	if len(trials) == 0 {
		return
	}
	family := families(trials[0].Replay)
	inDoubt := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool {
		likeAnother := slices.ContainsFunc(trials, func(other *trial) bool {
			return family(other.Name) != family(t.Name) && mayDifferByChance(t.looks, other.looks, t.text()+other.text())
		})
		likeHealthy := family(replayfile.HealthyName) != family(t.Name) && mayDifferByChance(t.looks, t.healthy, t.text())
		return len(t.looks) > 1 || t.result.Verdict != report.Pass || !likeAnother && !likeHealthy
	})
	for _, t := range inDoubt {
		again := trial{Case: t.Case, on: t.on, habits: t.habits, result: report.Case{Verdict: report.Pass}}
		again.run(ctx, w, 1)
		if again.result.Verdict == report.Pass {
			t.looks, t.healthy = append(t.looks, again.looks...), append(t.healthy, again.healthy...)
		}
	}
}

// families makes same_as transitive: it gives each name one that stands for all its kin.
func families(r *replayfile.Replay) func(name string) string {
	kin := map[string]string{}
	family := func(name string) string {
		for kin[name] != "" {
			name = kin[name]
		}
		return name
	}
	for _, c := range r.Cases {
		for _, other := range c.SameAs {
			if a, b := family(c.Name), family(other); a != b {
				kin[a] = b
			}
		}
	}
	return family
}

// judgeDistinct fails the cases of one replay that a user could not tell from another, or from health.
func judgeDistinct(trials []*trial) {
	family := families(trials[0].Replay)
	trials = judged(trials)
	for _, t := range trials {
		var alike []string
		if t.looks.resembles(t.healthy) {
			alike = append(alike, replayfile.HealthyName)
		}
		for _, other := range trials {
			if other != t && t.looks.resembles(other.looks) {
				alike = append(alike, other.Name)
			}
		}
		alike = slices.DeleteFunc(alike, func(name string) bool { return family(name) == family(t.Name) })
		if len(alike) > 0 {
			t.result.Add(report.Problem{
				Wanted: "a result that the user can tell from the others (distinct)",
				Got:    fmt.Sprintf("it looks the same as %s", report.Shorten(strings.Join(alike, ", "), 500)),
				File:   t.Pos.File, Line: t.Pos.Line,
			})
		}
	}
}

func outcomeOf(look string) string {
	outcome, _, _ := strings.Cut(look, "\n")
	return outcome
}

// lookOf is Look that keeps a code which the case names, however much it looks like an id.
func (c *trial) lookOf(o *probe.Output, vars *topology.Vars) string {
	look := probe.Look(o, vars)
	for _, code := range slices.Compact(slices.Sorted(slices.Values(probe.LongWord.FindAllString(c.text(), -1)))) {
		if probe.IsID(code) && strings.Contains(o.Text(), code) && !strings.Contains(look, code) {
			look += " " + code
		}
	}
	return look
}

// text is the case's steps as they were typed.
func (c *trial) text() string { return (&conf.Node{Kind: conf.List, Items: c.Steps}).Flow() }
