// Package console is the commands that work a running server by hand.
package console

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/fleet"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Console prints for a person, or as one JSON value to a line.
type Console struct {
	Server fleet.Servers
	Out    io.Writer
	JSON   bool
}

func show[T any](c *Console, value T, text string) {
	if c.JSON {
		_ = json.NewEncoder(c.Out).Encode(value)
	} else {
		_, _ = io.WriteString(c.Out, report.Printable(text))
	}
}

func table(rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	return out.String()
}

func describe(f control.FaultStatus) string {
	if f.Servers == 0 {
		return f.Fault.String()
	}
	return f.Fault.String() + " on " + report.Count(f.Servers, "server")
}

// describeShare is for a fault that is in place. One that has ended may have been on several servers in turn.
func (c *Console) describeShare(f control.FaultStatus) string {
	if several, isFleet := c.Server.(*fleet.Fleet); isFleet && f.Servers < len(several.Names()) {
		return fmt.Sprintf("%s on %d of %d servers", f.Fault, f.Servers, len(several.Names()))
	}
	return describe(f)
}

func timeLeft(f control.FaultStatus) string {
	switch {
	case f.Expired:
		return "expired"
	case f.Expires.IsZero():
		return "until cleared"
	}
	return max(time.Until(f.Expires), 0).Round(time.Second).String()
}

// Status prints the links, the faults and the scopes.
func (c *Console) Status(ctx context.Context) error {
	var status struct {
		Links   []control.Link        `json:"links"`
		Faults  []control.FaultStatus `json:"faults"`
		Scopes  []control.ScopeStatus `json:"scopes"`
		Servers []string              `json:"servers,omitempty"`
	}
	var err error
	status.Links, err = c.Server.Links(ctx)
	if err != nil {
		return err
	}
	status.Faults, err = c.Server.Faults(ctx)
	if err != nil {
		return err
	}
	status.Scopes, err = c.Server.Scopes(ctx)
	if err != nil {
		return err
	}
	links := [][]string{{"LINK", "ADDRESS", "UPSTREAM", "OPEN", "STATE"}}
	for _, l := range status.Links {
		state := cmp.Or(l.Refusing, "up")
		if l.Refusing == "upstream" {
			state = "cannot reach its upstream"
		}

		links = append(links, []string{l.Name, l.URL, cmp.Or(l.Upstream, "stub"), fmt.Sprint(l.Open), state})
	}
	faults := [][]string{{"ID", "HITS", "LEFT", "SCOPE", "FAULT"}}
	for _, f := range status.Faults {
		faults = append(faults, []string{f.ID, fmt.Sprint(f.Hits), timeLeft(f), cmp.Or(f.Scope, "-"), c.describeShare(f)})
	}
	if len(faults) == 1 {
		faults = [][]string{{"no faults"}}
	}
	heading := ""
	if several, isFleet := c.Server.(*fleet.Fleet); isFleet {
		status.Servers = several.Names()
		heading = report.Count(len(status.Servers), "server") + ": " + strings.Join(status.Servers, ", ") + "\n\n"
	}
	show(c, status, heading+table(links)+"\n"+table(faults))
	return nil
}

// Clear ends faults by id or by link, or a scope's; given nothing, it ends them all.
func (c *Console) Clear(ctx context.Context, targets []string, scope string) error {
	links, err := c.Server.Links(ctx)
	if err != nil {
		return err
	}
	cleared := []control.FaultStatus{}
	defer func() {
		if err == nil || len(cleared) > 0 {
			show(c, cleared, describeCleared(cleared))
		}
	}()
	if scope != "" {
		var closed control.ScopeStatus
		closed, err = c.Server.CloseScope(ctx, scope)
		cleared = append(cleared, closed.Faults...)
	} else if len(targets) == 0 {
		cleared, err = c.Server.ClearAll(ctx, "")
	}
	for _, target := range targets {
		if err != nil {
			break
		}
		var some []control.FaultStatus
		isLink := slices.ContainsFunc(links, func(l control.Link) bool { return l.Name == target })
		if isLink || strings.Trim(target, "0123456789") != "" {
			some, err = c.Server.ClearAll(ctx, target)
		} else if one, clearErr := c.Server.Clear(ctx, target); clearErr != nil {
			err = clearErr
		} else {
			some = append(some, one)
		}
		cleared = append(cleared, some...)
	}
	return err
}

func describeCleared(faults []control.FaultStatus) string {
	if len(faults) == 0 {
		return "there was no fault to clear\n"
	}
	var out strings.Builder
	for _, f := range faults {
		fmt.Fprintf(&out, "cleared %s after %s\n", describe(f), report.Count(f.Hits, "hit"))
	}
	return out.String()
}

// Tail prints the last entries of the journal, and then follows it until ctx ends.
func (c *Console) Tail(ctx context.Context, q journal.Query, match *toxics.Match, follow bool) error {
	if err := evidence.CheckJournalMatch(match); err != nil {
		return err
	}
	wanted := func(e journal.Entry) bool {
		return match == nil || len(evidence.Calls([]journal.Entry{e}, e.Link, match)) > 0
	}
	last, withEvents := q.Limit, match == nil && q.Scope == ""
	q.Limit = max(last, 1)
	if match != nil {
		q.Limit = 0
	}
	page, err := c.Server.Journal(ctx, q)
	if err != nil {
		return err
	}
	entries := slices.DeleteFunc(page.Entries, func(e journal.Entry) bool { return !wanted(e) })
	lines := linesOf(journal.Page{Entries: entries, Events: page.Events}, wanted, withEvents)
	c.print(lines[max(len(lines)-last, 0):])
	if !follow {
		return nil
	}
	q.After, q.EventsAfter, q.Limit = page.Mark, page.EventMark, 0
	return c.Server.Follow(ctx, q, func(page journal.Page) { c.printPage(page, wanted, withEvents) })
}

// line is an entry or an event.
type line struct {
	at    time.Time
	value fmt.Stringer
}

// event has a key of its own in JSON, so that it is never read as an entry.
type event struct {
	journal.Event `json:"event"`
}

func linesOf(page journal.Page, wanted func(journal.Entry) bool, withEvents bool) (lines []line) {
	for _, e := range page.Entries {
		if wanted(e) {
			lines = append(lines, line{e.Start, e})
		}
	}
	for _, e := range page.Events {
		if withEvents {
			lines = append(lines, line{e.Time, event{e}})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	return lines
}

func (c *Console) print(lines []line) {
	out := bufio.NewWriter(c.Out)
	defer out.Flush()
	buffered := &Console{Out: out, JSON: c.JSON}
	for _, l := range lines {
		show(buffered, l.value, l.at.Local().Format("15:04:05.000 ")+l.value.String()+"\n")
	}
}

func (c *Console) printPage(page journal.Page, wanted func(journal.Entry) bool, withEvents bool) {
	if len(page.Dropped) > 0 {
		show(c, map[string][]string{"dropped": page.Dropped}, "(entries were dropped before they could be shown)\n")
	}
	c.print(linesOf(page, wanted, withEvents))
}
