package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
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
	openWithoutToken bug = "open-without-token"
	unguardedFiles   bug = "unguarded-files"
	tokenPrefix      bug = "token-prefix"
	wrappedListing   bug = "wrapped-listing"
	renamedField     bug = "renamed-field"
	textMode         bug = "text-mode"
	skipUnknownField bug = "skip-unknown-field"
	blameTheCaller   bug = "blame-the-caller"
	writeBehind      bug = "write-behind"
	wipeOnStart      bug = "wipe-on-start"
	dropBaggage      bug = "drop-baggage"
	emptyOnDBError   bug = "empty-on-db-error"
	writeTwice       bug = "write-twice"
	silentCache      bug = "silent-cache"
)

var bugs = []bug{
	swallowErrors, laxShape, genericError, noDeadline, retry404, retryStorm,
	ignoreRetryAfter, noIdempotencyKey, lostRegistration, guardOff, exposeAdmin, leakCredentials,
	openWithoutToken, unguardedFiles, tokenPrefix, wrappedListing, renamedField, textMode,
	skipUnknownField, blameTheCaller, writeBehind, wipeOnStart, dropBaggage, emptyOnDBError, writeTwice, silentCache,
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
	if b == blameTheCaller && f.Dependency != "" {
		return badRequest("the request could not be carried out")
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
func (b bug) skipsUnknownFields() bool      { return b == skipUnknownField }
func (b bug) wipesOnStart() bool            { return b == wipeOnStart }
func (b bug) dropsBaggage() bool            { return b == dropBaggage }
func (b bug) hidesCacheFailures() bool      { return b == silentCache }

// idOnRetry is the id under which a workspace is inserted again.
func (b bug) idOnRetry(id string) string {
	if b == writeTwice {
		return newID()
	}
	return id
}

// admits reports whether a request gets in without the token check.
func (b bug) admits(r *http.Request, token string) bool {
	return b == openWithoutToken && token == "" ||
		b == unguardedFiles && strings.Contains(r.URL.Path, "/files/") ||
		b == tokenPrefix && token != "" && strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+token)
}

// writeListing replies with a workspace's files, which the contract has as a bare array.
func (b bug) writeListing(w http.ResponseWriter, files []fileInfo) {
	type renamed struct {
		Name string `json:"name"`
		Size int64  `json:"bytes"`
	}
	switch b {
	case wrappedListing:
		writeJSON(w, http.StatusOK, map[string][]fileInfo{"files": files})
	case renamedField:
		listing := []renamed{}
		for _, file := range files {
			listing = append(listing, renamed(file))
		}
		writeJSON(w, http.StatusOK, listing)
	default:
		writeJSON(w, http.StatusOK, files)
	}
}

func (b bug) store(s store) store {
	switch b {
	case textMode:
		return textStore{s}
	case writeBehind:
		return &unflushedStore{store: s}
	case emptyOnDBError:
		return forgivingStore{s}
	default:
		return s
	}
}

// A forgivingStore lists nothing when its dependency fails.
type forgivingStore struct{ store }

func (s forgivingStore) Workspaces(ctx context.Context) ([]workspace, error) {
	return emptyOnError(s.store.Workspaces(ctx))
}

func (s forgivingStore) Files(ctx context.Context, id string) ([]fileInfo, error) {
	return emptyOnError(s.store.Files(ctx, id))
}

func emptyOnError[T any](list []T, err error) ([]T, error) {
	if err != nil && storeFailure(err).Dependency != "" {
		return nil, nil
	}
	return list, err
}

// A textStore changes line ends.
type textStore struct{ store }

func (s textStore) PutFile(ctx context.Context, id, name string, content []byte) error {
	return s.store.PutFile(ctx, id, name, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
}

// An unflushedStore creates each file empty and keeps its bytes in memory, so it works until a crash.
type unflushedStore struct {
	store
	pending sync.Map
}

func (s *unflushedStore) PutFile(ctx context.Context, id, name string, content []byte) error {
	s.pending.Store(id+"/"+name, content)
	return s.store.PutFile(ctx, id, name, nil)
}

func (s *unflushedStore) File(ctx context.Context, id, name string) ([]byte, error) {
	if content, ok := s.pending.Load(id + "/" + name); ok {
		return content.([]byte), nil
	}
	return s.store.File(ctx, id, name)
}
