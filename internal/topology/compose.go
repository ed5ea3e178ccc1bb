package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"

	"github.com/faultproxy/faultproxy/internal/conf"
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
