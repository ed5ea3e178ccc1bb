package render

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/faultproxy/faultproxy/internal/report"
)

// Terminal prints a run as it goes: plain lines, and on a real terminal also
// colour and a status line that is redrawn.
type Terminal struct {
	out    io.Writer
	colour bool
	width  func() int // nil unless the status line is on

	mu          sync.Mutex
	total, done int
	running     []string
	status      string
	started     time.Time
	ticker      *time.Timer
}

// NewTerminal prints to out.
func NewTerminal(out io.Writer) *Terminal {
	t := &Terminal{out: out, started: time.Now()}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" {
		t.colour = os.Getenv("NO_COLOR") == ""
		t.width = func() int {
			width, _, _ := term.GetSize(int(f.Fd()))
			return max(width, 20)
		}
	}
	return t
}

// Paint colours text by a verdict.
func (t *Terminal) Paint(v report.Verdict, text string) string {
	if !t.colour {
		return text
	}
	return [...]string{"\x1b[32m", "\x1b[1;31m", "\x1b[1;33m"}[v.ExitCode()] + text + "\x1b[0m"
}

func (t *Terminal) label(v report.Verdict) string {
	word := string(v)
	if v != report.Pass {
		word = strings.ToUpper(word)
	}
	return t.Paint(v, fmt.Sprintf("%-7s", word))
}

// update changes the state and prints text, with the status line kept below it.
func (t *Terminal) update(text string, change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if t.width != nil {
		if t.ticker != nil {
			t.ticker.Stop()
		}
		text = "\r\x1b[K" + text
		status := t.status
		if status == "" && len(t.running) > 0 {
			status = fmt.Sprintf("[%d/%d] %s  %s", t.done, t.total, time.Since(t.started).Truncate(time.Second), strings.Join(t.running, ", "))
			t.ticker = time.AfterFunc(time.Second, func() { t.Print("") })
		}
		runes := []rune(report.Printable(status))
		text += string(runes[:min(len(runes), t.width()-1)])
	}
	_, _ = io.WriteString(t.out, text)
}

// Print writes whole lines above the status line.
func (t *Terminal) Print(text string) { t.update(text, func() {}) }

// Status replaces the status line; "" gives it back to the running cases.
func (t *Terminal) Status(text string) { t.update("", func() { t.status = text }) }

// Expect adds to the number of cases to come.
func (t *Terminal) Expect(cases int) { t.update("", func() { t.total += cases }) }

// Running shows name in the status line until the returned function is called.
func (t *Terminal) Running(name string) (done func()) {
	t.update("", func() { t.running = append(t.running, name) })
	return func() {
		t.update("", func() {
			i := slices.Index(t.running, name)
			t.running = slices.Delete(t.running, i, i+1)
			t.done++
		})
	}
}

// Finished prints a line for a run's case, or a drill's figures. A sweep has too many cases for that.
func (t *Terminal) Finished(c *report.Case) {
	switch {
	case c.Drill != nil:
		t.printDrill(c)
	case c.Swept == nil:
		t.Print(fmt.Sprintf("%s %s (%s)\n", t.label(c.Verdict), report.Printable(c.Name()), report.Seconds(c.Seconds)))
	}
}

// Say prints a line.
func (t *Terminal) Say(text string) { t.Print(report.Printable(text) + "\n") }

// Heartbeat prints a line where there is no status line to show that work goes on.
func (t *Terminal) Heartbeat(text string) {
	if t.width == nil {
		t.Say(text)
	}
}

// Summary prints what did not pass, the proofs, and the count.
func (t *Terminal) Summary(r *report.Report) {
	var out strings.Builder
	var stopped []*report.Case
	alike := map[string]int{}
	explain := func(c *report.Case) {
		// A topology that does not boot stops every case for one reason.
		if reason := fmt.Sprint(c.Problems); len(c.Steps) == 0 {
			alike[reason]++
			if alike[reason] > 1 {
				return
			}
			stopped = append(stopped, c)
		}
		fmt.Fprintf(&out, "\n%s %s\n%s", t.label(c.Verdict), report.Printable(c.Name()), c.Explain())
	}
	for i := range r.Cases {
		if r.Cases[i].Verdict != report.Pass && !r.IsSweep() {
			explain(&r.Cases[i])
		}
	}
	if r.IsSweep() {
		out.WriteString(t.sweepSummary(r))
	}
	for _, p := range r.Proofs {
		if p.Verdict == report.Invalid && len(p.Cases) > 0 {
			explain(&p.Cases[0])
		}
	}
	for _, c := range stopped {
		if more := alike[fmt.Sprint(c.Problems)] - 1; more > 0 {
			fmt.Fprintf(&out, "\n%s: as for %s\n", report.Count(more, "more case"), report.Printable(c.Name()))
		}
	}
	if len(r.Proofs) > 0 {
		out.WriteString("\n")
	}
	for _, p := range r.Proofs {
		word := fmt.Sprintf("%-8s", p.Word())
		fmt.Fprintf(&out, "%s %s\n", t.Paint(p.Verdict, word), report.Printable(fmt.Sprintf("%s on %s: %s", p.Replay, p.Variant, report.Shorten(p.Detail, 200))))
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "\n%s\n", report.Printable(note))
	}
	if why := r.Trouble(); why != "" {
		fmt.Fprintf(&out, "\n%s\n", report.Printable(why))
	}
	out.WriteString("\n")
	if r.IsSweep() {
		out.WriteString(t.Paint(r.Verdict, findingsTally(r)) + "\n")
	}
	t.Print(out.String() + t.Paint(r.Verdict, Tally(r)) + "\n")
}

// Tally sums the report up in one line.
func Tally(r *report.Report) string {
	if r.HasDrills() && r.Command != "drill" {
		return "a record of " + report.Seconds(r.Seconds)
	}
	count := map[report.Verdict]int{}
	for i := range r.Cases {
		count[r.Cases[i].Verdict]++
	}
	line := fmt.Sprintf("%d passed, %d failed", count[report.Pass], count[report.Fail])
	if count[report.Invalid] > 0 {
		line += fmt.Sprintf(", %d invalid", count[report.Invalid])
	}
	if r.IsSweep() {
		line = sweepTally(r)
	}
	if len(r.Proofs) > 0 {
		caught := 0
		for _, p := range r.Proofs {
			if p.Verdict == report.Pass {
				caught++
			}
		}
		line += fmt.Sprintf("; %d of %s caught", caught, report.Count(len(r.Proofs), "variant"))
	}
	if r.Interrupted {
		line += "; interrupted"
	}
	return fmt.Sprintf("%s in %s (seed %d)", line, report.Seconds(r.Seconds), r.Seed)
}
