package toxics

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/conf"
)

func TestQuotaWindowStartsWithItsFirstRequest(t *testing.T) {
	var q quota
	var waits []int
	for _, second := range []int64{3, 4, 5, 12, 13, 14, 15} {
		waits = append(waits, int(q.take(conf.Frequency{Count: 2, Per: 10 * time.Second}, time.Unix(second, 0)).Seconds()))
	}
	assert.Equal(t, []int{0, 0, 8, 1, 0, 0, 8}, waits)
}
