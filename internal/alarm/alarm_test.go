package alarm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/alarm"
)

func TestWordsThatAreFoundCanBeLeftOut(t *testing.T) {
	const usual = "read from Cache\nW0108 10:00:00 slow\nHTTP 404 for /icon\n0 errors at http://stale.example/\n"
	words := alarm.In(usual)
	assert.Equal(t, []string{"Cache", "W0108 ", "HTTP 404"}, words)
	assert.Empty(t, alarm.In(usual, words...))
	assert.Empty(t, alarm.In("cached\nE0109 10:00:00\nstatus: 410", words...), "they are left out in all their forms")
	assert.Equal(t, []string{"errors"}, alarm.In(usual+"2 errors", words...))
}
