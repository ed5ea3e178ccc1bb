package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
)

// decodeAs decodes the settings of a link or a service, and notes what they refer to.
func (c *Instance) decodeAs(name string, node *conf.Node, target conf.Validator) error {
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

// endpoint returns the address of a link or a service, making it on first use.
func (c *Instance) endpoint(name string) (e endpoint, err error) {
	if len(c.resolving) > 0 {
		user := c.resolving[len(c.resolving)-1]
		c.uses[user] = append(c.uses[user], name)
	}
	if known, ok := c.endpoints[name]; ok {
		return known, nil
	}
	e, err = c.place.newEndpoint(c, name)
	if err == nil {
		c.endpoints[name] = e
	}
	return e, err
}

func (c *Instance) checkFixed(node *conf.Node) error {
	if c.Topology.Copies() > 1 {
		return node.Pos.Errorf("copies cannot share a fixed address; set jobs: 1, or leave this out for a free port")
	}
	return nil
}

func (c *Instance) reservePort(fixed *conf.Node) (_ endpoint, err error) {
	var port int
	if fixed == nil {
		port, err = c.machine.freePort(c)
	} else {
		err = cmp.Or(c.checkFixed(fixed), conf.Decoder{Lookup: c.Topology.lookupEnv}.Decode(fixed, &port))
	}
	addr := fmt.Sprintf("127.0.0.1:%d", port)
	return endpoint{"http://" + addr, addr}, err
}

func (c *Instance) openLink(name string, node *conf.Node) (config hub.Config, addr string, err error) {
	if slices.Contains(c.resolving, name) {
		return config, "", fmt.Errorf("link %s refers to itself: %s -> %[1]s", name, strings.Join(c.resolving, " -> "))
	}
	if err := c.decodeAs(name, node, &config); err != nil {
		return config, "", err
	}
	if config.Listen.Fixed() {
		if err := c.checkFixed(node.Get("listen")); err != nil {
			return config, "", err
		}
	}
	if c.Topology.RewriteURLs {
		config.RewriteURLsByDefault()
	}
	config.LearnSecrets()
	c.protocols[name] = config.Protocol()
	addr, trust, err := c.open(name, config)
	if err != nil {
		return config, "", node.Pos.Errorf("link %s: %w", name, err)
	}
	c.trust.add(trust)
	return config, addr, nil
}
