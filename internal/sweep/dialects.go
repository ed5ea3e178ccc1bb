package sweep

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// dialect is what a sweep knows of one protocol's calls.
type dialect struct {
	// separator divides a target into parts, some of which may be ids. With none, a target is taken whole.
	separator string
	// plumbing is for calls that drivers make by themselves.
	plumbing func(e journal.Entry) bool
	match    func(method, target string) *toxics.Match
	// changes reports whether a call is a write, and whether it adds up when it is done twice.
	changes func(method, target string) (writes, addsUp bool)
	// refusals are the protocol's own errors.
	refusals func(c *call) []way
}

func dialectOf(protocol toxics.Protocol, e journal.Entry) *dialect {
	switch {
	case protocol.Takes(toxics.Statement):
		return &postgresDialect
	case protocol.Takes(toxics.Command):
		return &redisDialect
	case protocol.Takes(toxics.GRPC) && toxics.IsGRPC(e.Header.Get("Content-Type")):
		return &grpcDialect
	}
	return &httpDialect
}

func matchPath(method, target string) *toxics.Match {
	if !strings.HasPrefix(target, "/") {
		target = ""
	}
	return &toxics.Match{Method: method, Path: target}
}

var httpDialect = dialect{
	separator: "/", match: matchPath,
	changes: func(method, _ string) (writes, addsUp bool) {
		addsUp = method == http.MethodPost || method == http.MethodPatch
		return addsUp || method == http.MethodPut || method == http.MethodDelete, addsUp
	},
	refusals: func(*call) []way {
		return []way{
			status(http.StatusUnauthorized, unauthorized, nil),
			status(http.StatusNotFound, notFound, nil),
			status(http.StatusTooManyRequests, rateLimited, map[string]string{"Retry-After": "1"}),
			status(http.StatusInternalServerError, internal, nil),
			status(http.StatusServiceUnavailable, unavailable, nil),
		}
	},
}

// Every gRPC call is a POST, so only its name tells a write.
var (
	addingRPC   = regexp.MustCompile(`^(Batch)?(Create|Add|Append|Insert|Post|Send|Publish|Submit|Place|Charge|Increment)([A-Z]|$)`)
	changingRPC = regexp.MustCompile(`^(Batch)?(Update|Upsert|Put|Set|Save|Write|Register|Delete|Remove)([A-Z]|$)`)
)

var grpcDialect = dialect{
	match: matchPath,
	changes: func(_, target string) (writes, addsUp bool) {
		addsUp = addingRPC.MatchString(path.Base(target))
		return addsUp || changingRPC.MatchString(path.Base(target)), addsUp
	},
	refusals: func(*call) (ways []way) {
		for _, w := range []way{
			{name: "UNAUTHENTICATED", cause: unauthorized}, {name: "NOT_FOUND", cause: notFound}, {name: "RESOURCE_EXHAUSTED", cause: exhausted},
			{name: "INTERNAL", cause: grpcInternal}, {name: "UNAVAILABLE", cause: grpcUnavailable},
		} {
			effect := new(toxics.GRPCStatus)
			_ = effect.Code.UnmarshalText([]byte(w.name)) // each is a status's name
			w.effect = effect
			ways = append(ways, w)
		}
		return ways
	},
}

var (
	sqlPlumbing = regexp.MustCompile(`(?i)^$|^(ROLLBACK|ABORT|DEALLOCATE|DISCARD|RESET|UNLISTEN)\b`)
	sqlWrite    = regexp.MustCompile(`(?i)(^|; ?|^WITH .*[()] ?)(INSERT|UPDATE|DELETE|MERGE|TRUNCATE)\b|^COPY .* FROM STDIN`)
	sqlAdds     = regexp.MustCompile(`(?i)\bINSERT INTO\b|^COPY |= ?[\w."]+ ?[-+] ?[$?]`)
	sqlGuarded  = regexp.MustCompile(`(?i)\bON CONFLICT\b|\bNOT EXISTS\b`)
)

var postgresDialect = dialect{
	plumbing: func(e journal.Entry) bool { return sqlPlumbing.MatchString(e.Target) },
	match:    func(_, target string) *toxics.Match { return &toxics.Match{SQL: toxics.ExactSQL(target)} },
	changes: func(_, target string) (writes, addsUp bool) {
		writes = sqlWrite.MatchString(target)
		return writes, writes && sqlAdds.MatchString(target) && !sqlGuarded.MatchString(target)
	},
	refusals: func(*call) []way {
		return []way{
			{name: "42501", effect: &toxics.PGError{Code: "42501"}, cause: denied},
			{name: "53200", effect: &toxics.PGError{Code: "53200"}, cause: outOfMemory},
		}
	},
}

var redisAdds = strings.Fields("APPEND DECR DECRBY HINCRBY HINCRBYFLOAT INCR INCRBY INCRBYFLOAT LPUSH LPUSHX PUBLISH RPUSH RPUSHX XADD ZINCRBY")

var redisDialect = dialect{
	separator: ":",
	plumbing: func(e journal.Entry) bool {
		return slices.Contains([]string{"HELLO", "CLIENT", "COMMAND", "QUIT", "DISCARD", "UNWATCH", "MULTI"}, e.Method)
	},
	match: func(method, target string) *toxics.Match { return &toxics.Match{Command: method, Key: target} },
	// A SET or a DEL may only be tending a cache, whose loss is no lost write.
	changes: func(method, _ string) (writes, addsUp bool) {
		return slices.Contains(redisAdds, method), slices.Contains(redisAdds, method)
	},
	refusals: func(c *call) []way {
		ways := []way{{name: "LOADING", effect: &toxics.RedisError{Text: "LOADING"}, cause: loading}}
		if c.writes || strings.Contains(c.sample.Method, "SET") {
			ways = append(ways, way{name: "OOM", effect: &toxics.RedisError{Text: "OOM"}, cause: outOfMemory})
		}
		return ways
	},
}
