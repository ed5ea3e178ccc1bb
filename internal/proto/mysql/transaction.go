package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// statementKind is what a statement does to a transaction. The server's status says only whether one is open.
type statementKind int

const (
	ordinary statementKind = iota
	commit
	commitsFirst // it commits what came before it, even if it then fails
	rollback
	rollbackTo
	save
	release
	prepareXA // any session may commit it later
	procedure // it may commit, or roll back, part of the way through
	onlyPlans
)

var (
	kindsByWord = map[string]statementKind{
		"COMMIT": commit, "ROLLBACK": rollback, "SAVEPOINT": save, "RELEASE": release, "CALL": procedure, "EXECUTE": procedure,
		"EXPLAIN": onlyPlans, "DESCRIBE": onlyPlans, "DESC": onlyPlans, "PREPARE": onlyPlans,
		"BEGIN": commitsFirst, "START": commitsFirst, "LOCK": commitsFirst, "CREATE": commitsFirst, "ALTER": commitsFirst, "DROP": commitsFirst,
		"RENAME": commitsFirst, "TRUNCATE": commitsFirst, "GRANT": commitsFirst, "REVOKE": commitsFirst,
	}
	xaKinds        = map[string]statementKind{"COMMIT": commit, "ROLLBACK": rollback, "PREPARE": prepareXA}
	commitsNothing = regexp.MustCompile(`(?i)^(CREATE|DROP) (OR REPLACE )?(TEMPORARY|PREPARE)\b`)
	namesSavepoint = regexp.MustCompile(`(?i)^(?:SAVEPOINT|RELEASE SAVEPOINT|ROLLBACK(?: WORK)? TO(?: SAVEPOINT)?) ?\x60?(.+?)\x60?$`)
)

func firstWord(shown string) (word, rest string) {
	word, rest, _ = strings.Cut(shown, " ")
	return strings.ToUpper(word), rest
}

func kindOf(shown string) statementKind {
	word, rest := firstWord(shown)
	switch kind := kindsByWord[word]; {
	case word == "XA":
		word, _ = firstWord(rest)
		return xaKinds[word]
	case kind == rollback && namesSavepoint.MatchString(shown):
		return rollbackTo
	case mysqlwire.IsCompound(shown) && word != "CREATE" && word != "ALTER":
		return procedure
	case kind == commitsFirst && commitsNothing.MatchString(shown):
		return ordinary
	default:
		return kind
	}
}

// hidesOthers reports a statement that runs text which the link does not see, or cannot tell apart.
func hidesOthers(shown string) bool {
	word, _ := firstWord(shown)
	return kindOf(shown) == procedure && word != "CALL"
}

func savepointOf(shown string) string {
	if found := namesSavepoint.FindStringSubmatch(shown); found != nil {
		return strings.ToLower(found[1])
	}
	return ""
}

// transaction follows a session's transaction by its statements, and the status with which each ends.
type transaction struct {
	sqlcalls.Work
	status mysqlwire.Status
	// failed says that the last statement did. An error has no status, and some roll back only under a setting of the server.
	failed bool
}

func (t *transaction) reset(status mysqlwire.Status) {
	t.End(journal.DidNot)
	t.status, t.failed = status, false
}

// take takes in one result of a request.
func (t *transaction) take(ex *exchange, result mysqlwire.Result) {
	batch := &ex.Request.batch
	if ex.Refusal != nil { // it is that of the link's own ROLLBACK
		t.ran(sqlcalls.Statement{Shown: "ROLLBACK"}, result)
		return
	}
	// A procedure's result sets come before its own end.
	if len(batch.Rest) > 0 && result.Error == 0 && result.Rows && result.Status&mysqlwire.MoreResults != 0 && kindOf(batch.Rest[0]) == procedure {
		return
	}
	if statement := batch.Take(ex.Record); result.Error != 0 {
		t.fail(statement, result.Error)
	} else {
		t.ran(statement, result)
	}
}

func (t *transaction) ran(statement sqlcalls.Statement, result mysqlwire.Result) {
	kind, open := kindOf(statement.Shown), result.Status&mysqlwire.InTransaction != 0
	switch {
	case kind == commit, kind == commitsFirst:
		t.End(journal.Happened)
	case kind == rollback && result.Warnings > 0, kind == prepareXA, kind == procedure && !open: // that warning is of tables with no transactions
		t.End(journal.Unknown)
	case kind == rollback, t.failed && !open && t.status&mysqlwire.Autocommit == result.Status&mysqlwire.Autocommit:
		t.End(journal.DidNot)
	case kind == rollbackTo:
		t.RollBackTo(savepointOf(statement.Shown))
	case kind == save:
		t.Save(savepointOf(statement.Shown))
	case kind == release:
		t.Release(savepointOf(statement.Shown))
	}
	switch kind {
	case onlyPlans:
		statement.Settle(journal.DidNot)
	case commit:
		statement.Settle(journal.Happened)
	default:
		t.Add(statement)
	}
	t.status, t.failed = result.Status, false
	if !open {
		t.End(journal.Happened)
	}
}

func (t *transaction) fail(statement sqlcalls.Statement, number uint16) {
	const syntaxError = 1064
	kind, effect := kindOf(statement.Shown), journal.DidNot
	switch {
	case number == syntaxError:
	case kind == procedure:
		effect = journal.Unknown
		t.End(journal.Unknown)
	case kind == commitsFirst:
		t.End(journal.Happened)
	case kind == commit, serverErrors[number].rollsBack:
		t.End(journal.DidNot)
		t.status &^= mysqlwire.InTransaction
	}
	statement.Settle(effect)
	t.failed = true
}

// abandon is for the end of the session. The server rolls back, unless it was sent something that commits.
func (t *transaction) abandon(unanswered []*exchange, unreadable bool) {
	commitsEach := t.status&(mysqlwire.Autocommit|mysqlwire.InTransaction) == mysqlwire.Autocommit || t.failed && t.status&mysqlwire.Autocommit != 0
	mayCommit := func(shown string) bool {
		return commitsEach || slices.Contains([]statementKind{commit, commitsFirst, procedure, prepareXA}, kindOf(shown))
	}
	effect := journal.DidNot
	if unreadable || slices.ContainsFunc(unanswered, func(ex *exchange) bool { return slices.ContainsFunc(ex.Request.batch.Rest, mayCommit) }) {
		effect = journal.Unknown
	}
	for _, ex := range unanswered {
		ex.Request.batch.SettleRest(ex.Record, effect)
	}
	t.Abandon(effect)
}
