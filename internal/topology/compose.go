package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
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

// Compose makes a topology's services the containers of a compose stack, and
// its links those of the stack's `faultproxy serve --links-only`.
type Compose struct {
	Pos     conf.Pos
	Files   *conf.Node `key:"file,short,required" doc:"The compose file, or a list of it and its overrides"`
	Server  string     `key:"server" doc:"The service that runs faultproxy serve; the default is faultproxy"`
	APIPort int        `key:"api_port" doc:"Its API's port inside the container; the default is 8474"`
	Env     *conf.Node `key:"env" doc:"Variables for the compose files' own ${...}; ${port} is a free port"`
}

func (c *Compose) server() string { return cmp.Or(c.Server, "faultproxy") }

// ContainerSpec is the keys of a service in a topology with compose.
type ContainerSpec struct {
	Env       Env               `key:"env" doc:"Variables to lay over those of the compose file"`
	BuildArgs map[string]string `key:"build_args" doc:"Build arguments to lay over those of the compose file"`
	Port      int               `key:"port" doc:"The port that it listens on inside its container"`
	Via       string            `key:"via" doc:"The link by which steps on the host reach it, if its port is not published"`
	Ready     service.Ready     `key:"ready" doc:"How to tell that it has started, beyond its own health check"`
}

// Validate implements conf.Validator.
func (s *ContainerSpec) Validate() error {
	if s.Ready.NeedsPort() || s.Ready.Run != nil {
		return errors.New("a container is ready by its own health check, or by ready: {log: TEXT}; unset this with ready: null")
	}
	return nil
}

// composeStack runs the services as containers, and the links in one more.
type composeStack struct {
	ownPlace
	stack      *service.Stack
	containers map[string]ContainerSpec
	outside    bool // the addresses are those that the stack publishes
}

func (*composeStack) sharesFiles() bool { return false }

func (p *composeStack) resolve(c *Instance) error {
	if _, err := p.resolveInside(c); err != nil {
		return err
	}
	_, _, err := c.composeSettings()
	return err
}

func (p *composeStack) newEndpoint(c *Instance, name string) (endpoint, error) {
	node := c.Topology.Links.Get(name)
	switch {
	case p.outside:
		return endpoint{}, fmt.Errorf("%s is not published, so this machine cannot reach it; publish its port on 127.0.0.1, or give a service a via", name)
	case node == nil:
		return c.containerEndpoint(name)
	}
	config, _, err := c.openLink(name, node)
	if err != nil {
		return endpoint{}, err
	}
	host, port, _ := net.SplitHostPort(string(config.Listen))
	if !config.Listen.Fixed() || net.ParseIP(host).IsLoopback() {
		return endpoint{}, node.Pos.Errorf(`link %s needs a port that other containers can reach, as in listen: ":9001"`, name)
	}
	addr := net.JoinHostPort(c.Topology.Compose.server(), port)
	return endpoint{config.URL(addr), addr}, nil
}

// resolveInside gives links and services the addresses that containers know them by.
func (p *composeStack) resolveInside(c *Instance) (overrides map[string]service.Override, err error) {
	t := c.Topology
	if t.Copies() > 1 {
		return nil, t.Compose.Pos.Errorf("a compose stack runs as one copy; set jobs: 1")
	}
	for _, name := range t.Links.Keys() {
		if _, err := c.endpoint(name); err != nil {
			return nil, err
		}
	}
	overrides = map[string]service.Override{}
	for i, name := range t.Services.Keys() {
		pair := t.Services.Pairs[i]
		if own, _ := pair.Value.Split("run", "build"); len(own.Pairs) > 0 {
			return nil, own.Pairs[0].Key.Pos.Errorf("%s is a container here, so it has no %s; unset it with null, and use env or build_args", name, own.Pairs[0].Key.Text)
		}
		var spec ContainerSpec
		if err := c.decodeAs(name, pair.Value, &spec); err != nil {
			return nil, err
		}
		if _, err := c.Protocol(spec.Via); spec.Via != "" && err != nil {
			return nil, pair.Value.Get("via").Pos.Wrap(err)
		}
		override := service.Override{Environment: t.unsetByVariants(name), BuildArgs: spec.BuildArgs, Terminal: true}
		for variable, value := range spec.Env {
			override.Environment[variable] = &value
			secret.Learn(variable, value)
		}
		for argument, value := range spec.BuildArgs {
			secret.Learn(argument, value)
		}
		overrides[name], c.specs[name], p.containers[name] = override, service.Spec{Name: name, Ready: spec.Ready, Roots: c.Roots}, spec
	}
	return overrides, nil
}

func (t *Topology) unsetByVariants(name string) map[string]*string {
	unset := map[string]*string{}
	for _, variant := range t.Variants {
		env := t.File.Variants.Get(variant).Get("services").Get(name).Get("env")
		for _, variable := range env.Keys() {
			if env.Get(variable).Kind == conf.Null {
				unset[variable] = nil
			}
		}
	}
	return unset
}

func (c *Instance) containerEndpoint(name string) (endpoint, error) {
	node, port := c.Topology.Services.Get(name).Get("port"), 0
	if node == nil {
		return endpoint{}, fmt.Errorf("service %s needs a port: the one that it listens on inside its container", name)
	}
	err := conf.Decoder{Lookup: c.Topology.lookupEnv}.Decode(node, &port)
	addr := net.JoinHostPort(name, strconv.Itoa(port))
	return endpoint{"http://" + addr, addr}, err
}

// OpenLinks opens a topology's links and starts nothing, as the server inside its compose stack does.
func (t *Topology) OpenLinks(seed uint64) (*Instance, error) {
	c := newInstance(t, seed)
	if _, inStack := c.place.(*composeStack); !inStack {
		return nil, errors.New("only a topology with compose has links that stand without its services")
	}
	c.useOwnHub()
	if _, err := c.place.(*composeStack).resolveInside(c); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// composeSettings decodes the compose files' paths, and the variables for them.
func (c *Instance) composeSettings() (files []string, env Env, err error) {
	compose := c.Topology.Compose
	vars := c.Vars("compose").Decoder()
	d := conf.Decoder{Lookup: func(name string) (*conf.Node, error) {
		if name != "port" {
			return vars.Lookup(name)
		}
		e, err := c.reservePort(nil)
		return e.field("port"), err
	}}
	for _, node := range compose.Files.Each() {
		file, err := d.Text(node)
		if err != nil {
			return nil, nil, err
		}
		if !filepath.IsAbs(file) {
			file, _ = filepath.Abs(filepath.Join(filepath.Dir(node.Pos.File), file))
		}
		files = append(files, file)
	}
	if compose.Env != nil {
		err = d.Decode(compose.Env, &env)
	}
	return files, env, err
}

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
	if p.stack, err = c.Supervisor.NewStack(ctx, files, c.Topology.Env.With(own)); err != nil {
		return compose.Pos.Wrap(err)
	}
	c.cleanups = append(c.cleanups, p.stack.Down)
	if err := c.readModel(p.stack.Model.Get("services"), overrides); err != nil {
		return err
	}
	if err := p.stack.Up(ctx, overrides); err != nil {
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
		if links, err = client.Links(ctx); err == nil {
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
