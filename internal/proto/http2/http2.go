// Package http2 relays HTTP/2, gRPC included.
package http2

import (
	"bytes"
	"path"
	"regexp"

	h2 "golang.org/x/net/http2"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is HTTP/2, which leaves to HTTP/1 a client that asks for that.
var Protocol = &proto.Protocol{
	Protocol:    web.Protocol("h2c", toxics.HTTP2, toxics.GRPC),
	Schemes:     []proto.Scheme{{Name: "h2c", Port: "80"}, {Name: "https", Port: "443", TLS: true}},
	Serve:       serve,
	Calls:       []*proto.Calls{grpcCalls, web.Calls},
	Opens:       func(request []byte) bool { return bytes.HasPrefix(request, []byte("PRI * HTTP/2.0")) },
	Greets:      isSettings,
	NameOverTLS: "https",
	Preamble:    relay.Preamble{ALPN: []string{ALPN, http1.ALPN}, Greet: greet},
}

// ALPN is its name in a TLS handshake.
const ALPN = "h2"

// isSettings tells the frame that a server may send before the client has said anything.
func isSettings(greeting []byte) bool {
	const settingSize = 6
	head, err := h2.ReadFrameHeader(bytes.NewReader(greeting))
	return err == nil && head.Type == h2.FrameSettings && head.Flags == 0 && head.StreamID == 0 && head.Length%settingSize == 0 && head.Length < 1<<10
}

func greet(c *relay.Conn) (withTLS bool) {
	if !c.Route().EndsTLS && opening(c.Client) == h2.ClientPreface {
		c.Offer(ALPN)
	}
	return c.Route().EndsTLS
}

// Every gRPC call is a POST, so only its name tells a write.
var (
	addingRPC   = regexp.MustCompile(`^(Batch)?(Create|Add|Append|Insert|Post|Send|Publish|Submit|Place|Charge|Increment)([A-Z]|$)`)
	changingRPC = regexp.MustCompile(`^(Batch)?(Update|Upsert|Put|Set|Save|Write|Register|Delete|Remove)([A-Z]|$)`)
)

var grpcCalls = &proto.Calls{
	Takes: func(e journal.Entry) bool { return toxics.IsGRPC(e.Header.Get("Content-Type")) },
	Match: web.MatchPath,
	Changes: func(_, target string) (writes, nonIdempotent bool) {
		nonIdempotent = addingRPC.MatchString(path.Base(target))
		return nonIdempotent || changingRPC.MatchString(path.Base(target)), nonIdempotent
	},
	Failures: []proto.Failure{
		grpcFailure("UNAUTHENTICATED", proto.Unauthorized),
		grpcFailure("NOT_FOUND", proto.NotFound),
		grpcFailure("RESOURCE_EXHAUSTED", proto.NewCause("RESOURCE_EXHAUSTED", `resource.?exhausted|too many requests|rate.?limit|throttl|quota`)),
		grpcFailure("INTERNAL", proto.NewCause("INTERNAL", `internal`+proto.ServerErrorWords)),
		grpcFailure("UNAVAILABLE", proto.NewCause("UNAVAILABLE", `unavailable|overloaded`+proto.ServerErrorWords)),
	},
}

func grpcFailure(status string, cause *proto.Cause) proto.Failure {
	effect := new(toxics.GRPCStatus)
	_ = effect.Code.UnmarshalText([]byte(status)) // each is a status's name
	return proto.Failure{Name: status, Effect: effect, Cause: cause}
}
