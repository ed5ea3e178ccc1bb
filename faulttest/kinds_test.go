package faulttest

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestEveryKindHasAConstructor(t *testing.T) {
	const d = time.Second
	web, built := NewLink(t, "https://127.0.0.1:1"), map[string]bool{} // never dialled
	links := map[toxics.Level]*Link{toxics.Statement: NewLink(t, "postgres://127.0.0.1:1"), toxics.Command: NewLink(t, "redis://127.0.0.1:1")}
	links[toxics.MySQL] = NewLink(t, "mysql://127.0.0.1:1")
	links[toxics.Lookup] = &Link{view: Command(t, "true").view, name: "api.example.com"}
	for _, f := range []Fault{
		Latency(d).Jitter(d).Upstream(), Bandwidth(1000), Slicer(10, 2, d), LimitData(10), SlowClose(d), Timeout(d), ResetPeer(d), Down(),
		Delay(d), DelayBetween(d, 2*d), Hang(d), Reset(), DropReply(),
		Status(429).WithHeader("Retry-After", "1"), Body("a"), Truncate(1), TruncatePercent(50), StallAfter(1), StallPercent(50), Drip(10),
		Blackhole(), Duplicate(), RateLimit(5, d), Edit().SetJSON("$.a", "1").RemoveJSON("$.b").WithHeader("A", "b").WithoutHeader("C"),
		StallMessages(2), TruncateMessages(0).WithReset(), GoAway().WithCode("CANCEL").OpenConnections(), IdleDrop(d).Silent().NewConnections(),
		Partition(), PacketLoss(10).Correlation(50),
		DNS(NoSuchName), Unreachable(), Corrupt(1, 10), TLS(Expired), GRPCStatus(14).AfterMessages(2).WithMessage("a"),
		MySQLError(1213).Fatal().WithMessage("a"), PGError("40001").Fatal().On("sql: ^COMMIT"), RedisError("OOM").On("{command: get, key: 'a*'}"),
	} {
		require.NoError(t, f.err)
		cmp.Or(links[f.spec.Kind.Level], web).Inject(t, f.Optional()).Clear()
		built[f.spec.Kind.Name] = true
	}
	for _, kind := range toxics.Kinds {
		assert.True(t, built[kind.Name], "%s has no constructor", kind.Name)
	}
}
