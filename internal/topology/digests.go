package topology

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// DigestKey is that of every digest which this process asks for.
var DigestKey = rand.Text()

// NeedDigest notes that a check is about a part of the request bodies on a link.
func (c *Instance) NeedDigest(link string, path conf.Path) {
	t := c.Topology
	if c == t.Preview && !slices.ContainsFunc(t.digests, func(d toxics.Digest) bool { return d.Link == link && d.Path.String() == path.String() }) {
		t.digests = append(t.digests, toxics.Digest{Link: link, Path: path, Key: DigestKey})
	}
}

// StartDigests has the links journal those parts' sums from now on, unless they do already.
func (c *Instance) StartDigests(ctx context.Context) error {
	if c.digesting || len(c.Topology.digests) == 0 {
		return nil
	}
	scope, err := c.Network.OpenScope(ctx, control.ScopeSpec{Digests: c.Topology.digests})
	if err == nil {
		c.digesting = true
		c.cleanups = append(c.cleanups, func() { _, _ = c.Network.CloseScope(context.WithoutCancel(ctx), scope.Name) }) // it has a lease
	}
	return err
}
