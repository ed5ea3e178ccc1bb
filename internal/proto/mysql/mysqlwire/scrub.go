package mysqlwire

import (
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// Syntax is the one setting of a session that decides where a string ends.
type Syntax struct{ NoBackslashEscapes bool }

// Scrub returns a statement on one line, with ? for each string and number, and without comments.
func (s Syntax) Scrub(sql string) string { return sqlcalls.Scrub(sql, s.nextToken) }

// versioned opens a comment whose text the server runs.
var versioned = regexp.MustCompile(`^/\*M?!\d*`)

func (s Syntax) nextToken(sql string, _ []byte) (size int, shown string) {
	switch c := sql[0]; {
	case c <= ' ':
		return 1, ""
	case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
		return sqlcalls.Through(sql, 1, "\n"), ""
	case strings.HasPrefix(sql, "/*") && versioned.MatchString(sql):
		return len(versioned.FindString(sql)), ""
	case strings.HasPrefix(sql, "/*"):
		return sqlcalls.Through(sql, 2, "*/"), ""
	case strings.HasPrefix(sql, "*/") && !strings.HasPrefix(sql, "*/*"):
		return 2, ""
	case c == '\'' || c == '"':
		return quotedSize(sql, !s.NoBackslashEscapes), "?"
	case c == '`':
		size = quotedSize(sql, false)
		return size, sql[:size]
	case sqlcalls.NumberSize(sql) > 0:
		return sqlcalls.NumberSize(sql), "?"
	case sqlcalls.IsNamePart(c):
		size = sqlcalls.NameSize(sql)
		return size, sql[:size]
	}
	return 1, sql[:1]
}

func quotedSize(sql string, escapes bool) int {
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && escapes, sql[i] == sql[0] && strings.HasPrefix(sql[i+1:], sql[:1]):
			i++
		case sql[i] == sql[0]:
			return i + 1
		}
	}
	return len(sql)
}

// compound starts a statement that has semicolons of its own, so that its end is not known.
var compound = regexp.MustCompile(`(?i)^((CREATE|ALTER)\b[^(]*\b(PROCEDURE|FUNCTION|TRIGGER|EVENT|PACKAGE)\b.*\b(BEGIN|THEN|LOOP|DO|REPEAT)|(\w+ ?: ?)?(BEGIN NOT ATOMIC|IF|CASE|LOOP|WHILE|REPEAT|FOR))\b`)

// IsCompound reports such a statement.
func IsCompound(shown string) bool {
	return strings.Contains(shown, ";") && compound.MatchString(shown)
}

// Split returns the statements of a query, each as Scrub shows it. For a query with just one it returns nil.
func (s Syntax) Split(sql string) (statements []string) {
	if !strings.Contains(strings.TrimRight(sql, "; \t\r\n"), ";") {
		return nil
	}
	for at := 0; sql != ""; {
		size, token := s.nextToken(sql[at:], nil)
		at += size
		if token != ";" && at < len(sql) {
			continue
		}
		shown := s.Scrub(sql[:at])
		if compound.MatchString(shown) {
			shown, at = s.Scrub(sql), len(sql)
		}
		if shown != "" {
			statements = append(statements, shown)
		}
		sql, at = sql[at:], 0
	}
	if len(statements) < 2 {
		return nil
	}
	return statements
}
