package pgwire

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
)

// mostShown is how much of a statement is kept once its values are out.
const mostShown = 2 << 10

// Scrub returns a statement on one line, with ? for each string and number, and without comments.
func Scrub(sql string) string {
	out := make([]byte, 0, min(len(sql), mostShown))
	for spaced := false; sql != ""; {
		size, shown := nextToken(sql, out)
		sql = sql[size:]
		if shown == "" {
			spaced = len(out) > 0
			continue
		}
		if spaced {
			out, spaced = append(out, ' '), false
		}
		out = append(out, shown...)
		if len(out) > mostShown {
			return printable(out[:mostShown]) + "..."
		}
	}
	return strings.TrimRight(printable(out), "; ")
}

// printable keeps a quoted name from breaking the line, or steering a terminal.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(string(text), ""))
}

var aboutRole = regexp.MustCompile(`(?i)(^|; ?)(CREATE|ALTER) (ROLE|USER) [^;]*$`)

// nextToken returns the length of the token at the start of sql, and what is shown for it.
func nextToken(sql string, before []byte) (size int, shown string) {
	switch c := sql[0]; {
	case c <= ' ':
		return 1, ""
	case strings.HasPrefix(sql, "--"):
		return run(sql, 2, func(c byte) bool { return c != '\n' && c != '\r' }), ""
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
			size = through(sql, size+1, `"`)
		}
		if endsIn(before, "password") {
			return size, "?" // in the wrong quotes
		}
		return size, sql[:size]
	case c != '$' && c != ';' && endsIn(before, "password") && aboutRole.Match(before):
		return len(sql), "?" // in no quotes, so its end is not known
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

// endsIn reports whether this is the last word of what is shown so far.
func endsIn(shown []byte, word string) bool {
	start := len(shown) - len(word)
	return start > 0 && !isNamePart(shown[start-1]) && bytes.EqualFold(shown[start:], []byte(word))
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
