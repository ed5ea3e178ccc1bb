package sweep_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/report/render"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestTenant(t *testing.T) {
	t.Parallel()
	const lookup, create = "../../replays/peer-discovery.yaml", "testdata/create-workspace.yaml"
	supervisor := new(service.Supervisor) // shared, so that the tenant is built once
	defer supervisor.Close()
	sweepTenant := func(t *testing.T, file, variant string, only ...string) *report.Report {
		target, err := sweep.FromReplay(&replayfile.Loader{Env: service.Snapshot(), Topology: "../../replays/faultproxy.yaml"}, file, variant)
		require.NoError(t, err)
		return sweepTarget(t, supervisor, target, sweep.Options{Deadline: 4 * time.Second, Failing: report.FailingGrades(true), Only: only})
	}
	for _, file := range []string{lookup, create} {
		t.Run("fixed", func(t *testing.T) {
			result := sweepTenant(t, file, "")
			assert.Len(t, failureModesOf(result), 17)
			notes := slices.DeleteFunc(result.Notes, func(note string) bool {
				return strings.HasPrefix(note, "The 404 of cp GET /registry/*/peers is passed on")
			})
			assert.Equal(t, []string{"Not swept, since the probe never called them: canvas."}, notes)
			for _, c := range result.Cases {
				assert.Equal(t, report.Pass, c.Verdict, "%s: %s\n%s", c.Name(), c.Grade(), c.Explain())
			}
		})
	}
	for _, bug := range []struct {
		variant, file, fault string
		want                 report.Grade
	}{
		{"swallow-errors", lookup, "404", report.Silent},
		{"lax-shape", lookup, "wrong-shape", report.Silent},
		{"generic-error", lookup, "401", report.Vague},
		{"blame-the-caller", lookup, "503", report.Vague},
		{"no-deadline", lookup, "hang", report.Hung},
		{"retry-storm", lookup, "503", report.Storm},
		{"ignore-retry-after", lookup, "429", report.Storm},
		{"no-idempotency-key", create, "lost-reply", report.Duplicated},
		{"lost-registration", create, "500", report.Silent},
	} {
		t.Run(bug.variant, func(t *testing.T) {
			c := sweepTenant(t, bug.file, bug.variant, bug.fault+" always").Cases[0]
			assert.Equal(t, bug.want, c.Grade(), c.Explain())
			assert.Equal(t, report.Fail, c.Verdict)
		})
	}
	t.Run("on Postgres", func(t *testing.T) {
		testservers.Need(t, "postgres", "redis-server")
		const list = "../../replays/storage-faults.yaml"
		fixed := sweepTenant(t, list, "")
		assert.Len(t, failureModesOf(fixed), 7)
		assert.Equal(t, report.Pass, fixed.Verdict, render.Tally(fixed))
		c := sweepTenant(t, list, "empty-on-db-error", "42501 always").Cases[0]
		assert.Equal(t, "SQL SELECT id, name, team FROM workspaces ORDER BY id", c.Swept.Call)
		assert.Equal(t, report.Silent, c.Grade(), c.Explain())
	})
	t.Run("retry-404", func(t *testing.T) {
		assert.Contains(t, fmt.Sprint(sweepTenant(t, lookup, "retry-404", "404 always").Notes), "GET /registry/*/peers was tried 2 more times after a 404")
	})
}

func failureModesOf(r *report.Report) []string {
	return slices.Compact(slices.Sorted(slices.Values(report.Each(r.Cases, func(c report.Case) string { return c.Swept.Mode }))))
}
