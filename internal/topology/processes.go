package topology

import (
	"cmp"
	"context"
	"net/url"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/service"
)

// processes runs the services on this machine, and the links in this process.
type processes struct{ ownPlace }

func (processes) sharesFiles() bool { return true }

func (p processes) resolve(c *Instance) error { return p.buildAndResolve(context.Background(), c) }

func (processes) buildAndResolve(ctx context.Context, c *Instance) error {
	if err := cmp.Or(c.startCapture(), c.build(ctx)); err != nil {
		return err
	}
	for _, name := range c.Topology.Links.Keys() {
		if _, err := c.endpoint(name); err != nil {
			return err
		}
	}
	for _, name := range c.Topology.Services.Keys() {
		if err := c.resolveService(name); err != nil {
			return err
		}
	}
	// A service has a port only if something asked for it.
	for name, spec := range c.specs {
		spec.Addr = c.endpoints[name].addr
		c.specs[name] = spec
	}
	for _, name := range c.Topology.Services.Keys() {
		if _, err := c.endpoint(name); err != nil {
			return err
		}
	}
	return c.nameServices()
}

func (p processes) boot(ctx context.Context, c *Instance) error {
	c.useOwnHub()
	if err := p.buildAndResolve(ctx, c); err != nil {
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

func (processes) newEndpoint(c *Instance, name string) (endpoint, error) {
	node := c.Topology.Links.Get(name)
	if node == nil {
		return c.reservePort(c.Topology.Services.Get(name).Get("port"))
	}
	config, addr, err := c.openLink(name, node)
	if err != nil || config.Capture != "" {
		return endpoint{}, err
	}
	address := config.URL(addr)
	if parameterOf := config.Protocol().CAParameter; parameterOf != nil && parameterOf(address) != "" {
		ca, err := c.caFile()
		return endpoint{address + "&" + parameterOf(address) + "=" + url.PathEscape(ca), addr}, err
	}
	return endpoint{address, addr}, nil
}

func (c *Instance) resolveService(name string) error {
	var spec ServiceSpec
	if err := c.decodeAs(name, c.Topology.Services.Get(name), &spec); err != nil {
		return err
	}
	if spec.Port != 0 || spec.Ready.NeedsPort() {
		if _, err := c.endpoint(name); err != nil {
			return err
		}
	}
	if err := c.Prepare(&spec.Run, spec.Variables, name); err != nil {
		return err
	}
	if spec.Ready.Run != nil {
		spec.Ready.Run.Env = spec.Run.Env
	}
	c.specs[name] = service.Spec{Name: name, Command: spec.Run, Ready: spec.Ready, Roots: c.Roots}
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

func (c *Instance) build(ctx context.Context) error {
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
			if err == nil {
				dir, err = c.machine.Build(ctx, dir, func(dir string) (service.Command, error) { return c.Topology.buildCommand(node, dir) })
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

func (c *Instance) startOrder() (order []string) {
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
