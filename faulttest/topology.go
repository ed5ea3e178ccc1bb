package faulttest

import (
	"context"
	"testing"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Topology is a running copy of a faultproxy.yaml. Its methods fail the test
// that started it if they are given a name that the file does not have.
type Topology struct {
	t    testing.TB
	copy *topology.Instance
	view view
	logs *evidence.Window
}

// Start boots a copy of a topology for t alone, and runs its setup. The test
// fails if a service dies before it ends.
func Start(t testing.TB, file string, opts ...Option) *Topology {
	t.Helper()
	o := gather(t, opts)
	watchSources()
	top, err := (&replayfile.Loader{Env: service.Snapshot(), Server: o.connect(t)}).LoadTopology(file)
	if err == nil && o.variant != "" {
		top, err = top.Variant(o.variant)
	}
	must(t, err)
	c, err := script.NewLab(&supervisor, o.seed).Boot(t.Context(), top)
	must(t, err)
	t.Cleanup(func() {
		if err := c.Died(); err != nil {
			t.Error(report.Printable(err.Error()))
		}
		c.Close()
	})
	logs, err := evidence.OpenWindow(context.Background(), c)
	must(t, err)
	return &Topology{t, c, newView(t, c.Network), logs}
}

// Value returns what ${name} stands for: a value that the setup saved, or one such as "db.addr".
func (top *Topology) Value(name string) string {
	top.t.Helper()
	value, err := top.copy.Vars("").Decoder().Lookup(name)
	must(top.t, err)
	return value.AsText()
}

// URL returns the URL of a link or a service.
func (top *Topology) URL(name string) string {
	top.t.Helper()
	return top.Value(name + ".url")
}

// Link returns one of the topology's links. It sees no calls made by the setup.
func (top *Topology) Link(name string) *Link {
	top.t.Helper()
	return top.link(top.view, name)
}

func (top *Topology) link(v view, name string) *Link {
	v.t.Helper()
	protocol, err := top.copy.Protocol(name)
	must(v.t, err)
	if protocol.Captured {
		top.copy.Hub.OpenTLS(name)
		return &Link{view: v, name: name, protocol: protocol.Protocol}
	}
	return &Link{v, name, top.URL(name), top.Value(name + ".addr"), protocol.Protocol}
}

// Logs returns what a service has printed since the setup ended.
func (top *Topology) Logs(service string) string {
	top.t.Helper()
	s, err := top.copy.Service(service)
	must(top.t, err)
	if s == nil {
		top.t.Fatal("a server's services have no logs to read")
	}
	excerpt := top.logs.Logs()[service]
	if excerpt.Cut {
		top.t.Fatalf("the beginning of the log of %s is no longer kept", service)
	}
	return excerpt.String()
}

// Apply injects a profile's faults until t ends. t fails if one never fired.
func (top *Topology) Apply(t testing.TB, profile string) *Injection {
	t.Helper()
	return top.apply(t, top.view, profile)
}

func (top *Topology) apply(t testing.TB, v view, profile string) *Injection {
	t.Helper()
	faults, _, err := top.copy.Faults(top.copy.Vars(t.Name()).Decoder(), conf.String(profile))
	must(t, err)
	return v.inject(t, faults)
}
