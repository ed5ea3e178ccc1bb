package journal

import (
	"regexp"
	"strings"
)

var (
	begins    = regexp.MustCompile(`(?i)^(BEGIN|START TRANSACTION)\b`)
	commits   = regexp.MustCompile(`(?i)(^|; ?)(COMMIT|END)\b[^;]*$`)
	rollsBack = regexp.MustCompile(`(?i)^(ROLLBACK|ABORT)\b`)
)

// MarkUncommitted marks what was accepted inside a Postgres or Redis transaction that has not committed, and so took no effect.
func MarkUncommitted(entries []Entry) {
	type connection struct {
		link string
		id   uint64
	}
	type transaction struct {
		entries []*Entry
		failed  bool
	}
	open := map[connection]*transaction{}
	for i := range entries {
		e := &entries[i]
		on, sql := connection{e.Link, e.Conn}, e.Method == SQL
		if open[on] == nil && e.UpstreamCode == OK && (sql && begins.MatchString(e.Target) || e.Method == "MULTI") {
			open[on] = new(transaction)
		}
		t := open[on]
		if t == nil {
			continue
		}
		e.Uncommitted, t.entries = true, append(t.entries, e)
		switch {
		case sql && rollsBack.MatchString(e.Target) && strings.Contains(strings.ToUpper(e.Target), " TO "):
			t.failed = false
		case sql && rollsBack.MatchString(e.Target), e.Method == "DISCARD":
			delete(open, on)
		case sql && commits.MatchString(e.Target), e.Method == "EXEC":
			for _, member := range t.entries {
				member.Uncommitted = t.failed || e.UpstreamCode != OK
			}
			delete(open, on)
		default:
			t.failed = t.failed || e.UpstreamCode != OK
		}
	}
}
