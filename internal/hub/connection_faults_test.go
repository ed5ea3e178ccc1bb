package hub

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
)

func TestSlowingFaultsReachAnOpenConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		for fault, least := range map[string]time.Duration{
			"latency: 60ms": 60 * time.Millisecond,
			"latency: {latency: 80ms, jitter: 20ms, stream: upstream}": 60 * time.Millisecond,
			"bandwidth: 500B/s":                        time.Duration(len(okReply)) * time.Second / 500,
			"slicer: {average_size: 10B, delay: 20ms}": 80 * time.Millisecond,
		} {
			id := r.inject(fault)
			assert.Zero(t, r.hits(id), "%s, before any data", fault)
			assert.GreaterOrEqual(t, roundTrip(client, server), least, fault)
			assert.Equal(t, 1, r.hits(id), fault)
			r.clear(id)
		}
	})
}

func TestClearingReleasesHeldData(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		for _, hold := range []string{"latency: {latency: 1h", "bandwidth: {rate: 0", "reset_peer: {timeout: 1h"} {
			up, down := r.inject(hold+", stream: upstream}"), r.inject(hold+"}")
			client.send(getRoot)
			r.awaitHit(up)
			server.expectSilence()
			r.clear(up)
			server.expect(getRoot)

			server.send(okReply)
			r.awaitHit(down)
			client.expectSilence()
			r.clear(down)
			client.expect(okReply)
		}
	})
}

func TestAFaultEndsWhenItsTimeIsUp(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		start := time.Now()
		r.inject("bandwidth: 0, for: 80ms")
		roundTrip(client, server)
		assert.GreaterOrEqual(t, time.Since(start), 80*time.Millisecond)
		assert.Empty(t, r.hub.Faults())
	})
}

func TestLimitDataFiresOnlyWhenItCuts(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("limit_data: 60B")
		client, server := r.connect()
		roundTrip(client, server)
		assert.Zero(t, r.hits(id))
		client.tell(server, getRoot)
		server.send(okReply)
		client.expect(okReply[:60-len(okReply)])
		client.expectFIN()
		server.expectFIN()
		assert.Equal(t, 1, r.hits(id))
	})
}

func TestLimitDataUpstream(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		r.inject("limit_data: {bytes: 53B, stream: upstream}")
		client, server := r.connect()
		const upload = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n0123456789"
		client.send(upload)
		server.expect(upload[:53])
		server.expectFIN()
		client.expectFIN()
	})
}

func TestSlowCloseHoldsOnlyTheClose(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("slow_close: 1h")
		client, server := r.connect()
		roundTrip(client, server)
		assert.Zero(t, r.hits(id))
		server.halfClose()
		r.awaitHit(id)
		client.expectSilence()
		r.clear(id)
		client.expectFIN()

		r.inject("slow_close: 60ms")
		client, server = r.connect()
		start := time.Now()
		server.halfClose()
		client.expectFIN()
		assert.GreaterOrEqual(t, time.Since(start), 60*time.Millisecond)
	})
}

func TestTimeoutDropsDataAndClosesWhenCleared(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("timeout: true")
		client, server := r.connect()
		client.tell(server, getRoot)
		server.send(okReply)
		r.awaitHit(id)
		client.expectSilence()
		r.clear(id)
		client.expectFIN()
	})
}

func TestFaultsThatChangeNothingDoNotFire(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		for _, fault := range []string{"latency: 0ms", "slicer: 1KB", "slow_close: 0s", "limit_data: 1KB"} {
			id := r.inject(fault)
			client, server := r.connect()
			play(client, server, []string{">" + getRoot, "<" + okReply})
			r.awaitIdle()
			assert.Zero(t, r.hits(id), fault)
			r.clear(id)
		}
	})
}

func TestTriggersCountOpenConnectionsFirst(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		oldClient, oldServer := r.connect()
		r.inject("reset_peer: true, first: 1")
		roundTrip(r.connect())
		oldServer.send(okReply)
		oldClient.expectRST()
	})
}

func TestDownRefusesUntilCleared(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		for range 2 {
			client, server := r.connect()
			roundTrip(client, server)
			id := r.inject("down: true")
			client.expectFIN()
			server.expectFIN()
			_, err := net.Dial("tcp", r.addr)
			require.ErrorIs(t, err, syscall.ECONNREFUSED)
			r.clear(id)
		}
		roundTrip(r.connect())
	})
}

func TestAnUnreachableUpstreamResetsTheClient(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		// A link that is down is an upstream that refuses, on a port that stays ours.
		r.inject("down: true")
		front := openRig(t, 1, "upstream: "+r.status().URL)
		client, err := net.Dial("tcp", front.addr)
		if err == nil { // the reset may overtake the end of the dial
			newPeer(t, client, nil).expectRST()
		} else {
			require.ErrorIs(t, err, syscall.ECONNRESET)
		}
		assert.Equal(t, journal.Unreachable, front.ended(0).End)
		assert.Contains(t, front.ended(0).Note, r.addr+": connect: connection refused")
	})
}

func TestTheJournalOfATCPConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	r.inject("latency: 1ms")
	client, server := r.connect()
	play(client, server, []string{">ping", "<pong!"})
	e := r.ended(0)
	assert.Equal(t, journal.Entry{
		Seq: 1, Link: "api", Conn: 1, Start: e.Start, Seconds: e.Seconds, End: journal.Done,
		Forwarded: 1, BytesUp: 4, BytesDown: 5, Faults: []string{"latency"},
	}, e)
}
