package render

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/report"
)

// leaves returns each value in a JSON file, by its path.
func leaves(t *testing.T, file string) map[string]string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var root any
	require.NoError(t, json.Unmarshal(data, &root))
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range value {
				walk(fmt.Sprint(path, ".", i), child)
			}
		default:
			found[path] = fmt.Sprint(value)
		}
	}
	walk("", root)
	return found
}

// The fixture is what a real run wrote. Never regenerate it: users keep such files.
func TestFormat1OpensWhole(t *testing.T) {
	const fixture = "../testdata/format1.json"
	reports, err := report.Read([]string{fixture})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, WriteDir(reports[0], dir))
	assert.Subset(t, leaves(t, filepath.Join(dir, "report.json")), leaves(t, fixture))

	merged := report.Merge(reports)
	assert.Empty(t, merged.Error)
	assert.Equal(t, report.Invalid, merged.Verdict)
	assert.Contains(t, Tally(merged), "1 passed, 1 failed, 1 invalid; 1 of 1 variant caught")
}

func TestASweepOfFormat1OpensWholeAndGainsFindings(t *testing.T) {
	const fixture = "../testdata/format1-sweep.json"
	reports, err := report.Read([]string{fixture})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, WriteDir(reports[0], dir))
	assert.Subset(t, leaves(t, filepath.Join(dir, "report.json")), leaves(t, fixture))

	findings := report.Merge(reports).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, report.Finding{Grade: report.Silent, Summary: "exit 0 and no warning, but the result lacks: beta.", Gate: report.Fail, Cases: []int{0, 1, 2, 3}}, findings[0])
}

func TestAFullSummarySaysWhatIsLeftOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv("GITHUB_STEP_SUMMARY", path)
	r := report.New(1)
	for range 12 {
		r.Cases = append(r.Cases, report.Case{Verdict: report.Fail, Problems: []report.Problem{{Got: strings.Repeat("x", 95<<10)}}})
	}
	require.NoError(t, StartGitHub(new(strings.Builder)).Finish(r))
	summary, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Less(t, len(summary), 1<<20)
	assert.True(t, strings.HasSuffix(string(summary), "3 more cases did not fit here; see report.html.\n"))
}
