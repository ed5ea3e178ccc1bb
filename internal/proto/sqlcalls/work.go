package sqlcalls

import (
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// Statement is a request's one statement, or one of its parts.
type Statement struct {
	Shown string // empty if the request was too long to be read so far

	record *journal.Record
	part   int
}

// Settle journals what has come of it.
func (s Statement) Settle(effect journal.Effect) {
	s.record.Update(func(e *journal.Entry) {
		if e.Parts == nil {
			e.Effect = effect
		} else if s.part < len(e.Parts) {
			e.Parts[s.part].Effect = effect
		}
	})
}

// Batch is the statements of a request that the server has yet to report on.
type Batch struct {
	Rest  []string
	taken int
}

// Take returns the statement that the server is running, and moves on to the next.
func (b *Batch) Take(record *journal.Record) Statement {
	if len(b.Rest) == 0 {
		return Statement{}
	}
	next := Statement{b.Rest[0], record, b.taken}
	b.Rest, b.taken = b.Rest[1:], b.taken+1
	return next
}

// SettleRest takes all that are left.
func (b *Batch) SettleRest(record *journal.Record, effect journal.Effect) {
	for len(b.Rest) > 0 {
		b.Take(record).Settle(effect)
	}
}

// Work is the statements of a transaction that have run, and are neither committed nor undone.
type Work struct {
	open       []Statement
	forgotten  int // the earliest of them, which the journal has dropped too
	savepoints []savepoint
}

type savepoint struct {
	name   string
	before int // how many statements
}

// Add takes in one that has run.
func (w *Work) Add(s Statement) {
	w.open = append(w.open, s)
	if len(w.open) > journal.DefaultSize {
		w.open[0].Settle(journal.Unknown)
		w.open, w.forgotten = w.open[1:], w.forgotten+1
	}
}

// Save sets a savepoint.
func (w *Work) Save(name string) {
	w.savepoints = append(w.savepoints, savepoint{name, w.forgotten + len(w.open)})
}

// HasSavepoints reports whether any is set.
func (w *Work) HasSavepoints() bool { return len(w.savepoints) > 0 }

// Release forgets a savepoint, and those after it.
func (w *Work) Release(name string) { w.savepoints = w.savepoints[:max(w.find(name), 0)] }

func (w *Work) find(name string) int {
	for i, point := range slices.Backward(w.savepoints) {
		if point.name == name && name != "" {
			return i
		}
	}
	return -1
}

// RollBackTo undoes what has run since a savepoint. If that is not known, nor is what is left.
func (w *Work) RollBackTo(name string) {
	i := w.find(name)
	if i < 0 {
		w.settleFrom(0, journal.Unknown)
		return
	}
	w.savepoints = w.savepoints[:i+1]
	w.UndoUnsaved()
}

// UndoUnsaved undoes what has run since the last savepoint, or all of it if there is none.
func (w *Work) UndoUnsaved() {
	safe := 0
	if w.HasSavepoints() {
		safe = w.savepoints[len(w.savepoints)-1].before
	}
	w.settleFrom(safe, journal.DidNot)
}

// End settles all of it, and starts afresh.
func (w *Work) End(effect journal.Effect) {
	w.settleFrom(0, effect)
	*w = Work{open: w.open}
}

// Abandon is End for the end of the session.
func (w *Work) Abandon(effect journal.Effect) {
	for _, statement := range w.open {
		statement.record.Update(func(e *journal.Entry) {
			if effect == journal.DidNot && e.End == journal.Cut {
				e.Note = "rolled back, since the connection closed before the client had asked for a commit"
			}
		})
	}
	w.End(effect)
}

func (w *Work) settleFrom(first int, effect journal.Effect) {
	first = min(max(first-w.forgotten, 0), len(w.open))
	for _, statement := range w.open[first:] {
		statement.Settle(effect)
	}
	clear(w.open[first:])
	w.open = w.open[:first]
}
