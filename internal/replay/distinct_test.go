package replay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
)

func TestDistinct(t *testing.T) {
	for _, c := range []struct {
		looks  string // of the cases a, b and c
		sameAs map[string][]string
		want   string
	}{
		{"x y z", nil, "pass pass pass"},
		{"x x z", nil, "fail fail pass"},
		{"ok y z", nil, "fail pass pass"},
		{"ok y z", map[string][]string{"a": {"healthy"}}, "pass pass pass"},
		{"x x x", map[string][]string{"a": {"b"}}, "fail fail fail"},
		{"x x x", map[string][]string{"a": {"b"}, "b": {"c"}, "c": {"a"}}, "pass pass pass"},
	} {
		r := new(replayfile.Replay)
		var trials []*trial
		for i, look := range strings.Fields(c.looks) {
			name := "abc"[i : i+1]
			r.Cases = append(r.Cases, &replayfile.Case{Replay: r, Name: name, SameAs: c.sameAs[name]})
			trials = append(trials, &trial{Case: r.Cases[i], looks: looks{look}, healthy: looks{"ok"}, result: report.Case{Verdict: report.Pass}})
		}
		judgeDistinct(trials)
		var got []string
		for _, done := range trials {
			got = append(got, string(done.result.Verdict))
		}
		assert.Equal(t, c.want, strings.Join(got, " "), c)
	}
}
