package render

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/report"
)

func TestGitHubGetsTheWorstTenAndTheRestInItsSummary(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_STEP_SUMMARY", path)
	r := report.New(1)
	for i := range 12 {
		r.Cases = append(r.Cases, report.Case{Replay: "r", Case: fmt.Sprint(i), Verdict: report.Pass})
		r.Cases[i].Add(report.Problem{Got: "wrong", Invalid: i == 11})
	}
	var out strings.Builder
	require.NoError(t, GitHub{out: &out}.Finish(r))
	annotations := strings.Split(out.String(), "::error ")[1:]
	require.Len(t, annotations, 10)
	assert.Contains(t, annotations[0], "r/11")
	summary, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, 12, strings.Count(string(summary), "<details>"))
}
