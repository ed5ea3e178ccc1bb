package postgres

import (
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// transaction follows a session's transaction by what the server says: the tag of each
// statement that it has run, its errors, and the status with which it is ready for more.
type transaction struct {
	sqlcalls.Work
	inBlock bool // after BEGIN; otherwise the end of a query, or a Sync, commits
	failed  bool
}

// ran takes in a statement that the server has completed with this tag.
func (t *transaction) ran(ex *exchange, tag string) {
	statement := ex.Request.batch.Take(ex.Record)
	shown := statement.Shown
	if tag == "PREPARE" || tag == "EXPLAIN" && !strings.Contains(strings.ToUpper(shown), "ANALY") { // it only names what it would do
		statement.Settle(journal.DidNot)
		return
	}
	t.Add(statement)
	switch tag {
	case "BEGIN", "START TRANSACTION":
		t.inBlock = true
	case "COMMIT":
		t.end(journal.Happened)
	case "PREPARE TRANSACTION": // any session may commit it later
		t.end(journal.Unknown)
	case "SAVEPOINT":
		t.Save(pgwire.Savepoint(shown))
	case "RELEASE":
		t.Release(pgwire.Savepoint(shown))
	case "ROLLBACK": // also the tag of ROLLBACK TO, and of a COMMIT in a transaction that has failed
		if name := pgwire.Savepoint(shown); t.HasSavepoints() && (shown == "" || name != "") {
			t.RollBackTo(name)
			t.failed = false
		} else {
			t.end(journal.DidNot)
		}
	}
}

// fail takes in an error. Only what came before the last savepoint can still be committed.
func (t *transaction) fail(ex *exchange) {
	if ex != nil {
		if statement := ex.Request.batch.Take(ex.Record); !t.inBlock && pgwire.IsProcedure(statement.Shown) {
			statement.Settle(journal.Unknown)
		} else {
			statement.Settle(journal.DidNot)
		}
	}
	t.failed = true
	t.UndoUnsaved()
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
	t.End(effect)
	t.inBlock, t.failed = false, false
}

// abandon is for the end of the session. The server rolls back, unless it was sent something that commits.
func (t *transaction) abandon(unanswered []*exchange, unreadable bool) {
	effect := journal.DidNot
	if unreadable || t.mayCommit(unanswered) {
		effect = journal.Unknown
	}
	for _, ex := range unanswered {
		ex.Request.batch.SettleRest(ex.Record, effect)
	}
	t.Abandon(effect)
}

func (t *transaction) mayCommit(unanswered []*exchange) bool {
	inBlock := t.inBlock
	for _, ex := range unanswered {
		if !inBlock && (ex.Request.kind == 'Q' || ex.Request.kind == 'S') {
			return true
		}
		for _, shown := range ex.Request.batch.Rest {
			if pgwire.IsCommit(shown) || t.inBlock && !inBlock {
				return true
			}
			inBlock = inBlock && !pgwire.IsRollback(shown)
		}
	}
	return false
}
