// Package http1 relays HTTP/1.
package http1

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// Protocol is HTTP/1.0 and 1.1.
var Protocol = &proto.Protocol{
	Protocol:        web.Protocol("http"),
	Schemes:         []proto.Scheme{{Name: "http", Port: "80"}, {Name: "https", Port: "443", TLS: true}},
	Serve:           Serve,
	Calls:           []*proto.Calls{web.Calls},
	Opens:           requestStart.Match,
	WithTLSBothWays: "h2c",
	Preamble:        relay.Preamble{ALPN: []string{ALPN}},
}

// ALPN is its name in a TLS handshake.
const ALPN = "http/1.1"

// requestStart is a request's first line, or the first part of a very long one.
var requestStart = regexp.MustCompile(`^[A-Z_-]{3,20} (\S+ HTTP/1\.[01]\r?\n|/\S{500})`)
