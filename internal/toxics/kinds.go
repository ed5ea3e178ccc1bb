// Package toxics defines every kind of fault.
// It touches no socket: package proto carries out what is decided here.
package toxics

import "slices"

// Kinds is the one table of fault kinds. Decoding, the schema, help text and
// the docs all come from it.
var Kinds = []Kind{
	{"latency", Connection, "300ms", "Delays data in one direction", effect[Latency]},
	{"bandwidth", Connection, "64KB/s", "Limits the rate in one direction; 0 holds data until cleared", effect[Bandwidth]},
	{"slicer", Connection, "10B", "Cuts data into small packets", effect[Slicer]},
	{"limit_data", Connection, "1KB", "Closes the connection after so many bytes", effect[LimitData]},
	{"slow_close", Connection, "2s", "Delays the close", effect[SlowClose]},
	{"timeout", Connection, "5s", "Drops data, then closes the connection when the time is up or the fault is cleared", effect[Timeout]},
	{"reset_peer", Connection, "true", "Resets the connection, so long after its first byte", effect[ResetPeer]},
	{"down", Listener, "true", "Refuses connections and closes open ones; the link keeps its port", effect[Down]},
	{"blackhole", Connection, "true", "Nothing passes, not even a close; all of it arrives once the fault is cleared", effect[Blackhole]},
	{"unreachable", Listener, "true", "connect() gets no answer, and open connections go silent until the fault is cleared", effect[Unreachable]},
	{"partition", Connection, "true", "The kernel drops every packet, so TCP keepalive and TCP_USER_TIMEOUT fire; Linux only", effect[Partition]},
	{"idle_drop", Connection, "30s", "Forgets a connection that is idle this long, as a NAT does: its next bytes get an RST", effect[IdleDrop]},
	{"packet_loss", Connection, "10%", "Drops chunks of data in one direction, and they are not sent again", effect[PacketLoss]},
	{"corrupt", Connection, "1%", "Flips bits in one direction", effect[Corrupt]},
	{"tls", Handshake, "expired", "Closes open connections, and meets new ones with a bad certificate or a stalled handshake", effect[TLS]},
	{"dns", Lookup, "nxdomain", "Closes open connections, and fails the lookups of a captured name", effect[DNS]},
	{"delay", Request, "2s", "Holds the request, then forwards it", effect[Delay]},
	{"hang", Request, "60s", "Never forwards or answers; closes when the client leaves, the time is up or the fault is cleared", effect[Hang]},
	{"reset", Request, "true", "Sends a real RST; the upstream never sees the request", effect[Reset]},
	{"drop_reply", Request, "true", "The upstream acts, its reply is lost, and the connection closes", effect[DropReply]},
	{"duplicate", Request, "true", "The upstream gets the request twice; the client gets the first reply", effect[Duplicate]},
	{"status", HTTP, "503", "Answers with this status; the request is not forwarded", effect[Status]},
	{"rate_limit", HTTP, "5/s", "Answers 429 with Retry-After past a quota", effect[RateLimit]},
	{"body", HTTP, "not json", "The real reply with another body", effect[Body]},
	{"edit", HTTP, "{remove: $.id}", "The real reply with JSON fields or headers set or removed", effect[Edit]},
	{"truncate", HTTP, "50%", "Cuts the reply's body, and closes or resets the connection", effect[Truncate]},
	{"stall", HTTP, "50%", "The reply stops part-way and stays open; the rest arrives once the fault is cleared", effect[Stall]},
	{"drip", HTTP, "10B/s", "Sends the reply's body slowly", effect[Drip]},
	{"goaway", HTTP2, "true", "Sends a GOAWAY that leaves this request unprocessed; streams in flight finish", effect[GoAway]},
	{"grpc_status", GRPC, "UNAVAILABLE", "Ends a gRPC call with this status, at once or after so many messages", effect[GRPCStatus]},
	{"pg_error", Statement, "40001", "Fails the statement with this SQLSTATE, for the client and the real session alike", effect[PGError]},
	{"mysql_error", MySQL, "1213", "Fails the statement with this error, for the client and the real session alike", effect[NumberedError]},
	{"redis_error", Command, "READONLY", "Refuses the command with this error; inside MULTI, the transaction fails too", effect[RedisError]},
}

// Kind is one row of the table.
type Kind struct {
	Name    string
	Level   Level
	Example string // a short form
	Doc     string
	New     func() Effect
}

// Effect is a kind's settings. What a kind does is told by the other
// interfaces that it implements: StreamEffect or RequestEffect.
type Effect interface{ Validate() error }

func effect[T any, P interface {
	*T
	Effect
}]() Effect {
	return P(new(T))
}

// alwaysValid is for effects whose field types say all there is to check.
type alwaysValid struct{}

// Validate implements Effect.
func (alwaysValid) Validate() error { return nil }

// KindNamed looks a kind up.
func KindNamed(name string) (Kind, bool) {
	i := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return Kinds[i], true
}

// KindNames lists the kinds in the table's order.
func KindNames() []string {
	names := make([]string, len(Kinds))
	for i, k := range Kinds {
		names[i] = k.Name
	}
	return names
}

// Level is what a kind acts on.
type Level string

// The levels.
const (
	Listener   Level = "listener" // the kernel answers, so the link sees nothing to count
	Connection Level = "connection"
	Lookup     Level = "DNS"
	Handshake  Level = "TLS"
	Request    Level = "request"
	HTTP       Level = "HTTP"
	HTTP2      Level = "HTTP/2"
	GRPC       Level = "gRPC"
	Statement  Level = "Postgres"
	MySQL      Level = "MySQL"
	Command    Level = "Redis"
)

// OnRequests reports whether faults of this level pick requests, not connections.
func (l Level) OnRequests() bool {
	return l != Listener && l != Connection && l != Handshake && l != Lookup
}

// needs says what link a level takes, and how to get one.
func (l Level) needs() string {
	const http2Link = "an HTTP/2 link; write its upstream as h2c://host:port or https://host:port"
	return map[Level]string{
		Lookup:    "a captured link, such as those of faultproxy exec",
		Handshake: "a link that ends TLS; give it tls: true",
		Request:   "a link that sees requests; write its upstream as a URL, such as http://host:port",
		HTTP:      "an HTTP link; write its upstream as a URL, such as http://host:port",
		HTTP2:     http2Link,
		GRPC:      http2Link,
		Statement: "a Postgres link; write its upstream as postgres://host:port",
		MySQL:     "a MySQL link; write its upstream as mysql://host:port",
		Command:   "a Redis link; write its upstream as redis://host:port",
	}[l]
}
