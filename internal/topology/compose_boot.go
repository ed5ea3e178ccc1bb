package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

// boot brings the stack up, and leaves the copy with the addresses that this machine knows it by.
func (p *composeStack) boot(ctx context.Context, c *Instance) error {
	compose := c.Topology.Compose
	c.open = func(string, hub.Config) (addr, trust string, err error) { return pretendAddr, "", nil } // the stack's own server opens them
	overrides, err := p.resolveInside(c)
	if err != nil {
		return err
	}
	files, own, err := c.composeSettings()
	if err != nil {
		return err
	}

	for variable, value := range own {
		secret.Learn(variable, value)
	}

	server := overrides[compose.server()]
	server.Environment = map[string]*string{"FAULTPROXY_SEED": new(fmt.Sprint(int64(c.seed))), "FAULTPROXY_VARIANT": new(c.Topology.VariantName())}
	maps.Copy(server.Environment, overrides[compose.server()].Environment)
	overrides[compose.server()] = server
	p.stack, err = c.Supervisor.NewStack(ctx, files, c.Topology.Env.With(own))
	if err != nil {
		return compose.Pos.Wrap(err)
	}
	c.cleanups = append(c.cleanups, p.stack.Down)
	if err := c.readModel(p.stack.Model.Get("services"), overrides); err != nil {
		return err
	}
	if err := p.stack.Up(ctx, overrides); err != nil {
		if image := p.stack.MissingImage(ctx, compose.server()); image != "" {
			err = fmt.Errorf("%w\nthe image for the links is not here; run `docker build -t %s .` in faultproxy's repository", err, image)
		}
		return compose.Pos.Wrap(err)
	}
	for _, name := range c.Topology.Services.Keys() {
		s, err := p.stack.NewService(c.specs[name])
		if err != nil {
			return err
		}
		c.Services = append(c.Services, s)
		if err := s.Start(ctx); err != nil {
			return err
		}
	}
	return compose.Pos.Wrap(p.resolveOutside(ctx, c))
}

// readModel checks the overrides against the compose files' services, and notes the credentials that those are given.
func (c *Instance) readModel(services *conf.Node, overrides map[string]service.Override) error {
	for _, name := range services.Keys() {
		environment := services.Get(name).Get("environment")
		for _, variable := range environment.Keys() {
			secret.Learn(variable, strings.ReplaceAll(environment.Get(variable).Text, "$$", "$"))
		}
	}
	if compose := c.Topology.Compose; services.Get(compose.server()) == nil {
		return compose.Pos.Errorf("the compose files have no service %s to run the links; add it in an override file, or name yours with server", compose.server())
	}
	for i, name := range c.Topology.Services.Keys() {
		switch at := c.Topology.Services.Pairs[i].Key.Pos; {
		case services.Get(name) == nil:
			return at.Errorf("in the compose files: %w", conf.Unknown("service", name, services.Keys()))
		case overrides[name].BuildArgs != nil && services.Get(name).Get("build") == nil:
			return at.Errorf("%s has build_args, but the compose files do not build it", name)
		}
	}
	return nil
}

// resolveOutside swaps each address for its published one. What is not published has none.
func (p *composeStack) resolveOutside(ctx context.Context, c *Instance) error {
	compose := c.Topology.Compose
	published, err := p.stack.Published(ctx, compose.server())
	if err != nil {
		return err
	}
	api := published[strconv.Itoa(cmp.Or(compose.APIPort, 8474))]
	if api == "" {
		return cmp.Or(p.stack.Casualties(ctx), fmt.Errorf(`service %s must publish its API, as in ports: ["127.0.0.1::8474"]`, compose.server()))
	}
	client, err := apiclient.New(relay.Dialable(api), c.Topology.Env["FAULTPROXY_TOKEN"])
	if err != nil {
		return err
	}
	c.Network = client
	var links []control.Link
	for attempt := 0; ; attempt++ { // nothing may have made compose wait for the server
		links, err = client.Links(ctx)
		if err == nil {
			break
		} else if attempt == 100 || ctx.Err() != nil {
			return errors.Join(p.stack.Casualties(ctx), err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	for _, l := range links {
		c.trust.add(l.Trust)
	}
	inside := c.endpoints
	c.endpoints, p.outside = map[string]endpoint{}, true
	swap := func(name, addr string) {
		if addr != "" {
			c.endpoints[name] = endpoint{strings.Replace(inside[name].url, inside[name].addr, relay.Dialable(addr), 1), relay.Dialable(addr)}
		}
	}
	for _, name := range c.Topology.Links.Keys() {
		if !slices.ContainsFunc(links, func(l control.Link) bool { return l.Name == name }) {
			return fmt.Errorf("service %s has no link %s; it must run serve --links-only on this topology", compose.server(), name)
		}
		swap(name, published[inside[name].field("port").Text])
	}
	for name, spec := range p.containers {
		ports, err := p.stack.Published(ctx, name)
		if err != nil {
			return err
		}
		inside[name], _ = c.containerEndpoint(name)
		swap(name, cmp.Or(c.endpoints[spec.Via].addr, ports[strconv.Itoa(spec.Port)]))
	}
	return nil
}
