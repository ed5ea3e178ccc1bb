package hub

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func (r *rig) events() (told []string) {
	events, _ := r.hub.Journal().Events(0, "api", 0)
	for _, e := range events {
		told = append(told, strings.TrimSpace(string(e.What)+" "+e.Detail))
	}
	return told
}

func TestAFlappingFaultReleasesWhatItHoldsAndKeepsItsCount(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http")
	client, server := r.connect()
	id := r.inject("delay: 1h, flap: 400ms")
	roundTrip(client, server)
	eventually(t, "it is on again", func() bool { return len(r.events()) == 3 })
	roundTrip(client, server)
	assert.Equal(t, 2, r.hits(id))
	eventually(t, "it is off again", func() bool { return len(r.events()) == 4 })
	require.NoError(t, r.hub.Remove("api"))
	assert.Empty(t, r.hub.Faults(), "one that is off goes with its link")
	assert.Equal(t, []string{"started", "changed off", "changed on", "changed off", "ended cleared"}, r.events())
}

func TestARampReachesFullStrength(t *testing.T) {
	t.Parallel()
	r, client := h2Way{}.open(t, serveWeb(t, nil, mirror)), webClient(t, 1)
	failures := func() (count int) {
		for range 50 {
			count += strings.Count(fetchText(client, "http://"+r.addr), "503")
		}
		return count
	}
	slow := r.inject("status: 503, ramp: 1h")
	assert.Less(t, failures(), 5)
	r.clear(slow)
	r.inject("status: 503, ramp: 100ms")
	eventually(t, "it is at full strength", func() bool { return slices.Contains(r.events(), string(journal.Changed)+" at full strength") })
	assert.Equal(t, 50, failures())
	assert.Equal(t, "{link: api, latency: 500ms}", decode[toxics.Fault](t, "{link: api, latency: 2s}").AtStrength(.25).String())
}
