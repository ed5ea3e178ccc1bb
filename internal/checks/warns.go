package checks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
)

// Warns asks for a word of alarm, such as "failed" or "stale".
type Warns struct {
	Except []Text `key:"except" doc:"Words of alarm that do not count, since healthy runs print them too"`
	Stderr bool   `key:"stderr" doc:"A line of standard error counts in any words, unless it reads as chatter or as an empty result"`
}

// DecodeNode implements conf.Decodable.
func (w *Warns) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind == conf.Scalar && !strings.EqualFold(n.Text, "true") {
		return errors.New("warns takes true, or {except: WORDS}; for certain words, use contains or lacks")
	}
	if err := d.DecodeFields(n, w); err != nil {
		return err
	}
	for _, word := range w.Except {
		if !alarm.Words.MatchString(string(word)) {
			return fmt.Errorf("%q is no word of alarm, so it never counts; take it out of except", word)
		}
	}
	return nil
}

// WarnsBeyond is the check that a text fails, and that the same text with another word of alarm passes.
func WarnsBeyond(text string) (w Warns) {
	for _, word := range slices.Compact(alarm.In(asRead(text))) {
		w.Except = append(w.Except, Text(word))
	}
	return w
}

func (w *Warns) except() []string {
	return report.Each(w.Except, func(word Text) string { return string(word) })
}

func (w *Warns) holdsOf(text string) bool { return alarm.In(asRead(text), w.except()...) != nil }

// HasRemark reports a line that would count as a warning on standard error.
func HasRemark(stderr string) bool {
	for line := range strings.Lines(asRead(stderr)) {
		if strings.TrimSpace(line) != "" && !alarm.Routine.MatchString(line) {
			return true
		}
	}
	return false
}

func (w *Warns) wanted(subject string) string {
	wanted := subject + " to warn, with a word such as failed or stale"
	if w.Except != nil {
		wanted = subject + " to warn, in other words than: " + strings.Join(w.except(), ", ")
	}
	if w.Stderr {
		wanted += "; or a line on standard error"
	}
	return wanted
}
