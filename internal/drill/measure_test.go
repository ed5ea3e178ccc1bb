package drill

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// probed makes a probe each second from 0s: + is healthy, - is not, and H fails after five seconds.
func probed(outcomes string) (samples []sample) {
	for i, outcome := range outcomes {
		s := sample{start: time.Duration(i) * time.Second, healthy: outcome == '+'}
		s.end = s.start + 100*time.Millisecond
		if outcome == 'H' {
			s.end = s.start + 5*time.Second
		}
		samples = append(samples, s)
	}
	return samples
}

func TestTimeToClear(t *testing.T) {
	const cleared = 1500 * time.Millisecond
	for outcomes, want := range map[string]time.Duration{
		"++++":    0,
		"-+++":    0,
		"--++":    600 * time.Millisecond,
		"--+-++":  2600 * time.Millisecond, // a relapse counts
		"+H+++++": 4500 * time.Millisecond, // as does a user who is still waiting
	} {
		assert.Equal(t, want, timeToClear(probed(outcomes), cleared), outcomes)
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var samples []sample
	for i := range 200 {
		samples = append(samples, sample{end: time.Duration(200-i) * time.Second})
	}
	got := summarize(samples)
	assert.Equal(t, []float64{100, 180, 198, 200}, []float64{got.P50, got.P90, got.P99, got.Max})
}

func TestAConnectionIsACallOnlyInPlaceOfARequest(t *testing.T) {
	// The entries of one connection: c is its own, and r a request's.
	for entries, want := range map[string]int{"c": 1, "r": 1, "rr": 2, "cr": 1, "crr": 2, "rc": 1, "rcr": 2} {
		counter, calls := callCounter{carried: map[connection]bool{}}, 0
		for _, entry := range entries {
			if counter.isCall(&journal.Entry{Method: map[rune]string{'r': "GET"}[entry]}) {
				calls++
			}
		}
		assert.Equal(t, want, calls, entries)
	}
}
