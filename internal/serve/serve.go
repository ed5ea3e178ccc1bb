// Package serve keeps a topology up behind the API.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/faultproxy/faultproxy/internal/api"
	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Options configure a server. Run fills in the API's hub.
type Options struct {
	api.Options
	Port    string
	Config  string // Toxiproxy's JSON, or a topology
	Variant string
	Seed    uint64
	NoAuth  bool
	// LinksOnly opens the links of a compose topology from inside its stack.
	LinksOnly   bool
	Forward     string // the address of a forward proxy to offer, if any
	AsToxiproxy bool   // it was started under that name
	Out         io.Writer
}

// NewLog returns a logger for one of the levels that LOG_LEVEL takes in Toxiproxy.
func NewLog(out io.Writer, level string) (*slog.Logger, error) {
	const silent = slog.LevelError + 1
	levels := map[string]slog.Level{
		"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "fatal": silent, "panic": silent, "disabled": silent,
	}
	least, known := levels[strings.ToLower(cmp.Or(level, "info"))]
	if !known {
		return nil, fmt.Errorf("LOG_LEVEL is trace, debug, info, warn, error, fatal, panic or disabled, not %q", level)
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: least})), nil
}

// Run serves until ctx ends, and then takes everything down.
func Run(ctx context.Context, o Options) error {
	listener, err := o.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	supervisor := new(service.Supervisor)
	defer supervisor.Close()
	proxies, booted, err := o.load(ctx, supervisor)
	if err != nil {
		return err
	}
	if booted != nil {
		defer booted.Close()
		if err := o.adopt(booted); err != nil {
			return err
		}
	} else {
		o.Hub = hub.New(o.Seed, journal.New(journal.DefaultSize))
		defer o.Hub.Close()
	}
	defer o.logEvents()()
	handler := api.New(o.Options)
	if proxies != nil {
		if err := handler.Populate(proxies); err != nil {
			return fmt.Errorf("%s: %w", o.Config, err)
		}
	}
	if o.Forward != "" {
		stop, err := o.startForward(handler)
		if err != nil {
			return fmt.Errorf("--forward: %w", err)
		}
		defer stop()
	}
	server := o.newServer(handler)
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	o.announce(listener.Addr().(*net.TCPAddr), booted)
	return o.watch(ctx, booted, failed)
}

func (o *Options) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: 15 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ConnState: new(connectionLimit).follow,
		ErrorLog:  slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn),
	}
}

// Beside offers the API for an instance that someone else runs, until stop is called.
func Beside(o Options, instance *topology.Instance) (url string, stop func(), err error) {
	if err := o.adopt(instance); err != nil {
		return "", nil, err
	}
	listener, err := o.listen()
	if err != nil {
		return "", nil, err
	}
	server := o.newServer(api.New(o.Options))
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	stopLog := o.logEvents()
	return "http://" + relay.Dialable(listener.Addr().String()), func() {
		_ = server.Close()
		serving.Wait()
		stopLog()
	}, nil
}

func (o *Options) listen() (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(o.Host, o.Port))
	if err != nil {
		return nil, fmt.Errorf("the API's address: %w", err)
	}
	if !addr.IP.IsLoopback() && o.Token == "" && !o.NoAuth {
		return nil, fmt.Errorf("anyone who can reach %s could break these links and read their journal; set FAULTPROXY_TOKEN, or pass --no-auth", addr)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the API cannot start: %w", err)
	}
	return listener, nil
}

// load reads the config file: a list is Toxiproxy's, and a map is a topology to boot.
func (o *Options) load(ctx context.Context, supervisor *service.Supervisor) (proxies *conf.Node, booted *topology.Instance, err error) {
	if o.Config != "" {
		proxies, err = conf.ReadFile(o.Config)
		if err != nil {
			return nil, nil, err
		}
	}
	if proxies == nil || proxies.Kind == conf.List || listsProxies(proxies) {
		if o.Variant != "" {
			err = errors.New("--variant needs a topology as the config")
		}
		return proxies, nil, err
	}
	top, err := (&replayfile.Loader{Env: service.Snapshot()}).LoadTopology(o.Config)
	for variant := range strings.FieldsFuncSeq(o.Variant, func(r rune) bool { return r == '+' }) {
		if err == nil {
			top, err = top.Variant(variant)
		}
	}
	switch {
	case err != nil:
	case o.LinksOnly:
		booted, err = top.OpenLinks(o.Seed)
	case top.Compose != nil:
		err = errors.New("a compose stack has its own server: start it with docker compose up, and give that server --links-only")
	default:
		booted, err = script.NewLab(supervisor, o.Seed).Boot(ctx, top)
	}
	return nil, booted, err
}

// listsProxies tells the answer of GET /proxies, in which each value has its own key for a name, from a topology.
func listsProxies(config *conf.Node) bool {
	return config.Kind == conf.Map && !slices.ContainsFunc(config.Pairs, func(p conf.Pair) bool {
		name := p.Value.Get("name")
		return name == nil || name.Text != p.Key.Text || p.Value.Get("listen") == nil
	})
}

// adopt offers a booted topology through the API.
func (o *Options) adopt(c *topology.Instance) (err error) {
	o.Hub, o.Profiles = c.Hub, map[string][]toxics.Fault{}
	for _, name := range c.Topology.Profiles.Keys() {
		o.Profiles[name], _, err = c.Faults(c.Vars(name).Decoder(), conf.String(name))
		if err != nil && o.LinksOnly {
			delete(o.Profiles, name) // it needs a value that the setup saves
		} else if err != nil {
			return err
		}
	}
	values := map[string]*conf.Node{}
	for name, value := range c.Saved {
		if !secret.Named(name) && value.Kind == conf.Scalar && secret.Hide(value.AsText()) == value.AsText() {
			values[name] = value
		}
	}
	o.Topology = func() apiclient.Topology {
		described := apiclient.Topology{Services: []apiclient.Service{}, Uses: c.Uses(), Values: values, Seeded: c.Topology.Setup != nil && !o.LinksOnly}
		for _, s := range c.Services {
			described.Services = append(described.Services, apiclient.Service{Name: s.Name(), Addr: c.Addr(s.Name()), Running: s.Died() == nil})
		}
		return described
	}
	return nil
}

func (o *Options) announce(addr *net.TCPAddr, booted *topology.Instance) {
	table := tabwriter.NewWriter(o.Out, 0, 0, 2, ' ', 0)
	links := o.Hub.Links()
	for _, l := range links {
		fmt.Fprintf(table, "link\t%s\t%s\t-> %s\n", l.Name, cmp.Or(l.URL, "captured"), cmp.Or(l.Upstream, "stub"))
	}
	if booted != nil {
		described := o.Topology()
		for _, s := range described.Services {
			fmt.Fprintf(table, "service\t%s\t%s\t\n", s.Name, s.Addr)
		}
		for _, name := range conf.Encode(described.Values).Keys() {
			fmt.Fprintf(table, "saved\t%s\t%s\t\n", name, report.Printable(report.Shorten(described.Values[name].AsText(), 80)))
		}
	}
	_ = table.Flush()
	if !addr.IP.IsLoopback() && o.Token == "" {
		fmt.Fprintf(o.Out, "No token is needed: anyone who can reach port %d can break these links and read their journal. Set FAULTPROXY_TOKEN to require one.\n", addr.Port)
	}
	fmt.Fprintf(o.Out, "faultproxy is serving on http://%s (seed %d)\n", relay.Dialable(addr.String()), o.Seed)
	if o.AsToxiproxy { // test suites wait for these words
		fmt.Fprintln(o.Out, "Starting Toxiproxy HTTP server: faultproxy stands in for it")
	}
}

// watch reports each service that dies. The links stay up, since their faults may be the cause.
func (o *Options) watch(ctx context.Context, booted *topology.Instance, failed <-chan error) error {
	reported := map[string]bool{}
	var ticks <-chan time.Time
	if booted != nil {
		ticks = time.Tick(250 * time.Millisecond)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-ticks:
		}
		for _, s := range booted.Services {
			if err := s.Died(); err != nil && !reported[s.Name()] {
				reported[s.Name()] = true
				fmt.Fprintln(o.Out, report.Printable(err.Error()))
			}
		}
	}
}
