// Package sqlcalls is what the protocols of SQL servers have in common.
package sqlcalls

import (
	"strings"
	"unicode"
)

// MostShown is how much of a statement is kept once its values are out.
const MostShown = 2 << 10

// NextToken returns the length of the token at the start of sql, and what is shown for it. before is what is shown so far.
type NextToken func(sql string, before []byte) (size int, shown string)

// Scrub returns a statement on one line, as a dialect shows its tokens.
func Scrub(sql string, nextToken NextToken) string {
	out := make([]byte, 0, min(len(sql), MostShown))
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
		if len(out) > MostShown {
			return printable(out[:MostShown]) + "..."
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

// IsDigit reports a decimal digit.
func IsDigit(c byte) bool { return c >= '0' && c <= '9' }

// IsNamePart reports a byte of a name that needs no quotes.
func IsNamePart(c byte) bool {
	return IsDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80
}

// NumberSize returns the length of the number at the start of sql, or 0.
func NumberSize(sql string) int {
	if !IsDigit(sql[0]) && (sql[0] != '.' || len(sql) == 1 || !IsDigit(sql[1])) {
		return 0
	}
	return While(sql, 1, func(c byte) bool { return c == '.' || IsNamePart(c) })
}

// NameSize returns the length of the name at the start of sql.
func NameSize(sql string) int {
	return While(sql, 1, func(c byte) bool { return c == '$' || IsNamePart(c) })
}

// While returns the length up to the first byte that does not hold.
func While(sql string, from int, holds func(byte) bool) int {
	for from < len(sql) && holds(sql[from]) {
		from++
	}
	return from
}

// Through returns the length up to and with the next end, or of all if there is none.
func Through(sql string, from int, end string) int {
	if i := strings.Index(sql[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(sql)
}
