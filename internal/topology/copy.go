package topology

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

// Copy is one running instance of a topology, with its own ports and folder.
type Copy struct {
	Topology   *Topology
	Network    control.Network
	Hub        *hub.Hub // nil when the links are a server's
	Services   []*service.Service
	Supervisor *service.Supervisor // nil in a preview

	Saved    map[string]*conf.Node // by the setup steps
	LastUsed time.Time             // by the setup or a case

	seed      uint64
	builds    map[string]string // service to folder
	specs     map[string]service.Spec
	protocols map[string]*proto.Protocol
	endpoints map[string]endpoint
	uses      map[string][]string // what each link and service refers to
	resolving []string
	claims    []io.Closer

	stack      *service.Stack
	containers map[string]ContainerSpec
	outside    bool // the addresses are those that a stack publishes

	trust trust
	tmpMu sync.Mutex
	tmp   string
}

func newCopy(t *Topology, supervisor *service.Supervisor, seed uint64) *Copy {
	return &Copy{
		Topology: t, Supervisor: supervisor, Saved: map[string]*conf.Node{}, seed: seed,
		builds: map[string]string{}, specs: map[string]service.Spec{}, protocols: map[string]*proto.Protocol{},
		endpoints: map[string]endpoint{}, uses: map[string][]string{}, containers: map[string]ContainerSpec{},
	}
}

// Boot builds the services, opens the links, and starts each service after
// those that it refers to. It does not run the setup steps.
func (t *Topology) Boot(ctx context.Context, supervisor *service.Supervisor, seed uint64) (*Copy, error) {
	c := newCopy(t, supervisor, seed)
	if t.Server != nil {
		if len(t.Variants) > 0 {
			return nil, errors.New("a server's topology cannot be changed to a variant")
		}
		return c, c.resolve()
	}
	boot := c.boot
	if t.Compose != nil {
		boot = c.bootStack
	}
	if err := boot(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Copy) boot(ctx context.Context) error {
	c.Hub = hub.New(c.seed, journal.New(journal.DefaultSize))
	c.Network = c.Hub.Control()
	if err := c.build(ctx); err != nil {
		return err
	}
	if err := c.resolve(); err != nil {
		return err
	}
	for _, name := range c.startOrder() {
		s, err := c.Supervisor.NewService(c.specs[name])
		if err != nil {
			return err
		}
		c.Services = append(c.Services, s)
		if err := s.Start(ctx); err != nil {
			return c.Topology.Services.Get(name).Pos.Wrap(err)
		}
	}
	return nil
}

// buildCommand decodes a service's build, which may not depend on any one copy.
func (t *Topology) buildCommand(node *conf.Node, dir string) (command service.Command, err error) {
	err = conf.Decoder{Lookup: func(name string) (*conf.Node, error) {
		if name == "build" {
			return conf.String(dir), nil
		}
		return t.lookupEnv(name)
	}}.Decode(node, &command)
	command.Env = t.Env.With(nil)
	return command, err
}

func (c *Copy) build(ctx context.Context) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range c.Topology.Services.Keys() {
		node := c.Topology.Services.Get(name).Get("build")
		if node == nil {
			continue
		}
		group.Go(func() error {
			command, err := c.Topology.buildCommand(node, "${build}")
			dir := command.Dir + " " + command.String()
			if err == nil && c.Supervisor != nil {
				dir, err = c.Supervisor.Build(ctx, dir, func(dir string) (service.Command, error) { return c.Topology.buildCommand(node, dir) })
				if err != nil {
					err = node.Pos.Errorf("the build of %s failed: %w", name, err)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			c.builds[name] = dir
			return err
		})
	}
	return group.Wait()
}

func (c *Copy) startOrder() (order []string) {
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, used := range c.uses[name] {
			visit(used)
		}
		if _, isService := c.specs[name]; isService {
			order = append(order, name)
		}
	}
	for _, name := range c.Topology.Services.Keys() {
		visit(name)
	}
	return order
}

// Names lists the links and the services.
func (c *Copy) Names() []string {
	return slices.Concat(c.Topology.Links.Keys(), c.Topology.Services.Keys(), slices.Collect(maps.Keys(c.endpoints)))
}

// Addr is the host:port of a link or a service.
func (c *Copy) Addr(name string) string { return c.endpoints[name].addr }

// Uses gives, for each link and service, the others whose address it was given.
func (c *Copy) Uses() map[string][]string {
	uses := map[string][]string{}
	for user, used := range c.uses {
		others := slices.DeleteFunc(slices.Clone(used), func(name string) bool { return name == user })
		uses[user] = append([]string{}, slices.Compact(slices.Sorted(slices.Values(others)))...)
	}
	return uses
}

// Protocol returns what a link understands, or an error if there is no such link.
func (c *Copy) Protocol(name string) (*proto.Protocol, error) {
	if protocol, ok := c.protocols[name]; ok {
		return protocol, nil
	}
	if server := c.Topology.Server; server != nil {
		return nil, server.lacks(name)
	}
	if c.Topology.Services.Get(name) != nil {
		return nil, fmt.Errorf("%q is a service, not a link; the links are %s", name, strings.Join(c.Topology.Links.Keys(), ", "))
	}
	return nil, conf.Unknown("link", name, c.Topology.Links.Keys())
}

// Service returns a running service by name. In a preview it only checks the name.
func (c *Copy) Service(name string) (*service.Service, error) {
	if c.Topology.Services.Get(name) == nil && c.Topology.Server == nil {
		return nil, conf.Unknown("service", name, c.Topology.Services.Keys())
	}
	for _, s := range c.Services {
		if s.Name() == name {
			return s, nil
		}
	}
	return nil, nil
}

// Environ returns the whole environment of a service or a run step, and learns its secrets.
func (c *Copy) Environ(v Variables) []string {
	for name, value := range v.Env {
		secret.Learn(name, value)
	}
	return c.Topology.Env.Clean(slices.Concat(c.Topology.Inherit, v.Inherit), c.withTrust(v.Env))
}

func (c *Copy) tempDir() (dir string, err error) {
	c.tmpMu.Lock()
	defer c.tmpMu.Unlock()
	if c.Topology.Compose != nil && len(c.resolving) > 0 {
		return "", errors.New("${tmp} is a folder of this machine, which a container cannot see; unset this with null")
	}
	if c.Supervisor == nil {
		return "/tmp", nil
	}
	if c.tmp == "" {
		c.tmp, err = c.Supervisor.TempDir("tmp", service.Writable)
	}
	return c.tmp, err
}

// Died returns an error for each service that has ended by itself.
func (c *Copy) Died() error {
	var errs []error
	for _, s := range c.Services {
		errs = append(errs, s.Died())
	}
	return errors.Join(errs...)
}

// Close takes the copy down.
func (c *Copy) Close() {
	if c.Hub != nil {
		c.Hub.Close()
	}
	var closing sync.WaitGroup
	for _, s := range c.Services {
		closing.Go(s.Close)
	}
	if closing.Wait(); c.stack != nil {
		c.stack.Down()
	}
	for _, claim := range c.claims {
		_ = claim.Close()
	}
	if c.tmp != "" {
		files.RemoveTree(c.tmp)
	}
}

// HasServices reports whether anything runs between steps.
func (c *Copy) HasServices() bool { return len(c.Services) > 0 || c.Topology.Server != nil }
