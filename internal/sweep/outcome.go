package sweep

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
)

// outcome is what came of a run, set against one with no fault, whatever the words for its cause.
type outcome struct {
	survived bool    // the probe succeeded
	reading  reading // against the healthy runs
	entries  []journal.Entry
	crossed  []string

	id, text string
	// behaviour is the same for the faults of one call that the system meets in the same way.
	behaviour string
}

func (j *judge) outcomeOf(r ruling, others []*call) outcome {
	t := j.attempt.trial
	o := outcome{survived: !r.reading.failed && !j.out.TimedOut, reading: r.reading, text: j.out.Outcome()}
	if !o.survived {
		o.id = blur(o.text)
		return o
	}
	if len(t.base.under) > 0 {
		o.reading = j.healthy.read(&j.observation, t.mode, 1)
	}
	o.entries, o.crossed = j.wire.Entries, j.crossed
	parts := []string{o.text}
	for _, line := range o.reading.missing {
		parts = append(parts, "- "+line.line)
	}
	for _, line := range o.reading.news {
		if !alarm.Words.MatchString(line) && !t.mentions(line) {
			parts = append(parts, "+ "+blur(line))
		}
	}
	if o.reading.warning != "" {
		parts = append(parts, "a warning")
	}
	o.id, o.text = digest(parts), report.Abridge(strings.Join(report.Each(parts[:min(len(parts), 12)], func(part string) string { return report.Shorten(part, 60) }), "; "), 240)
	for _, c := range slices.Concat(t.base.calls, others) {
		if !c.isSame(t.call) && o.made(c) {
			parts = append(parts, c.key())
		}
	}
	o.behaviour = digest(parts)
	return o
}

func (o outcome) made(c *call) bool { return c.isIn(o.entries, o.crossed) }

func digest(parts []string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(parts)), "\n"))))
}
