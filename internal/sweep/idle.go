package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

func (s *sweeper) idleLinks() []string {
	return slices.DeleteFunc(s.links.names(), func(name string) bool {
		_, called := s.called.Load(name)
		return called || s.links.named(name).Captured != nil && s.Target.Topology.Links.Get(name) == nil
	})
}

// reportIdleLinks tells of the links that nothing called. A user who gave one on the command line believes it tested.
func (s *sweeper) reportIdleLinks(ctx context.Context, done []*attempt) {
	if s.Target.command == nil {
		if idle := s.idleLinks(); len(idle) > 0 {
			s.note("Not swept, since the probe never called them: " + strings.Join(idle, ", ") + ".")
		}
		return
	}
	// It may be a fallback's, which only a case that this shard or selection lacks would bring out.
	for _, t := range trialsOf(s.healthy.calls, s.healthy, s.Deadline) {
		ran := slices.ContainsFunc(done, func(other *attempt) bool { return other.call == t.call && other.exactName() == t.exactName() })
		if !ran && t.when == report.Always && !t.mode.slow && len(s.idleLinks()) > 0 && !s.halted.Load() {
			s.runAlone(ctx, &attempt{trial: t})
		}
	}
	if idle := s.idleLinks(); len(idle) > 0 && ctx.Err() == nil && !s.halted.Load() {
		s.result.Error = fmt.Sprintf("nothing called --link %s, so that upstream was not tested. Check that the program takes its address "+
			"from that variable, or leave the link out", strings.Join(idle, ", --link "))
	}
}
