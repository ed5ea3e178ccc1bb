package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/fleet"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

// Recount makes a drill's report of what was done on some servers over the last while. It judges nothing.
func Recount(ctx context.Context, servers fleet.Servers, since time.Duration) (*report.Report, error) {
	page, err := servers.Journal(ctx, journal.Query{})
	if err != nil {
		return nil, err
	}
	placed, err := servers.Faults(ctx)
	if err != nil {
		return nil, err
	}
	from := page.Time.Add(-since)
	calls := slices.DeleteFunc(slices.Clone(page.Entries), func(e journal.Entry) bool { return e.Start.Before(from) })
	faults := slices.DeleteFunc(faultsOf(page.Events, page.Time), func(f report.Fault) bool { return f.To.Before(from) })
	if len(calls)+len(faults) == 0 {
		return nil, fmt.Errorf("the journal has no call and no fault from the last %s", conf.FormatDuration(since))
	}
	// The time before anything happened would only squeeze the rest.
	first := page.Time
	for i := range faults {
		first = slices.MinFunc([]time.Time{first, faults[i].From}, time.Time.Compare)
		for _, status := range placed {
			if faults[i].To.Equal(page.Time) && status.Fault.String() == faults[i].Fault {
				faults[i].Hits = status.Hits
			}
		}
		faults[i].Fired = faults[i].Hits > 0
	}
	if len(calls) > 0 && calls[0].Start.Before(first) {
		first = calls[0].Start
	}
	from = slices.MaxFunc([]time.Time{from, first}, time.Time.Compare)

	c := report.Case{Replay: "by hand", Case: "the last " + conf.FormatDuration(since), Verdict: report.Pass, Started: from, Seconds: page.Time.Sub(from).Seconds(), Faults: faults}
	c.Drill, c.Wire = drillOf(calls, faults, from, page.Time), journal.Excerpt(calls, 100)
	c.WireOmitted = len(calls) - len(c.Wire)
	result := report.New(0)
	result.Command, result.Cases, result.Notes = "report", []report.Case{c}, []string{"This is a record, and nothing in it was judged."}
	if page.Dropped != nil && len(calls) == len(page.Entries) {
		result.Notes = append(result.Notes, "The journal has dropped its oldest entries, so the earliest calls are missing.")
	}
	for _, server := range page.Lost {
		result.Notes = append(result.Notes, server+" does not answer, so its part is missing.")
	}
	result.Finish()
	result.Started, result.Seconds = from, c.Seconds
	return result, nil
}

// faultsOf pairs starts with ends. What one scope has put on several servers is one fault.
func faultsOf(events []journal.Event, now time.Time) (faults []report.Fault) {
	places, servers := map[string]int{}, map[int]int{} // by server and id; and how many still have each
	inScope := map[string]int{}
	for _, e := range events {
		i, known := places[e.Server+" "+e.ID]
		switch same, shared := inScope[e.Scope+" "+e.Fault]; {
		case e.What == journal.Ended && known:
			faults[i].Hits += e.Hits
			if servers[i]--; servers[i] == 0 {
				faults[i].To = e.Time
			}
		case e.What != journal.Started:
		case shared && e.Server != "" && servers[same] > 0:
			places[e.Server+" "+e.ID] = same
			servers[same]++
		default:
			i = len(faults)
			places[e.Server+" "+e.ID], inScope[e.Scope+" "+e.Fault], servers[i] = i, i, 1
			faults = append(faults, report.Fault{Fault: e.Fault, From: e.Time, To: now})
		}
	}
	return faults
}

func drillOf(calls []journal.Entry, faults []report.Fault, from, to time.Time) *report.Drill {
	const bucketCount = 120
	d := &report.Drill{Began: from, ByHand: true, NothingExpected: true, Interval: to.Sub(from).Seconds() / bucketCount}
	between := func(start, end time.Time) report.Probes {
		var samples []sample
		for _, e := range calls {
			if !e.Start.Before(start) && e.Start.Before(end) {
				samples = append(samples, sample{end: e.Duration(), healthy: !e.Failed(), expected: e.Faults != nil})
			}
		}
		return summarize(samples)
	}
	width := to.Sub(from)/bucketCount + 1
	for start := from; start.Before(to); start = start.Add(width) {
		if probes := between(start, start.Add(width)); probes.Total() > 0 {
			d.Buckets = append(d.Buckets, report.Bucket{From: start.Sub(from).Seconds(), To: (start.Sub(from) + width).Seconds(), Probes: probes})
		}
	}
	moments := []time.Time{from, to}
	for _, f := range faults {
		moments = append(moments, f.From, f.To)
	}
	slices.SortFunc(moments, time.Time.Compare)
	// Faults that were injected together begin one phase.
	moments = slices.CompactFunc(moments[slices.IndexFunc(moments, from.Equal):], func(a, b time.Time) bool { return a.Sub(b).Abs() < 5*time.Millisecond })
	for i, start := range moments[:len(moments)-1] {
		end := moments[i+1]
		phase := report.Phase{Name: report.ClearedPhase, From: start.Sub(from).Seconds(), To: end.Sub(from).Seconds(), Probes: between(start, end)}
		var held []string
		for _, f := range faults {
			if middle := start.Add(end.Sub(start) / 2); f.From.Before(middle) && f.To.After(middle) {
				held = append(held, f.Fault)
			}
		}
		if held != nil {
			phase.Name, phase.Cause = report.FaultPhase, strings.Join(held, ", ")
		} else if i == 0 {
			phase.Name = report.BaselinePhase
		}
		d.Phases = append(d.Phases, phase)
	}
	return d
}
