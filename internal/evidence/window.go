// Package evidence gathers what was recorded during a stretch of time.
package evidence

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/wait"
)

const (
	// LateWork is how long after a reply a service's log lines and calls still belong to that request.
	LateWork = 500 * time.Millisecond
	// LateEffect is how long a check waits for the requests that are still open, if its verdict depends on them.
	LateEffect = 10 * time.Second
)

// Window gathers what the links and the services recorded since it was opened.
type Window struct {
	// Scope, if set, limits the journal to requests with that baggage.
	Scope string

	network  control.Network
	services []*service.Service
	start    control.Cursor
	links    map[string]control.Link
	logs     LogMarks
}

// OpenWindow starts to watch a copy.
func OpenWindow(ctx context.Context, c *topology.Instance) (*Window, error) {
	w, err := WatchLinks(ctx, c.Network)
	if err != nil {
		return nil, err
	}
	w.services = c.Services
	w.logs = w.LogMarks()
	return w, nil
}

// WatchLinks starts to watch links alone.
func WatchLinks(ctx context.Context, network control.Network) (*Window, error) {
	links, err := network.Links(ctx)
	if err != nil {
		return nil, err
	}
	w := &Window{network: network, links: map[string]control.Link{}}
	for _, l := range links {
		w.links[l.Name] = l
	}
	w.start, err = network.Now(ctx)
	return w, err
}

// Link returns a link as it stood when the window opened.
func (w *Window) Link(name string) control.Link { return w.links[name] }

// linksWhere names the links for which changed holds.
func (w *Window) linksWhere(ctx context.Context, changed func(before, now control.Link) bool) (names []string, err error) {
	links, err := w.network.Links(ctx)
	for _, now := range links {
		if changed(w.links[now.Name], now) {
			names = append(names, now.Name)
		}
	}
	return names, err
}

// Crossed names the links that were used.
func (w *Window) Crossed(ctx context.Context) ([]string, error) {
	return w.linksWhere(ctx, func(before, now control.Link) bool {
		return now.Connections > before.Connections || now.FromClient > before.FromClient
	})
}

// Wire reads the journal.
func (w *Window) Wire(ctx context.Context) (*Wire, error) {
	page, err := w.network.Read(ctx, control.Query{After: w.start, Scope: w.Scope})
	if err != nil {
		return nil, err
	}
	return w.wireOf(ctx, page.Page)
}

func (w *Window) wireOf(ctx context.Context, page journal.Page) (*Wire, error) {
	wire := &Wire{Page: page}
	links, err := w.network.Links(ctx)
	for _, now := range links {
		if now.Unparsed > w.links[now.Name].Unparsed {
			wire.Unparsed = append(wire.Unparsed, now.Name)
		}
		wire.Remarks = append(wire.Remarks, Remarks(w.links[now.Name], now)...)
		if now.Held > 0 {
			wire.Holding = append(wire.Holding, now.Name)
		}
	}
	return wire, err
}

// WireSince reads what is new or has changed since a cursor that it returned before, or since the start if that is empty.
func (w *Window) WireSince(ctx context.Context, read control.Cursor) (_ *Wire, next control.Cursor, err error) {
	// The links are read first, since bytes that stop being held become an entry.
	wire, err := w.wireOf(ctx, journal.Page{})
	if err != nil {
		return nil, read, err
	}
	page, err := w.network.Read(ctx, control.Query{After: cmp.Or(read, w.start), Again: true, Scope: w.Scope})
	if err != nil {
		return nil, read, err
	}
	wire.Page = page.Page
	return wire, page.Next, nil
}

// Unparsed lists the links that carried bytes which no request fault could see.
func (w *Window) Unparsed(ctx context.Context) ([]string, error) {
	wire, err := w.wireOf(ctx, journal.Page{})
	return wire.Unparsed, err
}

// Settle gives requests that are still open a moment to end by themselves,
// since a link learns that a client left a little after the client does.
func (w *Window) Settle(ctx context.Context) {
	AwaitHandshakes(ctx, w.network)
	ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	wait.Until(ctx, func() bool {
		page, err := w.network.Read(ctx, control.Query{After: w.start, Limit: 100})
		return err != nil || !slices.ContainsFunc(page.Entries, func(e journal.Entry) bool { return e.IsRequest() && e.End == "" })
	})
}

// AwaitHandshakes gives the links a moment to learn that a captured program, which may have exited by now, refused their certificate.
func AwaitHandshakes(ctx context.Context, network control.Network) {
	wait.Within(ctx, time.Second, func() bool {
		links, _ := network.Links(ctx) // the next reader meets the error again
		return !slices.ContainsFunc(links, func(l control.Link) bool { return l.Captured != nil && l.Captured.Undecided })
	})
}

// AwaitEffects waits for a while until it is known what came of each request that counts.
func (w *Window) AwaitEffects(ctx context.Context, counts func(journal.Entry) bool) {
	wait.Within(ctx, LateEffect, func() bool {
		wire, err := w.Wire(ctx)
		return err != nil || !slices.ContainsFunc(wire.Entries, func(e journal.Entry) bool { return slices.Contains(e.Effects(), journal.Pending) && counts(e) })
	})
}

// Position is how far the journal has come.
func (w *Window) Position(ctx context.Context) control.Cursor {
	now, _ := w.network.Now(ctx) // the next reader meets the error again
	return now
}

// LogMarks is a place in each service's log.
type LogMarks map[string]int64

// LogMarks returns where the logs stand now.
func (w *Window) LogMarks() LogMarks {
	marks := LogMarks{}
	for _, s := range w.services {
		marks[s.Name()] = s.Log().Mark()
	}
	return marks
}

// Logs reads what each service printed.
func (w *Window) Logs() map[string]service.Excerpt { return w.LogsSince(w.logs) }

// LogsSince reads the logs that have a mark.
func (w *Window) LogsSince(marks LogMarks) map[string]service.Excerpt {
	logs := map[string]service.Excerpt{}
	for _, s := range w.services {
		if mark, found := marks[s.Name()]; found {
			logs[s.Name()] = s.Log().Since(mark)
		}
	}
	return logs
}

// Record copies the wire and the logs into a result, up to a size that a report can carry.
func (w *Window) Record(wire *Wire, result *report.Case) {
	const mostEntries, mostLines = 100, 100
	result.Wire = journal.Excerpt(wire.Entries, mostEntries)
	result.WireOmitted = len(wire.Entries) - len(result.Wire)
	for _, e := range result.Wire {
		e.Notice()
	}
	for _, e := range wire.Entries {
		if e.NamesUpstream {
			result.Note("Beware: " + LeadsRound(e.Link) + ".")
		}
	}
	for _, server := range wire.Lost {
		result.Note("The server " + server + " went during a case, with its journal.")
	}
	for _, note := range wire.Remarks {
		result.Note(note)
	}
	for name, excerpt := range w.Logs() {
		result.Logs = append(result.Logs, lastLines(name, excerpt, mostLines)...)
	}
	slices.SortStableFunc(result.Logs, func(a, b report.LogLine) int { return a.Time.Compare(b.Time) })
}

// lastLines gives each line the time at which its end arrived.
func lastLines(name string, excerpt service.Excerpt, most int) (lines []report.LogLine) {
	first := len(excerpt.Pieces)
	for count := 0; first > 0 && count <= most; count += strings.Count(excerpt.Pieces[first].Text, "\n") {
		first--
	}
	var line strings.Builder
	for i, piece := range excerpt.Pieces[first:] {
		for part := range strings.Lines(piece.Plain()) {
			line.WriteString(part)
			if strings.HasSuffix(part, "\n") || first+i == len(excerpt.Pieces)-1 {
				lines = append(lines, report.LogLine{Service: name, Time: piece.Time, Text: strings.TrimRight(line.String(), "\r\n")})
				line.Reset()
			}
		}
	}
	return lines[max(len(lines)-most, 0):]
}
