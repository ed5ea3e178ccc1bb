package toxics

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWaitIsNeverEarly(t *testing.T) {
	for d := time.Duration(0); d < 5*time.Millisecond; d += 125 * time.Microsecond {
		start := time.Now()
		require.NoError(t, new(FaultState).Wait(t.Context(), d))
		require.GreaterOrEqual(t, time.Since(start), d)
	}
}
