package journal

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// The journal drops its oldest entries past either limit.
const (
	DefaultSize = 50_000
	maxBytes    = 64 << 20
)

// Journal is a bounded record, safe for concurrent use.
type Journal struct {
	size int

	mu      sync.Mutex
	entries []*Entry // oldest first
	spare   *Entry   // one that was dropped, whose memory the next takes
	last    uint64
	bytes   int
	dropped map[string]uint64 // for each link, the newest entry lost
	watch   []func(*Entry)

	events    []Event
	lastEvent uint64
}

// New returns a journal that keeps size entries.
func New(size int) *Journal { return &Journal{size: size, dropped: map[string]uint64{}} }

// Record is an entry that is still being written. A nil one records nothing.
type Record struct {
	journal *Journal
	entry   *Entry
	seq     uint64 // the entry's, until its memory goes to another
}

// Begin records the start of an exchange. It keeps a copy of e.
func (j *Journal) Begin(e *Entry) *Record {
	r, start := &Record{journal: j}, e.Start
	if start.IsZero() {
		start = time.Now()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	r.entry, j.spare = j.spare, nil
	if r.entry == nil {
		r.entry = new(Entry)
	}
	j.last++
	*r.entry = *e
	r.entry.Start, r.entry.Seq, r.seq = start, j.last, j.last
	j.entries = append(j.entries, r.entry)
	j.bytes += e.size()
	for len(j.entries) > j.size || j.bytes > maxBytes {
		j.dropOldest()
	}
	return r
}

func (j *Journal) dropOldest() {
	oldest := j.entries[0]
	j.entries[0], j.entries = nil, j.entries[1:]
	j.bytes -= oldest.size()
	j.dropped[oldest.Link] = oldest.Seq
	oldest.Exact, oldest.Others, oldest.Parts = "", nil, nil // an open transaction keeps its entries
	if oldest.End != "" {
		j.spare = oldest
	}
}

// Update changes the entry, unless that has ended and is long gone. change must not block.
func (r *Record) Update(change func(*Entry)) {
	if r == nil {
		return
	}
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	if r.entry.Seq == r.seq {
		change(r.entry)
	}
}

// Blame notes that a fault touched the exchange.
func (r *Record) Blame(fault string) {
	r.Update(func(e *Entry) {
		if !slices.Contains(e.Faults, fault) {
			e.Faults = append(slices.Clip(e.Faults), fault)
		}
	})
}

// Finish ends the exchange. Only the first call counts.
func (r *Record) Finish(end End) {
	r.Update(func(e *Entry) {
		if e.End != "" {
			return
		}
		e.End, e.Seconds = end, time.Since(e.Start).Seconds()
		for _, watch := range r.journal.watch {
			watch(e)
		}
	})
}

// Watch calls see with each entry as it ends, on the data path: see must not block, or keep it.
func (j *Journal) Watch(see func(*Entry)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watch = append(j.watch, see)
}

// Query selects entries.
type Query struct {
	After       uint64   // only entries that began after this mark
	EventsAfter uint64   // the API gives the events after this mark too
	Again       []uint64 // and these earlier ones, in order, which had not settled when they were last read
	Link        string
	Scope       string // only requests that carry this scope in their baggage
	Failed      bool   // only what failed, or met a fault
	Text        string // only entries whose call, outcome or faults hold this, in any case
	Limit       int    // only the newest so many; 0 is all
	Masked      bool   // the entries are to leave the process
}

// read returns e for a reader, if the query selects it.
func (q Query) read(e Entry) (Entry, bool) {
	if !q.selects(&e) {
		return Entry{}, false
	}
	if !q.Masked {
		return e.completed(), true
	}
	e = e.completed().Shown()
	return e, q.mentioned(&e) // again, or a filter could spell out what is masked
}

func (q Query) selects(e *Entry) bool {
	if q.Link != "" && !e.IsOn(q.Link) || q.Failed && !e.Failed() && e.Faults == nil || !q.mentioned(e) {
		return false
	}
	return q.Scope == "" || strings.Contains(e.RawHeaders, "faultproxy") &&
		InScope(e.parseHeaders(), q.Scope)
}

// mentioned reports whether the entry has the query's text.
func (q Query) mentioned(e *Entry) bool {
	return q.Text == "" || strings.Contains(strings.ToLower(e.Call()+" "+e.Outcome()+" "+strings.Join(e.Faults, " ")), strings.ToLower(q.Text))
}

// Page is the answer to a Query.
type Page struct {
	Entries []Entry   `json:"entries"`
	Mark    uint64    `json:"mark"`              // pass as After to get what follows
	Time    time.Time `json:"time"`              // when it was read, by the clock that stamped the entries
	Dropped []string  `json:"dropped,omitempty"` // links that lost entries which the query asked for
	Lost    []string  `json:"-"`                 // among several servers, those that have gone with theirs

	Events    []Event `json:"events,omitempty"`
	EventMark uint64  `json:"event_mark"`
}

// Mark returns the position after the newest entry.
func (j *Journal) Mark() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

func (j *Journal) find(seq uint64) (e Entry, kept bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if back := j.last - seq; back < uint64(len(j.entries)) {
		return j.entries[len(j.entries)-1-int(back)].snapshot(), true
	}
	return e, false
}

// Entry returns one entry as it stands now, if the journal still has it.
func (j *Journal) Entry(seq uint64) (Entry, bool) {
	e, kept := j.find(seq)
	return e.completed(), kept
}

// IsOpen reports whether the journal has this entry, and it has yet to end.
func (j *Journal) IsOpen(seq uint64) bool {
	e, kept := j.find(seq)
	return kept && e.End == ""
}

// Read returns the selected entries, oldest first.
func (j *Journal) Read(q Query) Page {
	page := Page{Entries: []Entry{}}
	j.mu.Lock()
	page.Mark = j.last
	newer := min(j.last-min(q.After, j.last), uint64(len(j.entries)))
	var candidates []*Entry
	for _, seq := range q.Again {
		if back := j.last - seq; seq <= q.After && back < uint64(len(j.entries)) {
			candidates = append(candidates, j.entries[len(j.entries)-1-int(back)])
		}
	}
	candidates = append(candidates, j.entries[len(j.entries)-int(newer):]...)

	j.mu.Unlock()
	// The lock is taken entry by entry, so that a long read never stalls a link.
	for _, candidate := range slices.Backward(candidates) {
		j.mu.Lock()
		e := candidate.snapshot()
		j.mu.Unlock()
		if e.Seq > page.Mark { // it has been dropped since, and this is a later one
			continue
		}
		if e, ok := q.read(e); ok {
			page.Entries = append(page.Entries, e)
			if len(page.Entries) == q.Limit {
				break
			}
		}
	}
	slices.Reverse(page.Entries)
	page.Dropped, page.Time = j.droppedFrom(q), time.Now()
	return page
}

func (j *Journal) droppedFrom(q Query) (links []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for link, seq := range j.dropped {
		if (seq > q.After || len(q.Again) > 0 && seq >= q.Again[0]) && (q.Link == "" || q.Link == link) {
			links = append(links, link)
		}
	}
	slices.Sort(links)
	return links
}
