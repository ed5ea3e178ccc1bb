package pgwire

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// Scrub returns a statement on one line, with ? for each string and number, and without comments.
func Scrub(sql string) string { return sqlcalls.Scrub(sql, nextToken) }

var aboutRole = regexp.MustCompile(`(?i)(^|; ?)(CREATE|ALTER) (ROLE|USER) [^;]*$`)

// nextToken returns the length of the token at the start of sql, and what is shown for it.
func nextToken(sql string, before []byte) (size int, shown string) {
	switch c := sql[0]; {
	case c <= ' ':
		return 1, ""
	case strings.HasPrefix(sql, "--"):
		return sqlcalls.While(sql, 2, func(c byte) bool { return c != '\n' && c != '\r' }), ""
	case strings.HasPrefix(sql, "/*"):
		return commentSize(sql), ""
	case strings.HasPrefix(sql, `'\'`) && !strings.HasPrefix(sql[3:], "'") && endsIn(before, "escape"):
		return 3, "?"
	case c == '\'':
		return stringSize(sql, 1, false), "?"
	case (c == 'e' || c == 'E') && strings.HasPrefix(sql[1:], "'"):
		return stringSize(sql, 2, true), "?"
	case c == '"':
		for strings.HasPrefix(sql[size:], `"`) {
			size = sqlcalls.Through(sql, size+1, `"`)
		}
		if endsIn(before, "password") {
			return size, "?" // in the wrong quotes
		}
		return size, sql[:size]
	case c != '$' && c != ';' && endsIn(before, "password") && aboutRole.Match(before):
		return len(sql), "?" // in no quotes, so its end is not known
	case sqlcalls.NumberSize(sql) > 0:
		return sqlcalls.NumberSize(sql), "?"
	case c == '$':
		size = sqlcalls.While(sql, 1, sqlcalls.IsNamePart)
		if size < len(sql) && sql[size] == '$' && !sqlcalls.IsDigit(sql[1]) {
			return sqlcalls.Through(sql, size+1, sql[:size+1]), "?"
		}
		return size, sql[:size]
	case sqlcalls.IsNamePart(c):
		size = sqlcalls.NameSize(sql)
		return size, sql[:size]
	}
	return 1, sql[:1]
}

// endsIn reports whether this is the last word of what is shown so far.
func endsIn(shown []byte, word string) bool {
	start := len(shown) - len(word)
	return start > 0 && !sqlcalls.IsNamePart(shown[start-1]) && bytes.EqualFold(shown[start:], []byte(word))
}

func commentSize(sql string) int {
	for i, depth := 0, 0; i < len(sql)-1; i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql)
}

func stringSize(sql string, from int, escapes bool) int {
	for i := from; i < len(sql); i++ {
		switch rest := sql[i:]; {
		case rest[0] == '\\' && escapes, strings.HasPrefix(rest, "''"):
			i++
		case strings.HasPrefix(rest, `\'`):
			return len(sql) // where it ends depends on a setting of the server, so the rest is hidden
		case rest[0] == '\'':
			return i + 1
		}
	}
	return len(sql)
}
