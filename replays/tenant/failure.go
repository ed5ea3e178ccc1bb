package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
)

// The causes that code acts on; the rest are only shown.
const (
	causeNotRegistered = "not_registered"
	causeWrongShape    = "wrong_shape"
)

// A failure is what the user and the log are told: which dependency, why, and
// what to do next. Messages hold no address, id or elapsed time, so that one
// cause always reads the same.
type failure struct {
	Message    string `json:"error"`
	Dependency string `json:"dependency,omitempty"`
	Cause      string `json:"cause"`
	Next       string `json:"next,omitempty"`
	Attempts   int    `json:"attempts,omitempty"`

	status     int
	transient  bool   // another attempt may succeed
	retryAfter string // the dependency's Retry-After, passed on
}

func (f *failure) Error() string { return f.Message }

// during names the operation that failed.
func (f *failure) during(operation string) *failure {
	f.Message = operation + " failed: " + f.Message
	return f
}

func (f *failure) withStatus(status int) *failure {
	f.status = status
	return f
}

func (f *failure) retryable() *failure {
	f.transient = true
	return f
}

func badRequest(format string, args ...any) *failure {
	return &failure{
		status: http.StatusBadRequest, Cause: "bad_request",
		Message: fmt.Sprintf(format, args...), Next: "correct the request and send it again",
	}
}

func notFound(kind, name string) *failure {
	return &failure{
		status: http.StatusNotFound, Cause: "no_such_" + kind,
		Message: fmt.Sprintf("there is no %s %q", kind, name), Next: "check its spelling",
	}
}

// A dependency is something the tenant calls, under the name users know it by.
type dependency struct {
	name    string
	setting string // the variable that points at it
}

var (
	controlPlane = dependency{"control plane", "CP_UPSTREAM_URL"}
	canvas       = dependency{"canvas", "CANVAS_PROXY_URL"}
	storage      = dependency{"storage", "DATA_DIR"}
	database     = dependency{"database", "DATABASE_URL"}
	redisCache   = dependency{"cache", "REDIS_URL"}
)

func (d dependency) failure(cause, what, next string) *failure {
	return &failure{
		status: http.StatusBadGateway, Dependency: d.name, Cause: cause,
		Message: "the " + d.name + " " + what, Next: next,
	}
}

// advice is what one of a server's own error codes means, and what to do about it.
type advice struct{ cause, next string }

// refusal explains an error that a database or a cache answered with.
func (d dependency) refusal(a advice, answer string) *failure {
	return d.failure(a.cause, "answered "+answer, a.next).withStatus(http.StatusServiceUnavailable)
}

// noReply explains an exchange that ended before a reply began.
func (d dependency) noReply(err error) *failure {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return d.failure("timeout", "timed out", "check its load and the network path to it").withStatus(http.StatusGatewayTimeout)
	case errors.Is(err, context.Canceled):
		return d.failure("canceled", "had not answered when the caller left", "let the caller wait longer")
	case errors.Is(err, syscall.ECONNREFUSED):
		return d.failure("refused", "refused the connection", "check that it is running at "+d.setting).retryable()
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return d.failure("reset", "reset the connection", "check whether it, or a proxy before it, is restarting").retryable()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return d.failure("no_reply", "closed the connection without a reply", "look for the request in its logs").retryable()
	default:
		return d.failure("unreachable", "could not be reached: "+err.Error(), "check "+d.setting).retryable()
	}
}

// badStatus explains a reply whose status the caller did not want.
func (d dependency) badStatus(resp *http.Response) *failure {
	answered := strings.TrimSpace(fmt.Sprintf("answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	var f *failure
	switch code := resp.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		f = d.failure("unauthorized", answered+": it denies this tenant access", "check that it knows this TENANT_ORG_ID")
	case code == http.StatusTooManyRequests:
		f = d.failure("rate_limited", answered+": this tenant is rate limited", "wait, then try again").
			withStatus(http.StatusServiceUnavailable).retryable()
	case code >= http.StatusInternalServerError:
		f = d.failure("server_error", answered, "read its logs, and try again later").retryable()
	default:
		f = d.failure("unexpected_status", answered+", an unexpected status", "check that "+d.setting+" points at it")
	}
	f.retryAfter = resp.Header.Get("Retry-After")
	return f
}

// maxBody bounds what the tenant holds of any one request or reply.
const maxBody = 32 << 20

// readBody returns the whole of a reply's body, or says why there is none.
func (d dependency) readBody(resp *http.Response) ([]byte, *failure) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	switch {
	case err != nil && resp.Request.Context().Err() != nil:
		return nil, d.noReply(resp.Request.Context().Err())
	case err != nil:
		return nil, d.failure("cut_short", "sent a reply whose body was cut short", "check for a proxy that truncates replies").retryable()
	case len(body) > maxBody:
		return nil, d.failure("too_large", fmt.Sprintf("sent a reply of over %d MiB", maxBody>>20), "check that "+d.setting+" points at it")
	}
	return body, nil
}
