package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
)

const (
	defaultLimit = 1000
	streamPace   = 100 * time.Millisecond
	heartbeat    = 2 * time.Second
)

func (s *Server) journalQuery(r *http.Request, defaults journal.Query) (journal.Query, error) {
	values := r.URL.Query()
	after, afterErr := strconv.ParseUint(cmp.Or(values.Get("after"), fmt.Sprint(defaults.After)), 10, 64)
	limit, limitErr := strconv.ParseUint(cmp.Or(values.Get("limit"), fmt.Sprint(defaults.Limit)), 10, 31)
	eventsAfter, eventsErr := strconv.ParseUint(cmp.Or(values.Get("events_after"), fmt.Sprint(defaults.EventsAfter)), 10, 64)
	failed, failedErr := strconv.ParseBool(cmp.Or(values.Get("failed"), "false"))
	q := journal.Query{After: after, EventsAfter: eventsAfter, Limit: int(limit), Link: values.Get("link"), Scope: values.Get("scope"), Text: values.Get("text"), Failed: failed, Masked: true}
	for text := range strings.FieldsFuncSeq(values.Get("again"), func(r rune) bool { return r == ',' }) {
		seq, err := strconv.ParseUint(text, 10, 64)
		q.Again, afterErr = append(q.Again, seq), cmp.Or(afterErr, err)
	}
	if afterErr != nil || limitErr != nil || eventsErr != nil {
		return q, refuse(http.StatusBadRequest, "after and limit are whole numbers, and again is a list of them")
	}
	if failedErr != nil {
		return q, refuse(http.StatusBadRequest, "failed is true or false")
	}
	if q.Link != "" {
		if _, err := s.Hub.Link(q.Link); err != nil {
			return q, err
		}
	}
	// A scope that is not limited by baggage sees all traffic since it began.
	if scope, err := s.Hub.Scope(q.Scope, false); err == nil && !scope.Baggage {
		q.Scope, q.After = "", max(q.After, scope.Mark)
	}
	return q, nil
}

func (s *Server) readJournal(r *http.Request) (journal.Page, error) {
	q, err := s.journalQuery(r, journal.Query{Limit: defaultLimit})
	if err != nil {
		return journal.Page{}, err
	}
	return readWithEvents(s.Hub.Journal(), q), nil
}

func readWithEvents(j *journal.Journal, q journal.Query) journal.Page {
	page := j.Read(q)
	page.Events, page.EventMark = j.Events(q.EventsAfter, q.Link, q.Limit)
	page.Events = slices.DeleteFunc(page.Events, func(e journal.Event) bool {
		return q.Scope != "" && e.Scope != q.Scope || !strings.Contains(strings.ToLower(e.Fault), strings.ToLower(q.Text))
	})
	return page
}

// streamJournal sends server-sent events. It polls the journal, so the links do
// no work for a viewer, and a slow one can only fall behind.
func (s *Server) streamJournal(w http.ResponseWriter, r *http.Request) {
	_, eventMark := s.Hub.Journal().Events(0, "", 1)
	q, err := s.journalQuery(r, journal.Query{After: s.Hub.Journal().Mark(), EventsAfter: eventMark})
	if err != nil {
		s.fail(w, r, err)
		return
	}
	q.Limit, q.Failed, q.Text, q.Again = 0, false, "", nil // they would skip entries unannounced
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	follower := follower{journal: s.Hub.Journal(), query: q}
	ticks := time.Tick(streamPace)
	for sent := (time.Time{}); ; {
		if page := follower.next(); len(page.Entries)+len(page.Dropped)+len(page.Events) > 0 || time.Since(sent) > heartbeat {
			data, _ := marshal(page) // plain fields always encode
			_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
			if _, err := fmt.Fprintf(w, "data: %s\n", data); err != nil || control.Flush() != nil {
				return
			}
			sent = time.Now()
		}
		select {
		case <-ticks:
		case <-r.Context().Done():
			return
		}
	}
}

// follower reads a journal piece by piece. An entry is given once it has ended,
// and before that too if it stays open for long.
type follower struct {
	journal *journal.Journal
	query   journal.Query
	open    []openEntry
}

type openEntry struct {
	seq   uint64
	shown bool
}

func (f *follower) next() journal.Page {
	page := readWithEvents(f.journal, f.query)
	f.query.After, f.query.EventsAfter = page.Mark, page.EventMark
	var ready []journal.Entry
	var open []openEntry
	for _, o := range f.open {
		if o.shown && f.journal.IsOpen(o.seq) {
			open = append(open, o)
		} else if e, kept := f.journal.Entry(o.seq); kept {
			ready = append(ready, e.Shown())
			if e.End == "" {
				open = append(open, openEntry{o.seq, true})
			}
		}
	}
	for _, e := range page.Entries {
		if e.End == "" {
			open = append(open, openEntry{seq: e.Seq})
		}
	}
	f.open = open
	page.Entries = append(slices.DeleteFunc(page.Entries, func(e journal.Entry) bool { return e.End == "" }), ready...)
	slices.SortFunc(page.Entries, func(a, b journal.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return page
}
