package report

import (
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Grade is what a sweep makes of a program's answer to a fault.
type Grade string

// The grades.
const (
	Silent     Grade = "silent"
	Duplicated Grade = "duplicated"
	Stuck      Grade = "stuck"
	Crashed    Grade = "crashed"
	Hung       Grade = "hung"
	Fragile    Grade = "fragile"
	Storm      Grade = "storm"
	Slow       Grade = "slow"
	Degraded   Grade = "degraded"
	Vague      Grade = "vague"
	Unproven   Grade = "unproven"
	Warned     Grade = "warned"
	Named      Grade = "named"
	Tolerated  Grade = "tolerated"
)

var (
	alwaysFail     = []Grade{Silent, Duplicated, Stuck, Crashed, Hung, Fragile, Storm}
	failWhenStrict = []Grade{Slow, Degraded, Vague, Unproven}

	// Grades lists them, worst first.
	Grades = slices.Concat(alwaysFail, failWhenStrict, []Grade{Warned, Named, Tolerated})
)

// FailingGrades lists those that fail a sweep unless it is told of more.
func FailingGrades(strict bool) []Grade {
	if strict {
		return slices.Concat(alwaysFail, failWhenStrict)
	}
	return slices.Clone(alwaysFail)
}

// IsFinding reports whether the grade leaves something to fix, whether or not it fails the run.
func (g Grade) IsFinding() bool { return g != "" && g != Named && g != Tolerated }

// ParseGrade reads a grade's name.
func ParseGrade(name string) (Grade, error) {
	if slices.Contains(Grades, Grade(name)) {
		return Grade(name), nil
	}
	var known []string
	for _, g := range Grades {
		known = append(known, string(g))
	}
	return "", conf.Unknown("verdict", name, known)
}
