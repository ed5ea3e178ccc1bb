package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// readPatience is longer than that for other calls, since a journal may be large.
const readPatience = 15 * time.Second

// own makes a server's page one that can be merged: its entries say whose they are, have numbers apart from the others', and go by this machine's clock.
func (m *member) own(page journal.Page) journal.Page {
	const ownBits, sameClock = 40, time.Second
	behind := time.Since(page.Time)
	if behind.Abs() < sameClock { // the time that the answer took says more than that does
		behind = 0
	}
	for i := range page.Entries {
		e := &page.Entries[i]
		e.Server, e.Start = m.name(), e.Start.Add(behind)
		e.Seq, e.Conn = e.Seq|uint64(m.index)<<ownBits, e.Conn|uint64(m.index)<<ownBits
	}
	for i := range page.Events {
		e := &page.Events[i]
		e.Server, e.Time = m.name(), e.Time.Add(behind)
	}
	page.Time = page.Time.Add(behind)
	return page
}

func mergePages(pages []journal.Page, limit int) journal.Page {
	merged := journal.Page{Entries: []journal.Entry{}, Time: time.Now()}
	for _, page := range pages {
		merged.Entries, merged.Events = append(merged.Entries, page.Entries...), append(merged.Events, page.Events...)
		merged.Dropped = append(merged.Dropped, page.Dropped...)
	}
	slices.SortStableFunc(merged.Entries, func(a, b journal.Entry) int { return a.Start.Compare(b.Start) })
	slices.SortStableFunc(merged.Events, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })
	if limit > 0 {
		merged.Entries, merged.Events = merged.Entries[max(len(merged.Entries)-limit, 0):], merged.Events[max(len(merged.Events)-limit, 0):]
	}
	return merged
}

// places is a cursor taken apart: how many members there were, and the cursor of each that was present.
type places struct {
	Known int
	At    map[int]control.Cursor
}

func (p places) cursor() control.Cursor {
	text, _ := json.Marshal(p) // numbers and text always encode
	return control.Cursor(text)
}

func (f *Fleet) everyMember() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.members)
}

// Now implements control.Network.
func (f *Fleet) Now(ctx context.Context) (control.Cursor, error) {
	members := f.everyMember()
	answers, err := accepted(ask(ctx, f, members, patience, func(ctx context.Context, m *member) (control.Cursor, error) { return m.Now(ctx) }))
	now := places{len(members), map[int]control.Cursor{}}
	for _, a := range answers {
		now.At[a.index] = a.value
	}
	return now.cursor(), err
}

// Read implements control.Network. The page names the servers that were there since the cursor, and have gone.
func (f *Fleet) Read(ctx context.Context, q control.Query) (control.Page, error) {
	from := places{At: map[int]control.Cursor{}}
	_ = json.Unmarshal([]byte(q.After), &from) // an empty cursor is the start
	members := f.everyMember()
	for _, m := range members[from.Known:] {
		from.At[m.index] = control.CursorAt(m.start)
	}
	from.Known = len(members)
	members = slices.DeleteFunc(members, func(m *member) bool { return from.At[m.index] == "" })
	var pages []journal.Page
	for _, a := range ask(ctx, f, members, readPatience, func(ctx context.Context, m *member) (control.Page, error) {
		own := q
		own.After = from.At[m.index]
		page, err := m.Read(ctx, own)
		return control.Page{Page: m.own(page.Page), Next: page.Next}, err
	}) {
		if a.err != nil {
			return control.Page{}, a.err
		}
		pages, from.At[a.index] = append(pages, a.value.Page), a.value.Next
	}
	merged := mergePages(pages, q.Limit)
	for _, m := range members {
		if f.isLost(m) {
			merged.Lost = append(merged.Lost, m.name())
		}
	}
	return control.Page{Page: merged, Next: from.cursor()}, nil
}

// Journal merges the servers' own. Marks mean nothing across them, so Follow goes on from where this has read to.
func (f *Fleet) Journal(ctx context.Context, q journal.Query) (journal.Page, error) {
	answers, err := accepted(ask(ctx, f, f.present(), readPatience, func(ctx context.Context, m *member) (journal.Page, error) {
		page, err := m.Journal(ctx, q)
		return m.own(page), err
	}))
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range answers {
		a.mark, a.eventMark = a.value.Mark, a.value.EventMark
	}
	merged := mergePages(values(answers), q.Limit)
	for _, m := range f.members {
		if m.lost != nil {
			merged.Lost = append(merged.Lost, m.name())
		}
	}
	return merged, err
}

// Follow hands over the pages of each server, one at a time, until ctx ends.
func (f *Fleet) Follow(ctx context.Context, q journal.Query, see func(journal.Page)) error {
	// A server that has yet to get the scope would take its name for baggage.
	if own, err := f.Scope(ctx, q.Scope); err == nil && !own.Baggage {
		q.Scope = ""
	}
	var following sync.WaitGroup
	defer following.Wait()
	var seeing sync.Mutex
	follow := func(m *member, q journal.Query) {
		err := m.Follow(ctx, q, func(page journal.Page) {
			seeing.Lock()
			defer seeing.Unlock()
			see(m.own(page))
		})
		if _, refused := errors.AsType[*apiclient.Error](err); err != nil && !refused {
			f.lose(m, errors.New("its journal has ended"))
		}
	}
	for followed := 0; ; {
		f.mu.Lock()
		for _, m := range f.members[followed:] {
			own := q
			if own.After, own.EventsAfter = m.mark, m.eventMark; m.lost == nil {
				following.Go(func() { follow(m, own) })
			}
		}
		followed = len(f.members)
		f.mu.Unlock()
		if !wait.Sleep(ctx, pace/10) {
			return nil
		}
	}
}
