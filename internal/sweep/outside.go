package sweep

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// runForReal is the one run of a captured sweep that the outside sees. All later ones get what it recorded.
func (s *sweeper) runForReal(ctx context.Context, seat *seat) error {
	s.Progress.Say("The first run is real. After it, calls beyond this machine are answered from its recording, and those to this machine are made many times, writes included.")
	settings, tape := &s.Target.Topology.Capturing, new(har.Tape)
	*settings = hub.Capturing{Opened: []string{"*"}, Repeating: true, Live: s.Live}
	for {
		settings.Recorder = new(har.Recorder)
		o, runErr := s.learningRun(ctx, seat, nil, 0)
		seat.Discard() // its connections lead outside
		if err := settings.Recorder.AddTo(tape); err != nil {
			return fmt.Errorf("%w; --live HOST repeats the calls to a host in place of recording them", err)
		}
		if err := cmp.Or(ctx.Err(), s.checkOutside(o)); err != nil {
			return err
		}
		for _, note := range o.uncaptured {
			s.Progress.Say(note)
			s.note(note)
		}
		settings.Tape = tape
		// A run that a refused certificate has spoilt is made again. What it got from the outside is played back.
		if s.leaveUnopened(o.linksAfter) {
			continue
		}
		settings.Recorder, settings.Steady = nil, map[string]bool{}
		for _, l := range o.linksAfter {
			settings.Steady[l.Name] = true
		}
		if runErr == nil {
			s.sayWhatIsPlayed(o.linksAfter)
		}
		return runErr
	}
}

func (s *sweeper) isPlayed(l control.Link) bool {
	return l.Captured != nil && l.Captured.Outside && !hosts.AnyCovers(s.Live, l.Captured.To)
}

// checkOutside refuses to go on if a call that left the machine cannot be played back.
func (s *sweeper) checkOutside(o *observation) error {
	for _, l := range o.linksAfter {
		if l.Captured == nil || hosts.AnyCovers(s.Live, l.Captured.To) {
			continue
		}
		var entries []journal.Entry
		if o.wire != nil {
			entries = evidence.Calls(o.wire.Entries, l.Name, nil)
		}
		what := ""
		switch {
		case slices.ContainsFunc(entries, isForProxy):
			what = "is a proxy, which hides what is called through it. Unset HTTP_PROXY and HTTPS_PROXY if they are not needed"
		case !l.Captured.Outside:
		case l.Captured.Unopened != "":
			what = "has TLS that cannot be opened, since " + l.Captured.Unopened
		case l.FromClient+l.FromUpstream > 0 && (l.Unparsed > 0 || !l.Protocol().Takes(toxics.HTTP)):
			what = "is beyond this machine, and speaks " + l.Protocol().Title + ", where only HTTP can be played back"
		case slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.Status == http.StatusSwitchingProtocols }):
			what = "is beyond this machine, and switches from HTTP to another protocol, which cannot be played back"
		}
		if what != "" {
			return fmt.Errorf("%s %s. The sweep has stopped after one run. If it may be called many times, writes included, add --live %[1]s", l.Captured.To, what)
		}
	}
	return nil
}

func isForProxy(e journal.Entry) bool {
	return e.Method == http.MethodConnect || strings.HasPrefix(e.Target, "http://")
}

// leaveUnopened reports whether there is a link whose TLS has only now turned out not to open.
func (s *sweeper) leaveUnopened(links []control.Link) (found bool) {
	settings := &s.Target.Topology.Capturing
	for _, l := range links {
		if l.Captured != nil && l.Captured.Unopened != "" && !slices.Contains(settings.Unopened, l.Captured.To) {
			settings.Unopened, found = append(settings.Unopened, l.Captured.To), true
			remark := evidence.Remarks(l, l)[0]
			s.Progress.Say(remark)
			s.note(remark)
		}
	}
	return found
}

func (s *sweeper) sayWhatIsPlayed(links []control.Link) {
	var played, live []string
	for _, l := range links {
		if s.isPlayed(l) {
			played = append(played, l.Name)
		} else if l.Connections > 0 {
			live = append(live, l.Name)
		}
	}
	if played != nil {
		s.Progress.Say("Played back: " + report.Shorten(strings.Join(played, ", "), 500))
	}
	if live != nil {
		s.Progress.Say("Live, so writes will be repeated: " + report.Shorten(strings.Join(live, ", "), 500))
	}
}

func unrecorded(miss string) error {
	return fmt.Errorf("the runs do not all make the same calls, and a write that the first did not make is never sent. "+
		"Reset its state with --before, or add --live HOST if that may be called many times. %s", miss)
}
