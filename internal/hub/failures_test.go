//go:build linux

package hub

import (
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Each test here rules out one way in which a relay of toxics can hang, crash or lose data.

func TestTheHubNeverWaitsForAStalledOrAbortedClient(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("latency: 1ms")
		stalled, server := r.connect()
		stalled.tell(server, getRoot)
		server.flood()
		aborted, server := r.connect()
		aborted.tell(server, getRoot)
		server.flood()
		aborted.abort()

		r.clear(r.inject("slicer: 1KB"), id)
		roundTrip(r.connect())
		r.clear(r.inject("down: true"))
		r.awaitIdle()
	})
}

func TestRateZeroBothWaysClearsAfterTheClientLeft(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		up, down := r.inject("bandwidth: {rate: 0, stream: upstream}"), r.inject("bandwidth: 0")
		client, server := r.connect()
		client.send(getRoot)
		server.send(okReply)
		r.awaitHit(up)
		r.awaitHit(down)
		require.NoError(t, client.Close())
		r.clear(up)
		server.expect(getRoot)
		r.clear(down)
		require.NoError(t, server.Close())
		r.awaitIdle()
	})
}

func TestAFullBacklogBlocksNeitherAcceptNorClose(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		raw, err := r.upstream.SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) { require.NoError(t, syscall.Listen(int(fd), 0)) }))
		dialPeer(t, r.upstream.Addr().String()) // takes the only place
		var clients []*peer
		for range 5 {
			clients = append(clients, dialPeer(t, r.addr))
		}
		eventually(t, "all five are accepted", func() bool { return r.status().Open == 5 })
		start := time.Now()
		r.promptly(r.hub.Close)
		assert.Less(t, time.Since(start), relay.DialTimeout/2, "the dials were waited for")
		for _, client := range clients {
			client.expectFIN()
		}
	})
}

// Not parallel, since the limit holds for the whole process.
func TestAcceptGoesOnAfterDescriptorsRanOut(t *testing.T) {
	r := newRig(t, "tcp")
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	file := os.NewFile(uintptr(fd), "client")
	defer file.Close()
	port, err := relay.PortOf(r.addr)
	require.NoError(t, err)

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err = syscall.Connect(fd, &syscall.SockaddrInet4{Port: int(port), Addr: [4]byte{127, 0, 0, 1}})
	time.Sleep(60 * time.Millisecond) // a failed accept gives no event to wait for
	accepted := r.status().Connections
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, err)
	require.Zero(t, accepted)

	client, err := net.FileConn(file)
	roundTrip(newPeer(t, client, err), acceptPeer(t, r.upstream))
}

func TestSettingsThatWouldCrashAToxicAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	for name, effect := range map[string]toxics.Effect{
		"average_size":   &toxics.Slicer{},
		"size_variation": &toxics.Slicer{AverageSize: 1, SizeVariation: 2},
		"rate":           &toxics.Bandwidth{Rate: -1},
		"jitter":         &toxics.Latency{Jitter: 1 << 42 * time.Millisecond},
	} {
		_, err := r.hub.Inject("", []toxics.Fault{toxics.New("api", effect)})
		require.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, name)
	}
}

func TestChangingFaultsAfterTheUpstreamClosed(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		first, second := r.inject("latency: 1h"), r.inject("latency: 1h")
		client, server := r.connect()
		client.tell(server, getRoot)
		server.send(okReply)
		server.halfClose()
		r.awaitHit(first)
		r.clear(first, second)
		r.inject("latency: 1ms")
		client.expect(okReply)
		client.expectFIN()
		roundTrip(r.connect())
	})
}

type panickingStream struct{ toxics.Latency }

func (*panickingStream) Stage() toxics.Stage { return toxics.Stage{} } // its nil toxic panics when run

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		fault := decode[toxics.Fault](t, "{link: api, latency: 1ms, first: 1}")
		fault.Effect = new(panickingStream)
		_, err := r.hub.Inject("", []toxics.Fault{fault})
		require.NoError(t, err)
		client, server := r.connect()
		server.send(okReply)
		client.expectRST()
		assert.Contains(t, r.ended(0).Note, "internal error")
		roundTrip(r.connect())
	})
}

func TestClearingAFaultBeforeASlowOneLeavesNoHole(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		latency, bandwidth := r.inject("latency: 1h"), r.inject("bandwidth: 1KB/s")
		client, server := r.connect()
		client.tell(server, getRoot)
		data := noise(1, 21_000)
		for sent := 7000; sent <= len(data); sent += 7000 {
			server.send(data[sent-7000 : sent])
			eventually(t, "the block is read", func() bool { return r.status().FromUpstream == int64(sent) })
		}
		r.clear(latency)
		client.expect(data[:100])
		r.clear(bandwidth)
		client.expect(data[100:])
	})
}

func TestAHalfCloseIsForwarded(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		client.send(getRoot)
		client.halfClose()
		server.expect(getRoot)
		server.expectFIN()
		server.tell(client, okReply)
	})
}

func TestResetPeerResetsAnOpenConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		id := r.inject("reset_peer: 40ms")
		client.tell(server, getRoot)
		start := time.Now()
		server.send(okReply)
		client.expectRST()
		assert.GreaterOrEqual(t, time.Since(start), 40*time.Millisecond)
		assert.Equal(t, 1, r.hits(id))
	})
}

func TestResetPeerAtProbabilityZeroHasNoEffect(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("reset_peer: true, probability: 0")
		client, server := r.connect()
		play(client, server, []string{">" + getRoot, "<HTTP/1.0 200 OK\r\n\r\n" + noise(1, 1<<20)})
		assert.Zero(t, r.hits(id))
	})
}

func TestTimeoutClosesDespiteATrickle(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		start := time.Now()
		r.inject("timeout: 200ms")
		go func() {
			for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
				_, err = io.WriteString(server, "x")
			}
		}()
		client.expectFIN()
		assert.GreaterOrEqual(t, time.Since(start), 200*time.Millisecond)
	})
}

func TestDelaysAdd(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		for _, first := range []string{"latency: 100ms", "bandwidth: 490B/s"} {
			a, b := r.inject(first), r.inject("latency: 100ms")
			assert.GreaterOrEqual(t, roundTrip(r.connect()), 200*time.Millisecond, first)
			r.clear(a, b)
		}
	})
}

// picks opens connections under a latency of probability 0.5, and returns a
// function that tells which of them it applies to.
func picks(t *testing.T, seed uint64) (*rig, func() []bool) {
	upstream := listen(t)
	r := openRig(t, seed, fmt.Sprintf("upstream: http://%s", upstream.Addr()))
	r.upstream = upstream
	r.inject("latency: 1ms, probability: 0.5")
	var pairs [24][2]*peer
	for i := range pairs {
		pairs[i][0], pairs[i][1] = r.connect()
	}
	return r, func() (picked []bool) {
		mark := r.hub.Journal().Mark()
		for _, pair := range pairs {
			roundTrip(pair[0], pair[1])
		}
		for _, e := range r.hub.Journal().Read(journal.Query{After: mark}).Entries {
			if e.IsRequest() {
				picked = append(picked, len(e.Faults) > 0)
			}
		}
		return picked
	}
}

func TestAConnectionIsRolledOnceForEachFault(t *testing.T) {
	t.Parallel()
	r, picked := picks(t, 1)
	before := picked()
	require.Subset(t, before, []bool{true, false})
	r.clear(r.inject("slicer: 1KB"))
	assert.Equal(t, before, picked())
}

func TestASeedRepeatsItsChoices(t *testing.T) {
	t.Parallel()
	_, first := picks(t, 42)
	_, again := picks(t, 42)
	_, other := picks(t, 43)
	assert.Equal(t, first(), again())
	assert.NotEqual(t, first(), other())
}

func TestQueuesAreBoundedAndFreedAfterAnAbortedDownload(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		for fault, bound := range map[string]int64{"latency: 1h": relay.DeepQueue, "bandwidth: 0": relay.ShallowQueue} {
			id := r.inject(fault)
			client, server := r.connect()
			client.tell(server, getRoot)
			server.flood()
			assert.Positive(t, r.hub.shared.Queued.Load(), fault)
			assert.LessOrEqual(t, r.hub.shared.Queued.Load(), bound+relay.BufferSize+relay.ChunkOverhead, fault)
			client.abort()
			r.awaitIdle()
			r.clear(id)
		}
	})
}

func TestARefusedCallChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	_, err := r.hub.Inject("", decode[[]toxics.Fault](t, "[{link: api, down: true}, {link: api, status: 503}]"))
	require.ErrorIs(t, err, ErrInvalid)
	_, err = r.hub.Open("other", decode[Config](t, "{stub: {GET /: ok}, listen: '"+r.addr+"'}"))
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	_, err = r.hub.Link("other")
	require.ErrorIs(t, err, ErrNotFound)
	assert.Empty(t, r.hub.Faults())
	roundTrip(r.connect())
}

// Not parallel, so that no other test takes the port that it frees.
func TestALinkThatCannotWorkIsRefused(t *testing.T) {
	assert.ErrorContains(t, conf.Decoder{}.Decode(conf.String("localhost:99999"), new(Config)), "port from 1 to 65535")

	r := newRig(t, "tcp")
	r.hub.Close() // frees a port
	_, err := r.hub.Open("loop", decode[Config](t, fmt.Sprintf("{upstream: '%s', listen: '%[1]s'}", r.addr)))
	assert.ErrorContains(t, err, "the link's own address")
}

func TestBytesAreCountedAsTheyMove(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		roundTrip(r.connect())
		up, down := int64(len(getRoot)), int64(len(okReply))
		eventually(t, "the open connection's bytes are counted", func() bool {
			s := r.status()
			return [...]int64{int64(s.Open), s.FromClient, s.ToUpstream, s.FromUpstream, s.ToClient} == [...]int64{1, up, up, down, down}
		})
	})
}

func TestALinkListensOnLoopbackByDefault(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^127\.0\.0\.1:[1-9]\d*$`, newRig(t, "tcp").addr)
}
