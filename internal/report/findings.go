package report

import (
	"cmp"
	"slices"
	"strings"
)

// Finding is one thing to fix. It stands for all the cases that show it.
type Finding struct {
	Grade   Grade   `json:"verdict"`
	Summary string  `json:"summary"`
	Gate    Verdict `json:"gate"`
	Cases   []int   `json:"cases"` // the first is the one to show
}

// IsPerCall tells the grades that come of how one call is handled from those that come of a habit of the whole client, such as having no timeout.
func (g Grade) IsPerCall() bool {
	return g == Silent || g == Duplicated || g == Crashed
}

// FindingsOf groups the cases of a sweep: those that fail it first, and then the worst first.
func FindingsOf(cases []Case) []Finding {
	findings := []Finding{}
	for _, grade := range Grades {
		var graded []int
		for i := range cases {
			if c := &cases[i]; c.Grade() == grade && (grade.IsFinding() || c.Verdict == Fail || c.Swept.Accepted) {
				graded = append(graded, i)
			}
		}
		for _, group := range join(graded, topicsOf(cases, graded)) {
			slices.SortStableFunc(group, func(a, b int) int { return cases[b].worthShowing() - cases[a].worthShowing() })
			first := &cases[group[0]]
			findings = append(findings, Finding{Grade: grade, Summary: first.Swept.Summary(), Gate: first.Verdict, Cases: group})
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.Gate.ExitCode() - a.Gate.ExitCode() })
	return findings
}

func (c *Case) worthShowing() int {
	worth := 2 * c.Verdict.ExitCode()
	if c.Swept.Confirmed {
		worth++
	}
	return worth
}

// Summary is the evidence, and then the cure.
func (s *Swept) Summary() string {
	return strings.TrimSpace(strings.TrimSuffix(s.Evidence, ".") + ". " + s.Cure)
}

// spoilsBody tells the modes that leave a reply's status as it was.
func spoilsBody(mode string) bool {
	return slices.Contains([]string{"html", "wrong-shape", "cut-body", "reset-body", "stall"}, mode)
}

// topicsOf says what each of some cases of one grade is about. Cases that share a topic have one cure.
func topicsOf(cases []Case, graded []int) map[int][]string {
	topics := map[int][]string{}
	ignoresErrors := map[string]bool{} // by call
	firstOfLink, looksOfCalls := map[string]string{}, map[string]bool{}
	for _, i := range graded {
		if c := &cases[i]; c.Swept.Call != WholeLink {
			looksOfCalls[c.Swept.Look] = true
			if !spoilsBody(c.Swept.Mode) {
				ignoresErrors[c.Group()] = true
				firstOfLink[c.Swept.Link] = cmp.Or(firstOfLink[c.Swept.Link], c.Group())
			}
		}
	}
	for _, i := range graded {
		c, s := &cases[i], cases[i].Swept
		// The same wrong output comes from the same handler.
		byLook := s.Look != "" && s.Look != LooksHealthy
		switch {
		case s.Combined && s.Grade == Silent:
			topics[i] = []string{"together they look " + s.Look}
			continue
		case !s.Grade.IsPerCall():
			topics[i] = []string{s.Link}
			continue
		case s.Grade == Duplicated, s.About != "":
			topics[i] = []string{cmp.Or(s.About, c.Group())}
			continue
		case s.Call == WholeLink && byLook && looksOfCalls[s.Look]:
		case s.Call == WholeLink: // a link that is down fails its calls
			topics[i] = []string{cmp.Or(firstOfLink[s.Link], c.Group())}
		case !ignoresErrors[c.Group()]: // the replies of one link are decoded in one place
			topics[i] = []string{s.Link}
		default:
			topics[i] = []string{c.Group()}
		}
		if byLook {
			topics[i] = append(topics[i], s.Link+" looks "+s.Look)
		}
	}
	return topics
}

// join groups items that share a topic, directly or through others. Order is kept.
func join(items []int, topics map[int][]string) (groups [][]int) {
	sharing := map[string][]int{}
	for _, item := range items {
		for _, topic := range topics[item] {
			sharing[topic] = append(sharing[topic], item)
		}
	}
	taken := map[int]bool{}
	for _, item := range items {
		var group []int
		for reached := []int{item}; len(reached) > 0; reached = reached[1:] {
			if next := reached[0]; !taken[next] {
				taken[next], group = true, append(group, next)
				for _, topic := range topics[next] {
					reached, sharing[topic] = append(reached, sharing[topic]...), nil
				}
			}
		}
		if group != nil {
			groups = append(groups, slices.Sorted(slices.Values(group)))
		}
	}
	return groups
}

// FaultNames lists the faults of some cases of a sweep, each once. A mode that is there at all times stands for its other timings.
func FaultNames(cases []*Case) (names []string) {
	always := map[string]bool{}
	for _, c := range cases {
		always[c.Swept.Mode] = always[c.Swept.Mode] || c.Swept.Timing == Always
	}
	cases = slices.Clone(cases)
	slices.SortStableFunc(cases, func(a, b *Case) int { return CompareFaults(a.Swept, b.Swept) })
	for _, c := range cases {
		if c.Swept.Timing == Always || !always[c.Swept.Mode] {
			names = append(names, c.Label())
		}
	}
	return slices.Compact(names)
}

// CompareFaults orders cases by their mode, and then by their timing.
func CompareFaults(a, b *Swept) int {
	return cmp.Or(slices.Index(FailureModes(), a.Mode)-slices.Index(FailureModes(), b.Mode), int(a.Timing)-int(b.Timing))
}

// CasesOf returns those of a finding.
func (r *Report) CasesOf(f Finding) (cases []*Case) {
	for _, i := range f.Cases {
		cases = append(cases, &r.Cases[i])
	}
	return cases
}
