package toxics

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// GRPCStatus ends a gRPC call with a status of its own.
type GRPCStatus struct {
	Code    GRPCCode `key:"code,short,required" doc:"A status such as UNAVAILABLE, or its number"`
	Message string   `key:"message" doc:"The status's message"`
	After   int      `key:"after" doc:"Forward the call, and end it after this many messages of the reply"`
}

// GRPCCode is a gRPC status.
type GRPCCode int

var grpcCodes = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
	RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

func (c GRPCCode) String() string {
	if c < 0 || int(c) >= len(grpcCodes) {
		return "UNKNOWN"
	}
	return grpcCodes[c]
}

// MarshalText implements encoding.TextMarshaler.
func (c GRPCCode) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText takes a number, and a name as any language spells it.
func (c *GRPCCode) UnmarshalText(text []byte) error {
	bare := strings.NewReplacer("_", "", "-", "", " ", "", "LL", "L").Replace
	i := slices.IndexFunc(grpcCodes, func(name string) bool { return bare(name) == bare(strings.ToUpper(string(text))) })
	if number, err := strconv.Atoi(string(text)); err == nil && number < len(grpcCodes) {
		i = number
	}
	*c = GRPCCode(i)
	if i < 0 {
		return conf.Unknown("gRPC status", string(text), grpcCodes)
	}
	return nil
}

// Validate implements Effect.
func (g *GRPCStatus) Validate() error { return checkSize("after", int64(g.After)) }

// IsGRPC tells a gRPC call from other HTTP/2 requests by its Content-Type.
func IsGRPC(contentType string) bool {
	return contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+")
}

func (*GRPCStatus) suits(c *Call) bool { return IsGRPC(c.header().Get("Content-Type")) }

func (g *GRPCStatus) trailer() http.Header {
	message := cmp.Or(g.Message, strings.ToLower(strings.ReplaceAll(g.Code.String(), "_", " ")))
	return http.Header{"Grpc-Status": {strconv.Itoa(int(g.Code))}, "Grpc-Message": {url.PathEscape(message)}}
}

func (g *GRPCStatus) plan(p *Plan, a *Active, _ uint64) {
	if g.After > 0 {
		p.Shapers = append(p.Shapers, a)
		return
	}
	p.Stop, p.Fate, p.Answer = a, Answered, Answer{Status: http.StatusOK, Header: g.trailer()}
	p.Answer.Header.Set("Content-Type", "application/grpc")
}

// Shape implements Shaper.
func (g *GRPCStatus) Shape(_ context.Context, r *Reply, a *Active, hit func()) error {
	if r.Body != nil {
		r.Length = -1
		r.Header.Del("Content-Length")
		r.Body = &messageReader{body: r.Body, scanner: &frameScanner{header: grpcHeader}, left: g.After, length: -1, stop: func() error {
			if a.IsCleared() {
				return nil
			}
			hit()
			r.Trailer = g.trailer()
			return io.EOF
		}}
	}
	return nil
}
