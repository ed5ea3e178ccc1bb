// Package faulttest runs faultproxy from Go tests: whole replays with [Run], a
// topology of real processes with [Start], one link in this process with
// [NewLink], or any program as it is with [Command]. Whatever it starts or injects ends when the test does.
//
// It registers no flags and writes no environment variable. It reads
// FAULTPROXY_SEED, to repeat the random choices of an earlier run, and
// FAULTPROXY_TOKEN, to call a server.
package faulttest

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
)

// supervisor is shared by all tests, so that each build runs once. Its watchdog
// cleans up when the test binary exits.
var supervisor service.Supervisor

// An Option changes what [Run], [Start] or [NewLink] does.
type Option func(*options)

type options struct {
	selection   replayfile.Selection
	topology    string
	variant     string
	server      string
	seed        uint64
	prove       bool
	tls         *relay.ListenTLS
	upstreamTLS *relay.UpstreamTLS
}

// WithProfile makes Run run only the cases that inject this profile. An empty name changes nothing.
func WithProfile(name string) Option {
	return func(o *options) {
		if name != "" {
			o.selection.Profiles = append(o.selection.Profiles, name)
		}
	}
}

// WithSuite makes Run run this suite, in place of the default one. An empty name changes nothing.
func WithSuite(name string) Option {
	return func(o *options) {
		if name != "" {
			o.selection.Suites = append(o.selection.Suites, name)
		}
	}
}

// WithTopology makes Run use this file in place of the nearest faultproxy.yaml.
func WithTopology(file string) Option { return func(o *options) { o.topology = file } }

// WithProof makes Run also show that each replay fails on the variants in its fails_on.
func WithProof() Option { return func(o *options) { o.prove = true } }

// WithVariant makes Start boot this variant of the topology.
func WithVariant(name string) Option { return func(o *options) { o.variant = name } }

// WithTLS says whether NewLink ends its clients' TLS. The default follows the upstream's scheme.
func WithTLS(on bool) Option { return func(o *options) { o.tls = &relay.ListenTLS{Off: !on} } }

// WithUpstreamCA makes NewLink call its upstream over TLS and trust these, such as an httptest server's Certificate.
func WithUpstreamCA(certificates ...*x509.Certificate) Option {
	return func(o *options) {
		o.upstreamTLS = &relay.UpstreamTLS{Roots: x509.NewCertPool()}
		for _, certificate := range certificates {
			o.upstreamTLS.Roots.AddCert(certificate)
		}
	}
}

// WithSeed fixes the random choices of faults and of ${random}.
func WithSeed(seed uint64) Option { return func(o *options) { o.seed = seed } }

func gather(t testing.TB, opts []Option) options {
	t.Helper()
	o := options{seed: rand.Uint64N(1e9)}
	if text := os.Getenv("FAULTPROXY_SEED"); text != "" {
		var err error
		o.seed, err = strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("FAULTPROXY_SEED must be a whole number, not %q", text)
		}
	}
	for _, opt := range opts {
		opt(&o)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("FAULTPROXY_SEED=%d repeats this test's random choices", o.seed)
		}
	})
	return o
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(report.Printable(err.Error()))
	}
}

// Run runs the replays that pattern names (a file, a folder or a glob), with a
// subtest REPLAY/CASE for each case. They run side by side as far as their
// topology's jobs allows, and Run returns when all have ended.
func Run(t *testing.T, pattern string, opts ...Option) {
	t.Helper()
	o := gather(t, opts)
	watchSources()
	loader := replayfile.Loader{Env: service.Snapshot(), Topology: o.topology, Server: o.connect(t)}
	replays, err := loader.Load([]string{pattern})
	must(t, err)
	for _, file := range loader.LeftForSweep {
		t.Log(file, "has a probe and no cases, so it is not run")
	}
	cases, err := o.selection.Select(replays)
	if errors.Is(err, replayfile.ErrEmptySelection) && len(o.selection.Profiles) > 0 {
		t.Skipf("no case of %s injects %s", pattern, strings.Join(o.selection.Profiles, " or "))
	}
	must(t, err)

	var reported sync.Map // results that failed their own subtest
	runner := replay.Runner{Lab: script.NewLab(&supervisor, o.seed), Prove: o.prove}
	runner.Around = func(result *report.Case, run func()) {
		if result.Proving {
			run()
			return
		}
		t.Run(result.Replay+"/"+result.Case, func(t *testing.T) {
			run()
			if result.Verdict != report.Pass {
				reported.Store(result, true)
				t.Errorf("%s\n%s", result.Verdict, result.Explain())
			}
		})
	}
	runner.Progress = onFinished{call: func(result *report.Case) {
		if _, done := reported.Load(result); !done && result.Verdict != report.Pass {
			t.Errorf("%s: %s\n%s", result.Name(), result.Verdict, result.Explain())
		}
	}}
	result, err := runner.Run(t.Context(), cases)
	must(t, err)
	result.Clean()
	for _, note := range result.Notes {
		t.Log(note)
	}
	for _, proof := range result.Proofs {
		if proof.Verdict != report.Pass {
			t.Errorf("%s on %s: %s", proof.Replay, proof.Variant, proof.Detail)
		}
	}
}

// watchSources lists every folder of the module. Go's test cache knows only the
// files that the test process itself looks at, and not those that its builds
// and probes read; a listing makes it notice a change to any file in the folder.
var watchSources = sync.OnceFunc(func() {
	root, _ := os.Getwd()
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			root = dir
			break
		}
	}
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
})

// onFinished is progress that heeds only results.
type onFinished struct {
	report.Quiet
	call func(*report.Case)
}

func (f onFinished) Finished(c *report.Case) { f.call(c) }
