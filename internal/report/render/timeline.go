package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
)

// event is one row of a case's timeline.
type event struct {
	Lane, Text, Output string
	Bad                bool
	from, to           time.Time

	At          string
	Left, Width float64 // of its bar, in percent
}

func after(start time.Time, seconds float64) time.Time {
	return start.Add(time.Duration(seconds * float64(time.Second)))
}

// timeline puts a case's faults, steps, wire and logs in order on one axis.
func timeline(c *report.Case) []event {
	var events []event
	for _, f := range c.Faults {
		events = append(events, event{Lane: "fault", Text: f.String(), Bad: !f.Fired, from: f.From, to: f.To})
	}
	for i, r := range c.Receipts {
		e := event{Lane: "fault", Text: report.ReceiptText(r), Bad: r.Confirmed.IsZero(), from: r.Sent, to: r.Confirmed}
		if next := slices.IndexFunc(c.Receipts[i+1:], func(other service.Receipt) bool { return other.Service == r.Service }); next >= 0 && r.Action.Undo() != "" {
			e.to = c.Receipts[i+1+next].Sent // the bar is the whole outage
		}
		events = append(events, e)
	}
	for _, s := range c.Steps {
		events = append(events, event{Lane: "step", Text: s.Step, from: s.Start, to: after(s.Start, s.Seconds)})
		if s.Outcome != "" {
			events = append(events, event{Lane: "output", Text: s.Outcome, Output: s.Output, from: after(s.Start, s.Seconds)})
		}
	}
	for _, e := range c.Wire {
		events = append(events, event{Lane: "wire", Text: e.String(), Bad: e.Failed(), from: e.Start, to: after(e.Start, e.Seconds)})
	}
	for _, l := range c.Logs {
		events = append(events, event{Lane: "log", Text: l.Service + " | " + l.Text, from: l.Time})
	}
	if len(events) == 0 {
		return nil
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.from.Compare(b.from) })
	start, span := events[0].from, time.Microsecond
	for _, e := range events {
		span = max(span, e.from.Sub(start), e.to.Sub(start))
	}
	for i := range events {
		e := &events[i]
		e.At = fmt.Sprintf("%.3f", e.from.Sub(start).Seconds())
		e.Left = float64(1000*e.from.Sub(start)/span) / 10
		e.Width = float64(1000*max(e.to.Sub(e.from), 0)/span) / 10
	}
	return events
}
