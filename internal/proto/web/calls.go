// Package web is what HTTP/1 has in common with HTTP/2.
package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol describes a version of HTTP to faults.
func Protocol(name string, more ...toxics.Level) toxics.Protocol {
	return toxics.Protocol{
		Name: name, Title: name, Levels: append(more, toxics.Request, toxics.HTTP),
		MatchKeys: []string{"method", "path", "query", "headers", "json"},
	}
}

// Calls is what a sweep knows of HTTP.
var Calls = &proto.Calls{
	Match: MatchPath, Separator: "/",
	Subject: func(target string) string {
		path, _ := toxics.SplitTarget(target)
		return path
	},
	Changes: func(method, _ string) (writes, nonIdempotent bool) {
		nonIdempotent = method == http.MethodPost || method == http.MethodPatch
		return nonIdempotent || method == http.MethodPut || method == http.MethodDelete, nonIdempotent
	},
	Failures: []proto.Failure{
		status(http.StatusUnauthorized, proto.Unauthorized, nil),
		status(http.StatusForbidden, proto.Forbidden, nil),
		status(http.StatusNotFound, proto.NotFound, nil),
		status(http.StatusTooManyRequests, proto.RateLimited, map[string]string{"Retry-After": "1"}),
		status(http.StatusInternalServerError, proto.ServerError, nil),
		status(http.StatusServiceUnavailable, proto.Unavailable, nil),
		{
			Name: "503-html", Answer: "a proxy's 503 page", Cause: proto.Unavailable, Echo: proxyPage,
			Effect: &toxics.Status{Code: http.StatusServiceUnavailable, Body: new(toxics.Payload(proxyPage))},
		},
	},
}

// proxyPage is how a load balancer answers for a service that is down: not in the service's own format.
const proxyPage = "<html><head><title>503 Service Unavailable</title></head><body><h1>503 Service Unavailable</h1></body></html>\n"

// MatchPath selects requests by their method and path.
func MatchPath(method, target string) *toxics.Match {
	if !strings.HasPrefix(target, "/") {
		target = ""
	}
	return &toxics.Match{Method: method, Path: target}
}

func status(code int, cause *proto.Cause, headers map[string]string) proto.Failure {
	body := fmt.Sprintf(`{"error":%q}`, http.StatusText(code))
	return proto.Failure{Name: fmt.Sprint(code), Effect: &toxics.Status{Code: code, Headers: headers, Body: new(toxics.Payload(body))}, Cause: cause, Echo: body}
}
