package pgwire

import "strings"

// mostShown is how much of a statement is kept once its values are out.
const mostShown = 2 << 10

// Scrub returns a statement on one line, with ? for each string and number, and without comments.
func Scrub(sql string) string {
	out := make([]byte, 0, min(len(sql), mostShown))
	for spaced := false; sql != ""; {
		if len(out) > mostShown {
			return strings.ToValidUTF8(string(out[:mostShown]), "") + "..."
		}
		size, shown := nextToken(sql, out)
		if sql = sql[size:]; shown == "" {
			spaced = len(out) > 0
			continue
		}
		if spaced {
			out, spaced = append(out, ' '), false
		}
		out = append(out, shown...)
	}
	return strings.ToValidUTF8(strings.TrimRight(string(out), "; "), "")
}

// nextToken returns the length of the token at the start of sql, and what is shown for it.
func nextToken(sql string, before []byte) (size int, shown string) {
	switch c := sql[0]; {
	case c <= ' ':
		return 1, ""
	case strings.HasPrefix(sql, "--"):
		return through(sql, 2, "\n"), ""
	case strings.HasPrefix(sql, "/*"):
		return commentSize(sql), ""
	case c == '\'':
		return stringSize(sql, 1, false), "?"
	case (c == 'e' || c == 'E') && strings.HasPrefix(sql[1:], "'"):
		return stringSize(sql, 2, true), "?"
	case c == '"':
		size = through(sql, 1, `"`)
		if start := len(before) - len(" password"); start > 0 && strings.EqualFold(string(before[start:]), " password") {
			return size, "?" // in the wrong quotes
		}
		return size, sql[:size]
	case isDigit(c) || c == '.' && len(sql) > 1 && isDigit(sql[1]):
		return run(sql, 1, func(c byte) bool { return c == '.' || isNamePart(c) }), "?"
	case c == '$':
		size = run(sql, 1, isNamePart)
		if size < len(sql) && sql[size] == '$' && !isDigit(sql[1]) {
			return through(sql, size+1, sql[:size+1]), "?"
		}
		return size, sql[:size]
	case isNamePart(c):
		size = run(sql, 1, func(c byte) bool { return c == '$' || isNamePart(c) })
		return size, sql[:size]
	}
	return 1, sql[:1]
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isNamePart(c byte) bool {
	return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80
}

func run(sql string, from int, holds func(byte) bool) int {
	for from < len(sql) && holds(sql[from]) {
		from++
	}
	return from
}

// through returns the length up to and with the next end, or of all if there is none.
func through(sql string, from int, end string) int {
	if i := strings.Index(sql[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(sql)
}

func commentSize(sql string) int {
	for i, depth := 0, 0; i < len(sql)-1; i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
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
		case strings.HasPrefix(rest, `\'`) && (i > from || len(rest) > 2 && isNamePart(rest[2])):
			return len(sql) // where it ends depends on a setting of the server, so the rest is hidden
		case rest[0] == '\'':
			return i + 1
		}
	}
	return len(sql)
}
