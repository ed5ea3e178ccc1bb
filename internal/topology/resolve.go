package topology

import (
	"context"
	"fmt"
	"net"
	neturl "net/url"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// resolve gives every link and service its address and settings. A preview goes
// the same way with made-up addresses, so whatever loads can also boot.
func (c *Copy) resolve() error {
	if server := c.Topology.Server; server != nil {
		c.attach(server)
		return nil
	}
	if c.Topology.Compose != nil {
		_, err := c.resolveInside()
		if err == nil {
			_, _, err = c.composeSettings()
		}
		return err
	}
	if c.Supervisor == nil {
		if err := c.build(context.Background()); err != nil {
			return err
		}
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
	return nil
}

// decodeAs decodes the settings of a link or a service, and notes what they refer to.
func (c *Copy) decodeAs(name string, node *conf.Node, target conf.Validator) error {
	c.resolving = append(c.resolving, name)
	defer func() { c.resolving = c.resolving[:len(c.resolving)-1] }()
	vars := c.Vars(name)
	vars.build = c.builds[name]
	return vars.Decoder().Decode(node, target)
}

// Validate implements conf.Validator.
func (s *ServiceSpec) Validate() error {
	if s.Port > 65535 {
		return fmt.Errorf("there is no port %d", s.Port)
	}
	return nil
}

func (c *Copy) resolveService(name string) error {
	var spec ServiceSpec
	if err := c.decodeAs(name, c.Topology.Services.Get(name), &spec); err != nil {
		return err
	}
	if spec.Port != 0 || spec.Ready.NeedsPort() {
		if _, err := c.endpoint(name); err != nil {
			return err
		}
	}
	spec.Run.Env = c.Environ(spec.Variables)
	if spec.Ready.Run != nil {
		spec.Ready.Run.Env = spec.Run.Env
	}
	c.specs[name] = service.Spec{Name: name, Command: spec.Run, Ready: spec.Ready, Roots: c.Roots}
	return nil
}

// endpoint returns the address of a link or a service, making it on first use.
func (c *Copy) endpoint(name string) (e endpoint, err error) {
	if len(c.resolving) > 0 {
		user := c.resolving[len(c.resolving)-1]
		c.uses[user] = append(c.uses[user], name)
	}
	if known, ok := c.endpoints[name]; ok {
		return known, nil
	}
	if server := c.Topology.Server; server != nil {
		return e, server.lacks(name)
	}
	if c.outside {
		return e, fmt.Errorf("%s is not published, so this machine cannot reach it; publish its port on 127.0.0.1, or give a service a via", name)
	}
	if node := c.Topology.Links.Get(name); node != nil {
		e, err = c.openLink(name, node)
	} else if c.Topology.Compose != nil {
		e, err = c.containerEndpoint(name)
	} else {
		e, err = c.reservePort(c.Topology.Services.Get(name).Get("port"))
	}
	if err == nil {
		c.endpoints[name] = e
	}
	return e, err
}

func (c *Copy) checkFixed(node *conf.Node) error {
	if c.Topology.Copies() > 1 {
		return node.Pos.Errorf("copies cannot share a fixed address; set jobs: 1, or leave this out for a free port")
	}
	return nil
}

func (c *Copy) reservePort(fixed *conf.Node) (endpoint, error) {
	port := 1
	switch {
	case fixed != nil:
		if err := c.checkFixed(fixed); err != nil {
			return endpoint{}, err
		}
		if err := (conf.Decoder{Lookup: c.Topology.lookupEnv}).Decode(fixed, &port); err != nil {
			return endpoint{}, err
		}
	case c.Supervisor != nil:
		free, claim, err := service.ReservePort()
		if err != nil {
			return endpoint{}, err
		}
		port, c.claims = free, append(c.claims, claim)
	}
	addr := fmt.Sprintf("127.0.0.1:%d", port)
	return endpoint{"http://" + addr, addr}, nil
}

func (c *Copy) openLink(name string, node *conf.Node) (endpoint, error) {
	if slices.Contains(c.resolving, name) {
		return endpoint{}, fmt.Errorf("link %s refers to itself: %s -> %[1]s", name, strings.Join(c.resolving, " -> "))
	}
	var config hub.Config
	if err := c.decodeAs(name, node, &config); err != nil {
		return endpoint{}, err
	}
	if config.Listen.Fixed() {
		if err := c.checkFixed(node.Get("listen")); err != nil {
			return endpoint{}, err
		}
	}
	if c.Topology.RewriteURLs {
		config.RewriteURLsByDefault()
	}
	config.LearnSecrets()
	c.protocols[name] = config.Protocol()
	addr := "127.0.0.1:1"
	if c.Hub != nil {
		status, err := c.Hub.Open(name, config)
		if err != nil {
			return endpoint{}, node.Pos.Errorf("link %s: %w", name, err)
		}
		addr = relay.Dialable(status.Listen)
		c.trust.add(status.Trust)
	} else if c.Supervisor == nil && config.Protocol().Takes(toxics.Handshake) {
		c.trust.add("a preview's")
	}
	if compose := c.Topology.Compose; compose != nil {
		host, port, _ := net.SplitHostPort(string(config.Listen))
		if !config.Listen.Fixed() || net.ParseIP(host).IsLoopback() {
			return endpoint{}, node.Pos.Errorf(`link %s needs a port that other containers can reach, as in listen: ":9001"`, name)
		}
		addr = net.JoinHostPort(compose.server(), port)
	}
	url := config.URL(addr)
	if parameterOf := config.Protocol().CAParameter; c.Topology.Compose == nil && parameterOf != nil && parameterOf(url) != "" {
		ca, err := c.caFile()
		return endpoint{url + "&" + parameterOf(url) + "=" + neturl.PathEscape(ca), addr}, err
	}
	return endpoint{url, addr}, nil
}
