package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneThingToFixIsOneFinding(t *testing.T) {
	// A case is its grade, link, call, mode and look, and then what it is about.
	for name, c := range map[string]struct{ cases, want string }{
		"a swallowed call":           {"silent a /x 404 p|silent a /x 500 q|silent a * refused r", "[0 1 2]"},
		"two swallowed calls":        {"silent a /x 404 p|silent a /y 404 q|silent a * refused q", "[0][1 2]"},
		"one handler for two calls":  {"silent a /x 404 p|silent a /y 404 p", "[0 1]"},
		"one gauge for two calls":    {"silent a /x 404 p a|silent a /y 404 q a", "[0 1]"},
		"two lost writes":            {"silent a /x 404 healthy|silent a /y 404 healthy", "[0][1]"},
		"replies that go unchecked":  {"silent a /x html p|silent a /y html q|silent a /z html r|silent a /z 500 s", "[0 1][2 3]"},
		"no timeout on two links":    {"hung a /x hang p|hung a /y stall q|hung b /x hang p", "[0 1][2]"},
		"the worst first":            {"warned a /x 404 p|hung a /x hang p|named a /x 500 p|silent a /x 401 p", "[3][1][0]"},
		"what fails before the rest": {"accepted a /x 404 p|storm a /x 429 p", "[1][0]"},
	} {
		var cases []Case
		for text := range strings.SplitSeq(c.cases, "|") {
			parts := strings.Fields(text)
			one := Case{Verdict: Pass, Swept: &Swept{Grade: Grade(parts[0]), Link: parts[1], Call: parts[2], Mode: parts[3], Look: parts[4], About: strings.Join(parts[5:], "")}}
			if parts[0] == "accepted" {
				one.Swept.Grade, one.Swept.Accepted = Silent, true
			} else if slices.Contains(alwaysFail, one.Swept.Grade) {
				one.Verdict = Fail
			}
			cases = append(cases, one)
		}
		assert.Equal(t, c.want, strings.Join(Each(FindingsOf(cases), func(f Finding) string { return fmt.Sprint(f.Cases) }), ""), name)
	}
}
