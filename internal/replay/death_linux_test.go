//go:build !portable

package replay

import (
	"testing"

	"github.com/faultproxy/faultproxy/internal/report"
)

// The client sees the crash before the exit is reported, which only /proc makes up for.
func TestADeathThatNobodyCausedFailsTheCase(t *testing.T) {
	const crash = `{http: "${app.url}/crash", expect: {error: EOF}}`
	for _, probe := range []string{appProbe, ""} {
		cases := playOnApp(t, probe+`cases:
  last-step: {steps: [`+crash+`]}
  before-a-kill: {steps: [`+crash+`, {kill: app}, {start: app}]}
  next: {steps: [{http: "${edge.url}/pid", expect: {status: 200}}]}
`)
		for _, c := range cases[:2] {
			requireVerdict(t, report.Fail, c, "service app died (exit 3)", "out of memory")
		}
		requireVerdict(t, report.Pass, cases[2])
	}
}
