package sweep

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

func TestABusyMachineDoesNotChangeWhichCaseStandsForOthers(t *testing.T) {
	ran := func(mode failureMode, hits uint64, seconds float64, wire ...journal.Entry) *attempt {
		return &attempt{trial: &trial{mode: mode}, hits: hits, result: report.Case{Steps: []report.Step{{Seconds: seconds}}, Wire: wire}}
	}
	assert.Equal(t, "stalled by chance", cheapest([]*attempt{
		ran(failureMode{name: "hang", slow: true}, 1, 1),
		ran(failureMode{name: "retried"}, 3, 0.1),
		ran(failureMode{name: "told to wait"}, 1, 0.1, journal.Entry{RetryAfter: 1}),
		ran(failureMode{name: "stalled by chance"}, 1, 9),
		ran(failureMode{name: "later in the list"}, 1, 0.1),
	}).mode.name)
}
