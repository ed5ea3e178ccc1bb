package pgwire

import (
	"regexp"
	"slices"
	"strings"
)

// Split returns the statements of a simple query, each as Scrub shows it. For a query with just one it returns nil.
func Split(sql string) (statements []string) {
	if !strings.Contains(strings.TrimRight(sql, "; \t\r\n"), ";") {
		return nil
	}
	// A semicolon ends no statement inside parentheses, or in a function's BEGIN ATOMIC ... END.
	start, parentheses, blocks := 0, 0, 0
	previous := []byte(" ")
	cut := func(end int) {
		if shown := Scrub(sql[start:end]); shown != "" {
			statements = append(statements, shown)
		}
		start = end
	}
	for at := 0; at < len(sql); {
		size, token := nextToken(sql[at:], previous)
		at += size
		switch {
		case token == "":
			continue
		case token == "(":
			parentheses++
		case token == ")":
			parentheses--
		case strings.EqualFold(token, "ATOMIC") && endsIn(previous, "BEGIN"), blocks > 0 && strings.EqualFold(token, "CASE"):
			blocks++
		case blocks > 0 && strings.EqualFold(token, "END"):
			blocks--
		case token == ";" && parentheses <= 0 && blocks == 0:
			cut(at)
		}
		previous = append(previous[:1], token...)
	}
	cut(len(sql))
	if len(statements) < 2 {
		return nil
	}
	return statements
}

var (
	namesSavepoint = regexp.MustCompile(`(?i)^(?:SAVEPOINT|RELEASE(?: SAVEPOINT)?|ROLLBACK(?: WORK| TRANSACTION)? TO(?: SAVEPOINT)?) ?((?:"[^"]*")+|\S+)$`)
	endsBlock      = regexp.MustCompile(`(?i)^(COMMIT|END|PREPARE TRANSACTION)\b`)
	procedure      = regexp.MustCompile(`(?i)^(CALL|DO)\b`)
)

// Savepoint returns the savepoint that a statement sets, releases or rolls back to, or "".
func Savepoint(shown string) string {
	if parts := namesSavepoint.FindStringSubmatch(shown); parts != nil {
		return identifier(parts[1])
	}
	return ""
}

// IsCommit reports a statement that ends a transaction and means to keep its work.
func IsCommit(shown string) bool { return endsBlock.MatchString(shown) }

// IsRollback reports a statement that undoes a transaction, or a part of one.
func IsRollback(shown string) bool { return rollback.MatchString(shown) }

// IsProcedure reports a statement that may commit by itself, part of the way through.
func IsProcedure(shown string) bool { return procedure.MatchString(shown) }

var codeBlock = regexp.MustCompile(`(?i)^DO\b`)

// HidesOthers reports a DO block, or a query that may go on after a string whose end is in doubt.
func (s *Statement) HidesOthers() bool {
	if s.find(codeBlock, "DO") != nil || slices.ContainsFunc(s.Parts, codeBlock.MatchString) {
		return true
	}
	_, rest, _ := strings.Cut(s.Texts[0], `\'`)
	return strings.HasSuffix(s.Shown, "?") && strings.Contains(strings.TrimRight(rest, "; \t\r\n"), ";")
}
