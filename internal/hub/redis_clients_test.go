package hub

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

// redis gives a client that retries nothing, on an empty database.
func (r *dbRig) redis(url string, protocol int) *redis.Client {
	r.t.Helper()
	options, err := redis.ParseURL(url)
	require.NoError(r.t, err)
	options.Protocol, options.MaxRetries, options.ReadTimeout, options.WriteTimeout = protocol, -1, testTimeout, testTimeout
	client := redis.NewClient(options)
	r.t.Cleanup(func() { _ = client.Close() })
	require.NoError(r.t, client.FlushAll(r.ctx).Err())
	return client
}

func onBothRESPs(t *testing.T, name, server string, test func(t *testing.T, r *dbRig, protocol int)) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint(name, ", RESP", protocol), func(t *testing.T) { test(t, newDBRig(t, server), protocol) })
	}
}

const redisScript = `FLUSHALL
SET k "a\r\nb"
INCR k
GET k
GET none
HSET h a 1
HGETALL h
SADD s x
SMEMBERS s
ZADD z 1.5 m
ZRANGE z 0 -1 WITHSCORES
RPUSH l message c hello
LRANGE l 0 -1
BLPOP none 0.01
MULTI
INCR n
INCR k
EXEC
EVAL "return {1, {2, KEYS[1]}}" 1 k
DEBUG PROTOCOL verbatim
DEBUG PROTOCOL true
NOSUCH
`

func TestRedisClients(t *testing.T) {
	t.Parallel()
	server := testservers.Redis(t, "--enable-debug-command", "local")

	onBothRESPs(t, "redis-cli prints the same, however the bytes are cut", server, func(t *testing.T, r *dbRig, protocol int) {
		cli := func(url string) string {
			return r.run(redisScript, "redis-cli", "--no-raw", fmt.Sprint("-", protocol), "-u", url)
		}
		want := cli(r.direct)
		require.Contains(t, want, `"a\r\nb"`)
		require.Equal(t, want, cli(r.linked))
		require.Subset(t, r.calls(), []string{"SET k -> OK", "INCR k -> ERR", "EVAL k -> OK", "NOSUCH -> ERR"})
		r.inject("slicer: {average_size: 3B, size_variation: 1B, stream: upstream}")
		r.inject("slicer: 23B")
		require.Equal(t, want, cli(r.linked))
	})

	t.Run("redis-benchmark's pipelines arrive once, or twice if duplicated", func(t *testing.T) {
		r := newDBRig(t, server)
		direct := r.redis(r.direct, 3)
		id := r.inject("match: {command: lpush}, duplicate: true, every: 4")
		r.run("", "redis-benchmark", "-u", r.linked, "-q", "-c", "4", "-n", "400", "-P", "10", "-t", "ping,incr,lpush,mset,lrange_100")
		counts := map[string]int{}
		for _, call := range r.calls() {
			counts[call]++
		}
		require.GreaterOrEqual(t, counts["INCR counter:__rand_int__ -> OK"], 400)
		require.Equal(t, fmt.Sprint(counts["INCR counter:__rand_int__ -> OK"]), direct.Get(r.ctx, "counter:__rand_int__").Val())
		require.GreaterOrEqual(t, r.hits(id), 200)
		require.EqualValues(t, counts["LPUSH mylist -> OK"]+r.hits(id), direct.LLen(r.ctx, "mylist").Val())
	})

	onBothRESPs(t, "go-redis gets the same", server, func(t *testing.T, r *dbRig, protocol int) {
		want := redisWork(r, r.redis(r.direct, protocol))
		require.Contains(t, want, "get n: 101")
		require.Equal(t, want, redisWork(r, r.redis(r.linked, protocol)))
	})

	t.Run("MONITOR passes unparsed", func(t *testing.T) {
		r := openRig(t, 1, "{upstream: '"+server+"'}")
		client := dialPeer(t, r.addr)
		client.send("PING\r\nMONITOR\r\n")
		client.expect("+PONG\r\n+OK\r\n")
		require.Contains(t, r.entries()[1].Note, "after MONITOR")
	})
}

func redisWork(r *dbRig, client *redis.Client) (seen []string) {
	subscription := client.Subscribe(r.ctx, "a", "b")
	defer func() { _ = subscription.Close() }()
	receive := func(count int) {
		for range count {
			event, err := subscription.Receive(r.ctx)
			require.NoError(r.t, err)
			seen = append(seen, fmt.Sprint(event))
		}
	}
	require.NoError(r.t, subscription.PSubscribe(r.ctx, "b*"))
	receive(3)
	pipeline, transaction := client.Pipeline(), client.TxPipeline()
	pipeline.Set(r.ctx, "large", noise(1, 3<<20), 0)
	for range 100 {
		pipeline.Incr(r.ctx, "n")
	}
	transaction.Incr(r.ctx, "n")
	transaction.Get(r.ctx, "n")
	transaction.Publish(r.ctx, "b", "hello")
	for _, batch := range []redis.Pipeliner{pipeline, transaction} {
		commands, err := batch.Exec(r.ctx)
		require.NoError(r.t, err)
		for _, command := range commands[1:] {
			seen = append(seen, command.String())
		}
	}
	require.True(r.t, client.Get(r.ctx, "large").Val() == noise(1, 3<<20))
	require.NoError(r.t, subscription.Unsubscribe(r.ctx, "a"))
	require.NoError(r.t, subscription.Ping(r.ctx))
	receive(4)
	return seen
}

func TestRedisShowsNoValueOrPassword(t *testing.T) {
	t.Parallel()
	server := strings.Replace(testservers.Redis(t, "--requirepass", "hunter2"), "//", "//default:hunter2@", 1)
	onBothRESPs(t, "go-redis and inline", server, func(t *testing.T, r *dbRig, protocol int) {
		require.NoError(t, r.redis(r.linked, protocol).Set(r.ctx, "a\x1b[2J\n\xff", "hunter2", 0).Err())
		client := dialPeer(t, r.addr)
		client.send(`AUTH hunter2
auth default "hunter2"
HELLO 2 AUTH default hunter2
hunter2
CONFIG SET requirepass hunter2
ACL SETUSER ann >hunter2
ECHO hunter2
EVAL "return 1 hunter2" 0
PUBLISH news hunter2
QUIT
`)
		_, err := io.ReadAll(client)
		require.NoError(t, err)
		require.Subset(t, r.calls(), []string{"AUTH -> OK", "HELLO -> OK", `SET a\x1b[2J\n\xff -> OK`, "PUBLISH news -> OK"})
		require.NotContains(t, strings.ToLower(r.shown()), "hunter2")
	})
}
