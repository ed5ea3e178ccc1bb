package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A bug is a value of TENANT_BUG. Each brings back one mistake, so that a
// replay can be shown to catch it. The empty bug is the correct tenant.
type bug string

const (
	swallowErrors    bug = "swallow-errors"
	laxShape         bug = "lax-shape"
	genericError     bug = "generic-error"
	noDeadline       bug = "no-deadline"
	retry404         bug = "retry-404"
	retryStorm       bug = "retry-storm"
	ignoreRetryAfter bug = "ignore-retry-after"
	noIdempotencyKey bug = "no-idempotency-key"
	lostRegistration bug = "lost-registration"
	guardOff         bug = "guard-off"
	exposeAdmin      bug = "expose-admin"
	leakCredentials  bug = "leak-credentials"
)

var bugs = []bug{
	swallowErrors, laxShape, genericError, noDeadline, retry404, retryStorm,
	ignoreRetryAfter, noIdempotencyKey, lostRegistration, guardOff, exposeAdmin, leakCredentials,
}

func parseBug(name string) (bug, error) {
	if name != "" && !slices.Contains(bugs, bug(name)) {
		return "", fmt.Errorf("TENANT_BUG is %q; choose one of %v", name, bugs)
	}
	return bug(name), nil
}

// readsAsNoPeers reports whether a failed lookup passes for an empty one.
func (b bug) readsAsNoPeers(f *failure) bool {
	return b == swallowErrors || (b == laxShape && f.Cause == causeWrongShape)
}

func (b bug) diagnosis(f *failure) *failure {
	if b == genericError && f.Dependency != "" {
		return &failure{status: http.StatusInternalServerError, Cause: "error", Message: "something went wrong"}
	}
	return f
}

func (b bug) deadline(d time.Duration) time.Duration {
	if b == noDeadline {
		return 24 * time.Hour
	}
	return d
}

func (b bug) retryPolicy(p retryPolicy) retryPolicy {
	if b == retryStorm {
		p.attempts, p.firstWait = 25, 0
	}
	p.honourRetryAfter = p.honourRetryAfter && b != ignoreRetryAfter
	return p
}

func (b bug) retriesAnyway(f *failure) bool { return b == retry404 && f.Cause == causeNotRegistered }
func (b bug) omitsIdempotencyKey() bool     { return b == noIdempotencyKey }
func (b bug) ignoresLostRegistration() bool { return b == lostRegistration }
func (b bug) admitsOtherOrgs() bool         { return b == guardOff }
func (b bug) proxiesAdmin() bool            { return b == exposeAdmin }
func (b bug) leaksCredentials() bool        { return b == leakCredentials }
