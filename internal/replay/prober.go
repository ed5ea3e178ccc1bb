package replay

import (
	"context"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Prober runs a replay's probe on one copy, for commands that judge it in their own way.
type Prober struct {
	replay *Replay
	site   *site
}

// Prober returns the replay's probe on a copy. purpose seeds its ${random}.
func (r *Replay) Prober(c *topology.Instance, purpose string) *Prober {
	return &Prober{r, &site{copy: c, vars: c.Vars(purpose), probe: r.Probe}}
}

// Vars is the probe's variables.
func (p *Prober) Vars() *topology.Vars { return p.site.vars }

// Next returns the probe with fresh values put in. Zero keeps its own timeout.
func (p *Prober) Next(timeout time.Duration) (*Action, error) {
	action, err := p.site.decodeProbe()
	if timeout > 0 {
		action.Timeout = timeout
	}
	return &action, err
}

// Checks decodes healthy, or a case's expect.
func (p *Prober) Checks(node *conf.Node) (*Checks, error) {
	checks := new(Checks)
	return checks, p.site.vars.Decoder().Decode(node, checks)
}

// Until tries at a slowing pace, at least once, and reports whether done came true within limit.
func Until(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return until(ctx, done)
}
