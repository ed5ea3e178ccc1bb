package scan

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestNoMatchIsRuledOut(t *testing.T) {
	for _, text := range []string{
		`(?i)\berr(or)?s?\b|ошибк|fall[oó]|[⚠✗]`, `(?:^|\s)-u '[^\s:']+:([^']+)'`, `<a>\s*(?s:.*?)</a>$`, `\d[\d.,]* ?\pL+/(s|sec)\b`, `(?i)k[^\n]*(?-i:Key)$`,
	} {
		pattern := regexp.MustCompile(text)
		around := rapid.SampledFrom([]string{"", " ", "\n", "x", "é", "\xff"})
		rapid.Check(t, func(t *rapid.T) {
			sample := around.Draw(t, "before") + rapid.StringMatching(text).Draw(t, "match") + around.Draw(t, "after")
			at := rapid.IntRange(0, len(sample)).Draw(t, "at")
			for _, sample := range []string{sample, strings.ToUpper(sample), sample[:at] + around.Draw(t, "within") + sample[at:]} {
				assert.Equal(t, pattern.MatchString(sample), Match(pattern, sample), "%s on %q", pattern, sample)
			}
		})
		assert.False(t, MayMatch(pattern, "nothing of\nthe sort"))
	}
}
