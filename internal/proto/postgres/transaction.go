package postgres

import (
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
)

// transaction follows a session's transaction by what the server says: the tag of each
// statement that it has run, its errors, and the status with which it is ready for more.
type transaction struct {
	open       []statement // run, and neither committed nor undone
	forgotten  int         // the earliest of them, which the journal has dropped too
	savepoints []savepoint
	inBlock    bool // after BEGIN; otherwise the end of a query, or a Sync, commits
	failed     bool
}

type savepoint struct {
	name   string
	before int // how many statements
}

// statement is a request's one statement, or one of its parts.
type statement struct {
	record *journal.Record
	part   int
}

func (s statement) settle(effect journal.Effect) {
	s.record.Update(func(e *journal.Entry) {
		if e.Parts == nil {
			e.Effect = effect
		} else if s.part < len(e.Parts) {
			e.Parts[s.part].Effect = effect
		}
	})
}

// takeStatement returns the statement of a request that the server is running, and moves on to the next.
// Its text is "" if the request was too long to be read so far.
func takeStatement(ex *exchange) (_ statement, shown string) {
	r := &ex.Request
	if r.statementsRun >= len(r.statements) {
		return statement{}, ""
	}
	r.statementsRun++
	return statement{ex.Record, r.statementsRun - 1}, r.statements[r.statementsRun-1]
}

// settleRest is for the statements of a request that the server has not reported on.
func settleRest(ex *exchange, effect journal.Effect) {
	for ex.Request.statementsRun < len(ex.Request.statements) {
		statement, _ := takeStatement(ex)
		statement.settle(effect)
	}
}

// ran takes in a statement that the server has completed with this tag.
func (t *transaction) ran(ex *exchange, tag string) {
	statement, shown := takeStatement(ex)
	if tag == "PREPARE" || tag == "EXPLAIN" && !strings.Contains(strings.ToUpper(shown), "ANALY") { // it only names what it would do
		statement.settle(journal.DidNot)
		return
	}
	t.open = append(t.open, statement)
	if len(t.open) > journal.DefaultSize {
		t.open[0].settle(journal.Unknown)
		t.open, t.forgotten = t.open[1:], t.forgotten+1
	}
	switch tag {
	case "BEGIN", "START TRANSACTION":
		t.inBlock = true
	case "COMMIT":
		t.end(journal.Happened)
	case "PREPARE TRANSACTION": // any session may commit it later
		t.end(journal.Unknown)
	case "SAVEPOINT":
		t.savepoints = append(t.savepoints, savepoint{pgwire.Savepoint(shown), t.forgotten + len(t.open)})
	case "RELEASE":
		t.savepoints = t.savepoints[:max(t.findSavepoint(shown), 0)]
	case "ROLLBACK": // also the tag of ROLLBACK TO, and of a COMMIT in a transaction that has failed
		t.rollBack(shown)
	}
}

func (t *transaction) findSavepoint(shown string) int {
	name := pgwire.Savepoint(shown)
	for i, point := range slices.Backward(t.savepoints) {
		if point.name == name && name != "" {
			return i
		}
	}
	return -1
}

func (t *transaction) rollBack(shown string) {
	switch i := t.findSavepoint(shown); {
	case i >= 0:
		t.savepoints, t.failed = t.savepoints[:i+1], false
		t.settleFrom(t.savepoints[i].before, journal.DidNot)
	case len(t.savepoints) > 0 && (shown == "" || pgwire.Savepoint(shown) != ""): // how far back is not known
		t.settleFrom(0, journal.Unknown)
		t.failed = false
	default:
		t.end(journal.DidNot)
	}
}

// fail takes in an error. Only what came before the last savepoint can still be committed.
func (t *transaction) fail(ex *exchange) {
	if ex != nil {
		if statement, shown := takeStatement(ex); !t.inBlock && pgwire.IsProcedure(shown) {
			statement.settle(journal.Unknown)
		} else {
			statement.settle(journal.DidNot)
		}
	}
	t.failed = true
	safe := 0
	if len(t.savepoints) > 0 {
		safe = t.savepoints[len(t.savepoints)-1].before
	}
	t.settleFrom(safe, journal.DidNot)
}

// ready takes in the status of a ReadyForQuery.
func (t *transaction) ready(status string) {
	switch {
	case status != "I":
		t.inBlock = true
	case t.failed:
		t.end(journal.DidNot)
	default:
		t.end(journal.Happened)
	}
}

func (t *transaction) end(effect journal.Effect) {
	t.settleFrom(0, effect)
	*t = transaction{open: t.open}
}

func (t *transaction) settleFrom(first int, effect journal.Effect) {
	first = min(max(first-t.forgotten, 0), len(t.open))
	for _, statement := range t.open[first:] {
		statement.settle(effect)
	}
	clear(t.open[first:])
	t.open = t.open[:first]
}

// abandon is for the end of the session. The server rolls back, unless it was sent something that commits.
func (t *transaction) abandon(unanswered []*exchange, unreadable bool) {
	effect := journal.DidNot
	if unreadable || t.mayCommit(unanswered) {
		effect = journal.Unknown
	}
	for _, ex := range unanswered {
		settleRest(ex, effect)
	}
	for _, statement := range t.open {
		statement.record.Update(func(e *journal.Entry) {
			if effect == journal.DidNot && e.End == journal.Cut {
				e.Note = "rolled back, since the connection closed before the client had asked for a commit"
			}
		})
	}
	t.end(effect)
}

func (t *transaction) mayCommit(unanswered []*exchange) bool {
	inBlock := t.inBlock
	for _, ex := range unanswered {
		if !inBlock && (ex.Request.kind == 'Q' || ex.Request.kind == 'S') {
			return true
		}
		for _, shown := range ex.Request.statements[ex.Request.statementsRun:] {
			if pgwire.IsCommit(shown) || t.inBlock && !inBlock {
				return true
			}
			inBlock = inBlock && !pgwire.IsRollback(shown)
		}
	}
	return false
}
