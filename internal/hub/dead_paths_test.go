package hub

import (
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
	"github.com/jackc/pgx/v5"
)

func TestIdleDropFailsOnlyAnIdleConnectionAndOnlyWhenItIsUsed(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		id := r.inject("idle_drop: 1s")
		busy, busyServer := r.connect()
		idle, idleServer := r.connect()
		roundTrip(idle, idleServer)
		for range 5 {
			roundTrip(busy, busyServer)
			time.Sleep(300 * time.Millisecond)
		}
		roundTrip(busy, busyServer)
		roundTrip(r.connect())
		idleServer.halfClose() // which the client of a NAT does not hear of
		idle.expectSilence()
		assert.Zero(t, r.hits(id))
		idle.send(getRoot)
		idle.expectRST()
		assert.Equal(t, 1, r.hits(id))
	})
}

func TestASilentIdleDropAnswersNothingUntilItIsCleared(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		id := r.inject("idle_drop: {idle: 20ms, silent: true}")
		time.Sleep(500 * time.Millisecond)
		client.send(getRoot)
		r.awaitHit(id)
		client.expectSilence()
		server.expectSilence()
		r.clear(id)
		server.expect(getRoot)
	})
}

func TestPacketLossDropsWholeChunks(t *testing.T) {
	t.Parallel()
	// Each connection carries one chunk, so the losses of connections must not be alike.
	survivors := func(fault string) string {
		r := newRig(t, "tcp")
		id, got := r.inject(fault), ""
		for range 200 {
			client, server := r.connect()
			server.send("x")
			server.halfClose()
			data, err := io.ReadAll(client)
			require.NoError(t, err)
			got += string(data) + "|"
			client.abort()
		}
		assert.Equal(t, 200-strings.Count(got, "x"), r.hits(id))
		return got
	}
	some := survivors("packet_loss: 25%")
	assert.InDelta(t, 150, strings.Count(some, "x"), 25)
	assert.Equal(t, some, survivors("packet_loss: {loss_rate: 0.25}"), "the seed decides")
	assert.Equal(t, 200, strings.Count(survivors("packet_loss: {loss_rate: 1, stream: upstream}"), "x"))
	assert.Equal(t, 0, strings.Count(survivors("packet_loss: 100%"), "x"))

	r := newRig(t, "tcp")
	id := r.inject("packet_loss: {loss_rate: 20%, correlation: 1}")
	client, server := r.connect()
	eventually(t, "a chunk is lost", func() bool { server.send("x"); return r.hits(id) > 0 })
	for range 50 {
		server.send("y")
		time.Sleep(time.Millisecond)
	}
	server.halfClose()
	data, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.NotContains(t, string(data), "y", "with that correlation a burst never ends")
}

func TestAfterAFailoverOnlyOpenConnectionsAreReadOnly(t *testing.T) {
	t.Parallel()
	t.Run("Redis", func(t *testing.T) {
		r := newDBRig(t, testservers.Redis(t))
		pooled := r.redis(r.linked, 3)
		require.NoError(t, pooled.Set(r.ctx, "k", 1, 0).Err())
		r.inject("redis_error: READONLY, connections: open, match: {command: SET}")
		assert.ErrorContains(t, pooled.Set(r.ctx, "k", 2, 0).Err(), "READONLY")
		assert.NoError(t, r.redis(r.linked, 3).Set(r.ctx, "k", 3, 0).Err())
	})
	t.Run("Postgres", func(t *testing.T) {
		r := newDBRig(t, testservers.Postgres(t))
		pooled := r.pgx(r.linked, pgx.QueryExecModeExec)
		r.inject("pg_error: 25006, connections: open")
		requireSQLState(t, "25006", r.simple(pooled, "CREATE TABLE t ()"))
		r.exec(r.pgx(r.linked, pgx.QueryExecModeExec), "CREATE TABLE t ()")
	})
}

func TestConnectionsNarrowsAnOutage(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, r *rig) {
		client, server := r.connect()
		roundTrip(client, server)
		id := r.inject("down: true, connections: new")
		_, err := net.Dial("tcp", r.addr)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		roundTrip(client, server)
		r.clear(id)

		r.inject("blackhole: true, connections: new, first: 1")
		roundTrip(client, server)
		held, heldServer := r.connect()
		held.send(getRoot)
		heldServer.expectSilence()

		r.inject("down: true, connections: open")
		client.expectFIN()
		roundTrip(r.connect())
	})
}
