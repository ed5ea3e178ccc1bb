package faulttest_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// fakeTest stands in for a *testing.T, and keeps its failures.
type fakeTest struct {
	testing.TB
	failures []string
	cleanups []func()
}

func (*fakeTest) Helper()                  {}
func (*fakeTest) Logf(string, ...any)      {}
func (*fakeTest) Name() string             { return "fake" }
func (*fakeTest) Skipped() bool            { return false }
func (*fakeTest) Context() context.Context { return context.Background() }
func (f *fakeTest) Failed() bool           { return len(f.failures) > 0 }
func (f *fakeTest) Cleanup(do func())      { f.cleanups = append(f.cleanups, do) }
func (f *fakeTest) Error(args ...any)      { f.failures = append(f.failures, fmt.Sprint(args...)) }

func (f *fakeTest) Fatal(args ...any) {
	f.Error(args...)
	runtime.Goexit()
}

// failuresOf runs a test and its cleanups, and returns what it failed with.
func failuresOf(test func(t testing.TB)) string {
	var f fakeTest
	var running sync.WaitGroup
	running.Go(func() { test(&f) })
	running.Wait()
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
	return strings.Join(f.failures, "\n")
}

// inTest gives an example the t that a test function has, and prints its failures.
func inTest(test func(t testing.TB)) { fmt.Println(failuresOf(test)) }

// newServer returns the URL of a server that answers "hello".
func newServer(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	t.Cleanup(server.Close)
	return server.URL
}

// get makes one request on a new connection, and sums up the reply.
func get(t testing.TB, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("X-Tenant", "alpha")
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "no reply"
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		body = append(body, " (cut)"...)
	}
	return fmt.Sprintf("%d %s", reply.StatusCode, body)
}
