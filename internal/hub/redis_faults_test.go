package hub

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/testservers"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestRedisFaults(t *testing.T) {
	t.Parallel()
	server := testservers.Redis(t)

	for _, c := range []struct {
		fault, before, after string // what the client reads before the fault is cleared, and after
		end                  func(*peer)
		outcome, counted     string
	}{
		{"delay: 1h", ":1\r\n", ":1\r\n:11\r\n", nil, "OK", "1"},
		{"duplicate: true", ":1\r\n:1\r\n:11\r\n", "", nil, "OK", "2"},
		{"redis_error: ERR no", ":1\r\n-ERR no\r\n:11\r\n", "", nil, "ERR", ""},
		{"hang: 1h", ":1\r\n", "", (*peer).expectFIN, "closed by the link", ""},
		{"reset: true", ":1\r\n", "", (*peer).expectRST, "reset by the link", ""},
		{"drop_reply: true", ":1\r\n", "", (*peer).expectFIN, "closed by the link", "1"},
	} {
		t.Run(c.fault+" keeps a pipeline in order", func(t *testing.T) {
			r := newDBRig(t, server)
			direct, client := r.redis(r.direct, 3), dialPeer(t, r.addr)
			id := r.inject("match: {command: incr, key: 'b*'}, " + c.fault)
			client.send("INCR a\r\n*2\r\n$4\r\nincr\r\n$2\r\nb1\r\nINCRBY a 10\r\n")
			client.expect(c.before)
			r.awaitHit(id)
			r.clear(id)
			client.expect(c.after)
			if c.end != nil {
				c.end(client)
			}
			require.Equal(t, []string{"INCR a -> OK", "INCR b1 -> " + c.outcome}, r.calls()[:2])
			require.Equal(t, c.counted, direct.Get(r.ctx, "b1").Val())
		})
	}

	onBothRESPs(t, "go-redis knows each error", server, func(t *testing.T, r *dbRig, protocol int) {
		client := r.redis(r.linked, protocol)
		for code, is := range map[string]func(error) bool{"READONLY": redis.IsReadOnlyError, "LOADING": redis.IsLoadingError, "OOM": redis.IsOOMError} {
			id := r.inject("match: 'key: user:*', redis_error: " + code)
			require.True(t, is(client.MSet(r.ctx, "a", 1, "user:1", noise(1, 2<<20)).Err()), code)
			require.NoError(t, client.MSet(r.ctx, "b", "user:1").Err())
			r.clear(id)
		}
		require.Equal(t, []string{"b"}, client.Keys(r.ctx, "*").Val())
	})

	for _, command := range []string{"INCR", "EXEC"} {
		onBothRESPs(t, "an error on "+command+" discards the transaction", server, func(t *testing.T, r *dbRig, protocol int) {
			client := r.redis(r.linked, protocol)
			r.inject("match: {command: " + command + "}, redis_error: OOM")
			transaction := client.TxPipeline()
			transaction.Set(r.ctx, "a", 1, 0)
			transaction.Incr(r.ctx, "b")
			_, err := transaction.Exec(r.ctx)
			require.ErrorContains(t, err, "EXECABORT")
			require.Contains(t, r.calls(), "EXEC -> EXECABORT")
			size, err := client.DBSize(r.ctx).Result()
			require.NoError(t, err)
			require.Zero(t, size)
		})
	}

	t.Run("duplicate skips transactions and subscriptions", func(t *testing.T) {
		r := newDBRig(t, server)
		r.redis(r.direct, 3)
		id, client := r.inject("duplicate: true"), dialPeer(t, r.addr)
		client.send("MULTI\r\nINCR n\r\nEXEC\r\nINCR n\r\nGET n\r\nSUBSCRIBE c\r\n")
		client.expect("+OK\r\n+QUEUED\r\n*1\r\n:1\r\n:2\r\n$1\r\n3\r\n*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n")
		r.calls()
		require.Equal(t, 2, r.hits(id))
	})

	t.Run("a command too large to duplicate goes once", func(t *testing.T) {
		r := newDBRig(t, server)
		client, size := r.redis(r.linked, 3), toxics.MaxHeldBody+proto.MaxHead
		id := r.inject("match: {command: APPEND}, duplicate: true")
		require.EqualValues(t, size, client.Append(r.ctx, "k", strings.Repeat("x", size)).Val())
		require.EqualValues(t, size+1, client.Append(r.ctx, "k", "x").Val())
		require.EqualValues(t, size+2, client.StrLen(r.ctx, "k").Val())
		require.Equal(t, 1, r.hits(id))
	})

	onBothRESPs(t, "in any pipeline, redis_error is as a real error", server, func(t *testing.T, r *dbRig, protocol int) {
		admin := r.redis(r.direct, 3)
		require.NoError(t, admin.Do(r.ctx, "ACL", "SETUSER", "limited", "on", "nopass", "~*", "&*", "+@all", "-set").Err())
		play := func(addr, user string, commands ...string) string {
			client := dialPeer(t, addr)
			defer func() { _ = client.Close() }()
			client.send(fmt.Sprintf("HELLO %d AUTH %s x\nFLUSHALL\nRPUSH l message a b\n%s\nQUIT\n", protocol, user, strings.Join(commands, "\n")))
			replies, err := io.ReadAll(client)
			require.NoError(t, err)
			_, said, _ := strings.Cut(string(replies), "+OK\r\n:3\r\n")
			return said
		}
		direct := strings.TrimPrefix(r.direct, "redis://")
		refusal, _, _ := strings.Cut(play(direct, "limited", "SET k v"), "\r\n")
		id := r.inject(fmt.Sprintf("match: {command: SET}, redis_error: %q", refusal[1:]))
		// The server leaves several channels in no fixed order, so those that it may are named alike.
		alike := strings.NewReplacer("\nc1\r", "\nc\r", "\nc2\r", "\nc\r")
		commands := []string{
			"SET k v", "SET k v", "GET k", "INCR n", "LRANGE l 0 -1", "PING", "", "MULTI\nINCR n\nEXEC", "MULTI\nSET k v\nINCR n\nEXEC", "MULTI\nDISCARD",
			"SUBSCRIBE c1 c2", "SUBSCRIBE", "PSUBSCRIBE c*", "SSUBSCRIBE c1", "UNSUBSCRIBE", "UNSUBSCRIBE c1", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "PUBLISH c1 hello",
			"RESET\nAUTH USER x", "UNSUBSCRIBE c1 c2\nSET k v", "SUBSCRIBE c1 c2\nUNSUBSCRIBE\nUNSUBSCRIBE c1\nSET k v",
		}
		for seed := range uint64(200) {
			random, script := rand.New(rand.NewPCG(seed, 0)), ""
			for range 12 {
				script += commands[random.IntN(len(commands))] + "\n"
			}
			as := func(addr, user string) string {
				return alike.Replace(play(addr, user, strings.ReplaceAll(script, "USER", user)))
			}
			require.Equal(t, as(direct, "limited"), as(r.addr, "default"), script)
		}
		require.Greater(t, r.hits(id), 100)
		for _, call := range r.calls() {
			require.Regexp(t, `-> [A-Z]+$`, call)
		}
	})
}

func TestDatabasesRefuseWhatMakesNoSense(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		protocol    string
		fault, want string
	}{
		{"postgres", "duplicate: true", "makes no sense on Postgres"},
		{"postgres", "status: 503", "needs an HTTP link"},
		{"postgres", "status: 503", "For this link's own errors, use pg_error"},
		{"postgres", "redis_error: OOM", "needs a Redis link"},
		{"postgres", "tls: expired", "needs a link that ends TLS"},
		{"postgres", "reset: true, match: {key: a}", "its match is {sql: PATTERN}"},
		{"redis", "pg_error: 40001", "needs a Postgres link"},
		{"redis", "truncate: 50%", "needs an HTTP link"},
		{"redis", "grpc_status: INTERNAL", "needs an HTTP/2 link"},
		{"redis", "reset: true, match: GET", "its match is {command: NAME"},
		{"tcp", "pg_error: 40001", "needs a Postgres link"},
		{"http", "reset: true, match: {sql: a}", "needs a Postgres link"},
	} {
		fault := decode[toxics.Fault](t, "{link: api, "+c.fault+"}")
		require.ErrorContains(t, fault.Fits(protocols.Named(c.protocol).Protocol), c.want)
	}
}

func TestDatabaseClientLeavesInTheMiddleOfARequest(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		protocol    string
		fault, sent string
	}{
		{"redis", "redis_error: OOM", "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nhalf"},
		{"redis", "duplicate: true", "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nhalf"},
		{"postgres", "pg_error: 40001", "\x00\x00\x00\x08\x00\x03\x00\x00Q\x7f\x00\x00\x00" + strings.Repeat("x", pgwire.MaxKept)},
	} {
		r := newRig(t, c.protocol)
		r.inject(c.fault)
		client, server := r.connect()
		client.send(c.sent)
		client.halfClose()
		_, err := io.ReadAll(server)
		require.NoError(t, err)
		server.halfClose()
		r.awaitIdle()
		require.Equal(t, journal.ClientLeft, r.entries()[0].End, c.fault)
	}
}
