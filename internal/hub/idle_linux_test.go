//go:build !portable

package hub

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPlainConnectionNeedsNoGoroutineEvenUnderLatency(t *testing.T) {
	const connections = 200
	r := newRig(t, "tcp")
	r.inject("latency: 1ms")
	before := runtime.NumGoroutine()
	for range connections {
		roundTrip(r.connect())
	}
	assert.Less(t, runtime.NumGoroutine()-before, connections/2)
}
