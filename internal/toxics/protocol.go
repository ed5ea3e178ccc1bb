package toxics

import (
	"maps"
	"slices"
)

// Level is what a kind acts on.
type Level string

// The levels.
const (
	Listener   Level = "listener" // the kernel answers, so the link sees nothing to count
	Connection Level = "connection"
	Handshake  Level = "TLS"
	Request    Level = "request"
	HTTP       Level = "HTTP"
	GRPC       Level = "gRPC"
	Statement  Level = "Postgres"
	Command    Level = "Redis"
)

// OnRequests reports whether faults of this level pick requests, not connections.
func (l Level) OnRequests() bool { return l != Listener && l != Connection && l != Handshake }

// needs says what link a level takes, and how to get one.
func (l Level) needs() string {
	return map[Level]string{
		Handshake: "a link that ends TLS; give it tls: true",
		Request:   "a link that sees requests; write its upstream as a URL, such as http://host:port",
		HTTP:      "an HTTP link; write its upstream as a URL, such as http://host:port",
		GRPC:      "an HTTP/2 link; write its upstream as h2c://host:port or https://host:port",
		Statement: "a Postgres link; write its upstream as postgres://host:port",
		Command:   "a Redis link; write its upstream as redis://host:port",
	}[l]
}

// Protocol is what clients speak to a link.
type Protocol string

// The protocols, apart from TLS.
const (
	TCP      Protocol = "tcp"
	HTTP1    Protocol = "http"
	HTTP2    Protocol = "h2c"
	Postgres Protocol = "postgres"
	Redis    Protocol = "redis"
)

// The forms of HTTP over TLS.
const (
	https        Protocol = "https"    // HTTP/1 or HTTP/2, as the handshake decides
	HTTP1OverTLS Protocol = "http+tls" // in front of an upstream that speaks only HTTP/1
)

var (
	overTLS = map[Protocol]Protocol{TCP: "tls", HTTP1: https, HTTP2: https, Postgres: "postgres+tls", Redis: "rediss"}
	inside  = map[Protocol]Protocol{"tls": TCP, https: HTTP1, HTTP1OverTLS: HTTP1, "postgres+tls": Postgres, "rediss": Redis}
)

// Protocols lists them all, with TLS and without.
func Protocols() []Protocol {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(overTLS)), maps.Keys(inside))))
}

// OverTLS is the protocol of a link that ends TLS around p.
func (p Protocol) OverTLS() Protocol { return overTLS[p] }

// Plain is the protocol without its TLS.
func (p Protocol) Plain() Protocol {
	if plain, secure := inside[p]; secure {
		return plain
	}
	return p
}

// Takes reports whether faults of a level make sense on the protocol.
func (p Protocol) Takes(l Level) bool {
	switch plain := p.Plain(); l {
	case Handshake:
		return p != plain
	case Request:
		return plain != TCP
	case HTTP:
		return plain == HTTP1 || plain == HTTP2
	case GRPC:
		return p == HTTP2 || p == https
	case Statement:
		return plain == Postgres
	case Command:
		return plain == Redis
	}
	return true
}

// describe names the protocol in a sentence.
func (p Protocol) describe() string {
	if p == TCP {
		return "plain TCP"
	}
	return string(p)
}
