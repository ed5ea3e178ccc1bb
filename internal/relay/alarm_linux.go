//go:build !portable

package relay

import (
	"container/heap"
	"time"
)

// alarm has a task run on a loop when a time comes.
type alarm struct {
	task  func()
	due   time.Time
	place int // in the heap, from 1; 0 while it is off
}

// set replaces any earlier time.
func (l *loop) set(a *alarm, due time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ensureRunning() != nil { // descriptors have run out
		time.AfterFunc(time.Until(due), a.task)
		return
	}
	a.due = due
	if a.place == 0 {
		heap.Push(&l.alarms, a)
	} else {
		heap.Fix(&l.alarms, a.place-1)
	}
	l.wakeBy(due)
}

func (l *loop) cancel(a *alarm) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.place != 0 {
		heap.Remove(&l.alarms, a.place-1)
		l.wakeIfIdle()
	}
}

// alarms is a heap, soonest first.
type alarms []*alarm

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *alarms) Push(item any) {
	*h = append(*h, item.(*alarm))
	item.(*alarm).place = len(*h)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h, a.place = nil, (*h)[:last], 0
	return a
}
