package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable turns control characters and invalid UTF-8 into escapes, so that a
// program's output is text wherever it is shown.
func Printable(text string) string {
	var out strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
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

// Shorten keeps the beginning and the end of a long text.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head, tail := most*2/3, len(text)-most/3
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s [... %d bytes ...] %s", text[:head], tail-head, text[tail:])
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

// Clean passes every text of the case through hide, which masks secrets, and
// only then makes it printable and bounds it: a secret that is cut is not recognised.
func (c *Case) Clean(hide func(string) string) {
	clean := func(text *string, most int) { *text = Printable(Shorten(hide(*text), most)) }
	clean(&c.Evidence, 4000)
	for i := range c.Problems {
		clean(&c.Problems[i].Wanted, 1000)
		clean(&c.Problems[i].Got, 8000)
	}
	for i := range c.Faults {
		clean(&c.Faults[i].Fault, 1000)
	}
	for i := range c.Steps {
		clean(&c.Steps[i].Step, 1000)
		clean(&c.Steps[i].Outcome, 1000)
		clean(&c.Steps[i].Output, 8000)
	}
	for i := range c.Logs {
		clean(&c.Logs[i].Text, 1000)
	}
	for i := range c.Wire {
		e := &c.Wire[i]
		clean(&e.Target, 1000)
		clean(&e.Note, 1000)
		clean(&e.ReplyType, 200)
		e.Header, e.BodySum = nil, 0
	}
}
