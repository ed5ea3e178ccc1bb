package journal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/hosts"
)

// MaxEvents is how many are kept. They are apart from the entries, so that traffic does not push them out.
const MaxEvents = 10_000

// EventKind is what has happened to a fault.
type EventKind string

// The kinds.
const (
	Started EventKind = "started"
	Changed EventKind = "changed"
	Ended   EventKind = "ended"
)

// Event is a fault's start, change or end. Its credentials are masked already.
type Event struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	What    EventKind `json:"event"`
	Detail  string    `json:"detail,omitempty"`
	Server  string    `json:"server,omitempty"` // among several
	Link    string    `json:"link"`
	ID      string    `json:"id"`
	Fault   string    `json:"fault"`
	Scope   string    `json:"scope,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Hits    uint64    `json:"hits"`
}

func (e Event) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%s fault %s: %s", e.Server, e.What, e.Fault))
	if e.Detail != "" {
		text += ", " + e.Detail
	}
	switch {
	case e.What == Ended:
		return fmt.Sprintf("%s; hits: %d", text, e.Hits)
	case e.Expires.IsZero():
		return text + "; until cleared"
	}
	return text + "; expires at " + e.Expires.Local().Format(time.TimeOnly)
}

// Tell records an event.
func (j *Journal) Tell(e Event) {
	j.mu.Lock()
	j.lastEvent++
	e.Seq, e.Time = j.lastEvent, time.Now()
	j.events = append(j.events[max(len(j.events)+1-MaxEvents, 0):], e)
	j.mu.Unlock()
}

// Events returns those after a mark, for one link or all, and the newest so many unless that is 0. It also returns the mark after them.
func (j *Journal) Events(after uint64, link string, limit int) (events []Event, mark uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, e := range slices.Backward(j.events) {
		if e.Seq <= after || limit > 0 && len(events) == limit {
			break
		}
		if link == "" || e.Link == link || hosts.Covers(e.Link, link) {
			events = append(events, e)
		}
	}
	slices.Reverse(events)
	return events, j.lastEvent
}
