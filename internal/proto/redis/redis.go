// Package redis relays Redis.
package redis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/redis/resp"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is RESP2 and RESP3.
var Protocol = &proto.Protocol{
	Protocol: toxics.Protocol{
		Name: "redis", Title: "Redis", Levels: []toxics.Level{toxics.Request, toxics.Command},
		MatchKeys: []string{"command", "key"}, MatchForm: "{command: NAME, key: PATTERN}",
	},
	Schemes:     []proto.Scheme{{Name: "redis", Port: "6379"}, {Name: "rediss", Port: "6379", TLS: true}},
	Serve:       serve,
	Calls:       []*proto.Calls{commands},
	Opens:       regexp.MustCompile(`^\*\d+\r\n\$`).Match,
	NameOverTLS: "rediss",
}

var commands = &proto.Calls{
	Separator: ":",
	Plumbing: func(e journal.Entry) bool {
		return slices.Contains([]string{"HELLO", "CLIENT", "COMMAND", "QUIT", "DISCARD", "UNWATCH", "MULTI"}, e.Method)
	},
	Match: func(method, target string) *toxics.Match { return &toxics.Match{Command: method, Key: target} },
	// A SET or a DEL may only be tending a cache, whose loss is no lost write.
	Changes: func(method, _ string) (bool, bool) { return resp.Adds(method), resp.Adds(method) },
	Failures: []proto.Failure{
		{Name: "LOADING", Effect: &toxics.RedisError{Text: "LOADING"}, Cause: proto.NewCause("LOADING", `loading|starting up|not ready`)},
		{
			Name: "OOM", Effect: &toxics.RedisError{Text: "OOM"}, Cause: proto.OutOfMemory,
			Suits: func(method string, writes bool) bool { return writes || strings.Contains(method, "SET") },
		},
	},
}
