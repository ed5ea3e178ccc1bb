package script

import (
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
)

// Watch is something that must notice a drill's faults, such as an alert.
type Watch struct {
	Pos conf.Pos
	probe.Action
	Fires       *checks.Checks `key:"fires,required" doc:"What it shows while it fires; with no http or run, only calls and logs"`
	Stops       *checks.Checks `key:"stops" doc:"What shows that it has stopped; the default is that fires no longer holds"`
	Within      time.Duration  `key:"within" doc:"How soon after the first fault it must fire"`
	StopsWithin time.Duration  `key:"stops_within" doc:"How soon after the last fault's end it must stop"`
}

// Watch decodes one, and checks it against the topology.
func (s *Site) Watch(n *conf.Node) (*Watch, error) {
	w := new(Watch)
	if err := s.Vars.Decoder().Decode(n, w); err != nil {
		return nil, err
	}
	if w.HasOutput() {
		if _, err := verbOf(n); err != nil {
			return nil, err
		}
	}
	if w.StopsWithin > 0 && !w.CanStop() {
		return nil, n.Pos.Errorf("a call or a log line is never taken back, so stops_within needs stops: what shows that it has stopped")
	}
	err := w.Check()
	for _, shown := range []*checks.Checks{w.Fires, w.Stops} {
		if shown != nil && err == nil {
			err = shown.Fit("a watch with no http or run", &w.Action, s.Instance)
		}
		if err == nil && s.Instance.Topology.Borrowed() {
			err = shown.NeedsOwnInstance()
		}
	}
	return w, n.Pos.Wrap(err)
}

// CanStop reports whether anything could show that it has.
func (w *Watch) CanStop() bool {
	return w.Stops != nil || !w.Fires.ReadsCalls() && !w.Fires.ReadsLogs()
}
