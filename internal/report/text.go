package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// Printable is the door by which all text leaves. It masks credentials, and turns control characters
// and invalid UTF-8 into escapes, so that a program's output is text wherever it is shown.
func Printable(text string) string {
	var out strings.Builder
	for text = strings.ReplaceAll(secret.Hide(text), "\r\n", "\n"); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n' || r == '\t':
			out.WriteRune(r)
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == 0xfffe || r == 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Shorten keeps the beginning and the end of a long text. It masks them first, since a secret that is cut in two is no longer recognised.
func Shorten(text string, most int) string {
	const margin = 8 << 10 // masking all of a long text would be slow
	if len(text) <= most {
		return text
	}
	unread := max(len(text)-most-4*margin, 0)
	text = secret.Hide(text[:(len(text)-unread)*2/3] + text[(len(text)-unread)*2/3+unread:])
	if len(text) <= most && unread == 0 {
		return text
	}
	kept := min(most, len(text))

	head, tail := kept*2/3, len(text)-kept/3
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s [... %d bytes ...] %s", text[:head], tail-head+unread, text[tail:])
}

// Seconds writes a time with about three digits.
func Seconds(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Round(time.Millisecond).Milliseconds())
	case d < time.Minute:
		return d.Round(10 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// Count writes "1 case" or "2 cases".
func Count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Abridge keeps the beginning of a long name, such as a statement.
func Abridge(name string, most int) string {
	if runes := []rune(secret.Hide(name)); len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return name
}
