package toxics

import (
	"slices"
)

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
		Command:   "a Redis link; write its upstream as redis://host:port",
	}[l]
}

// Protocol is what clients speak to a link, as far as faults need to know.
type Protocol struct {
	Name  string // as the API and messages give it
	Title string // as in "link db is Postgres"
	TLS   bool   // the link ends TLS around it
	// Captured says that programs are brought to the link, and do not call its address.
	Captured bool

	// Levels is those of fault that it takes, beyond the listener, the connection and TLS.
	Levels []Level
	// Refuses gives the reason for each kind of those levels that makes no sense on it.
	Refuses map[string]string
	// MatchKeys is the keys of a match that its requests have, and MatchForm, if set, how to write them.
	MatchKeys []string
	MatchForm string
}

// Takes reports whether faults of a level make sense on the protocol.
func (p Protocol) Takes(l Level) bool {
	return l == Listener || l == Connection || l == Handshake && p.TLS || l == Lookup && p.Captured || slices.Contains(p.Levels, l)
}
