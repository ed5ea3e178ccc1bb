package topology

import (
	"slices"

	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/hub"
)

// Captures reports whether the calls of its services and run steps are brought to links.
func (t *Topology) Captures() bool {
	return t.Capture || t.Links != nil && slices.ContainsFunc(t.Links.Pairs, func(p conf.Pair) bool { return p.Value.Get("capture") != nil })
}

func (t *Topology) checkCapture() error {
	if t.Captures() && (t.Compose != nil || t.Server != nil) {
		return t.node.Pos.Errorf("only programs that faultproxy starts itself can be captured, and not those of a compose stack or a server")
	}
	return nil
}

// Watch notes, while files are read, that something will look at a link's requests. If it is captured, its TLS is then opened from the start.
func (c *Instance) Watch(link string) {
	if t := c.Topology; c == t.Preview && t.Captures() && !slices.Contains(t.watched, link) {
		t.watched = append(t.watched, link)
	}
}

func (c *Instance) startCapture() error {
	t := c.Topology
	if !t.Captures() {
		return nil
	}
	if !t.NeverOpensTLS {
		c.trust.add(certs.Trusted().PEM())
	}
	if c.Hub == nil {
		return nil
	}
	settings := t.Capturing
	settings.Opened = slices.Concat(settings.Opened, t.watched)
	c.Capture = capture.New(c.Hub)
	return c.Hub.StartCapturing(settings)
}

// nameServices has a call to a service cross a link with that service's name.
func (c *Instance) nameServices() error {
	for _, name := range c.Topology.Services.Keys() {
		if c.Capture == nil {
			break
		}
		e := c.endpoints[name]
		if _, err := c.Hub.Open(name, hub.Config{Capture: hosts.Name(e.field("host").Text, e.field("port").Text)}); err != nil {
			return err
		}
	}
	return nil
}

// Rewind comes before each run of the probe, which is to get a recording's replies from their start.
func (c *Instance) Rewind() {
	if c.Hub != nil {
		c.Hub.Rewind()
	}
}

// Uncaptured says what has not been captured, if anything was to be.
func (c *Instance) Uncaptured() []string {
	if c.Capture == nil {
		return nil
	}
	return c.Capture.Notes()
}

// StandInFor names the captured link whose stub or upstream takes the place of a host beyond this machine, or returns "".
func (t *Topology) StandInFor(host, port string) string {
	for _, name := range t.Links.Keys() {
		link := t.Links.Get(name)
		pattern, replaced := link.Get("capture"), link.Get("stub") != nil || link.Get("upstream") != nil
		if pattern != nil && replaced && !hosts.IsLoopback(host) && hosts.Covers(pattern.Text, hosts.Name(host, port)) {
			return name
		}
	}
	return ""
}
