package report

import (
	"fmt"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/service"
)

// Explain shows why a case did not pass: what was injected, what the wire saw,
// what was wanted and what the user got; then where it stands and how to rerun it.
func (c *Case) Explain() string {
	var out strings.Builder
	section := func(label string, lines ...string) { out.WriteString(Section(label, lines...)) }
	section("guards", Printable(strings.TrimSpace(c.Guards)))
	section("evidence", c.Evidence())
	if c.Swept != nil {
		section("changed", c.Swept.Changed...)
	}
	section("injected", Each(c.Faults, Fault.String)...)
	section("done", Each(c.Receipts, ReceiptText)...)
	section("wire", c.wireLines()...)
	for _, p := range c.Problems {
		if p.Wanted == "" {
			section("problem", p.Got)
		} else {
			section("wanted", p.Wanted)
			section("  but", Shorten(p.Got, 1500))
		}
	}
	if step := c.lastOutput(); step != nil {
		outcome := step.Outcome
		if !strings.Contains(outcome, "timed out after") {
			outcome += " after " + Seconds(step.Seconds)
		}
		section("got", step.Step, outcome, quoted(step.Output))
	}
	section("logs", Each(c.Logs[max(len(c.Logs)-8, 0):], func(l LogLine) string { return l.Service + " | " + Shorten(l.Text, 400) })...)
	section("at", c.At())
	section("rerun", Printable(c.Rerun))
	return out.String()
}

// Section is one labelled part of an explanation, or "" if it has no lines.
func Section(label string, lines ...string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		fmt.Fprintf(&out, "  %-9s %s\n", label, strings.TrimRight(line, "\n"))
		label = ""
	}
	return out.String()
}

// Headline is the first line of the first problem.
func (c *Case) Headline() string {
	if len(c.Problems) == 0 {
		line, _, _ := strings.Cut(c.Evidence(), "\n")
		return strings.TrimSuffix(c.Judgement()+": "+line, ": ")
	}
	line, _, _ := strings.Cut(c.Problems[0].String(), "\n")
	return Shorten(line, 300)
}

// At is Place as file:line, or "".
func (c *Case) At() string {
	if file, line := c.Place(); line > 0 {
		return fmt.Sprintf("%s:%d", file, line)
	}
	return c.File
}

// Place is where the first problem stands, or else the case.
func (c *Case) Place() (file string, line int) {
	if len(c.Problems) > 0 && c.Problems[0].Line > 0 {
		return c.Problems[0].File, c.Problems[0].Line
	}
	return c.File, c.Line
}

func (f Fault) String() string {
	switch {
	case f.Hits > 0:
		return fmt.Sprintf("%s  fired %s", f.Fault, Count(f.Hits, "time"))
	case f.Fired:
		return f.Fault + "  in effect"
	}
	return f.Fault + "  never fired"
}

func (c *Case) lastOutput() *Step {
	for i := len(c.Steps) - 1; i >= 0; i-- {
		if c.Steps[i].Outcome != "" {
			return &c.Steps[i]
		}
	}
	return nil
}

func (c *Case) wireLines() []string {
	const most = 15
	var lines []string
	for _, e := range journal.Excerpt(c.Wire, most) {
		lines = append(lines, e.String())
	}
	if more := len(c.Wire) - len(lines) + c.WireOmitted; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(lines) == 0 && len(c.Faults) > 0 {
		return []string{"nothing crossed any link"}
	}
	return lines
}

// quoted marks each line of a program's output, so that none can pass for a line of ours.
func quoted(output string) string {
	output = strings.TrimRight(Shorten(output, 2000), "\n")
	if output == "" {
		return "(no output)"
	}
	return "| " + strings.ReplaceAll(output, "\n", "\n| ")
}

// Each shows each item.
func Each[T any](items []T, show func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = show(item)
	}
	return lines
}

// ReceiptText says what was done to a service, and how that was confirmed.
func ReceiptText(r service.Receipt) string {
	text := fmt.Sprintf("%s %s", r.Action, r.Service)
	if r.Signal != "" {
		text += " with " + r.Signal
	}
	text += fmt.Sprintf(", pids %v, ", r.Pids)
	if r.Confirmed.IsZero() {
		text += "not confirmed"
	} else {
		text += "confirmed after " + Seconds(r.Confirmed.Sub(r.Sent).Seconds())
	}
	if r.Note != "" {
		text += "; " + r.Note
	}
	return text
}
