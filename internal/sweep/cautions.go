package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

// complaint is an error in so many words. A healthy run that prints one may hide another.
var complaint = regexp.MustCompile(`(?i)(^|[\s\[=])(error|fatal|exception|traceback|panic)(:|\]|\s\()|\b(?-i:ERROR|FATAL|FAILED)\b|level"?\s?[=:]\s?"?(error|fatal)`)

// cautionsOf says what is wrong already with no fault. It comes before any finding, since the findings rest on it.
func cautionsOf(b *baseline) (cautions []string) {
	const most = 300
	var rejected, refused []string
	for _, c := range b.calls {
		made := c.among(b.runs[0].wire.Entries)
		i := slices.IndexFunc(made, isRefusal)
		switch {
		case c.match == nil:
		case c.writes && c.mostEffects == 0:
			rejected = append(rejected, fmt.Sprintf("%s (%s)", c, made[0].Outcome()))
		case i >= 0:
			refused = append(refused, fmt.Sprintf("%s (%s)", c, made[i].Outcome()))
		}
	}
	if rejected != nil {
		cautions = append(cautions, "With no fault, these writes do not take effect, so the sweep cannot see them lost or repeated: "+report.Shorten(strings.Join(rejected, ", "), most)+".")
	}
	if refused != nil {
		cautions = append(cautions, "With no fault, these calls already get errors: "+report.Shorten(strings.Join(refused, ", "), most)+".")
	}
	if line := said(complaint, slices.Concat(b.told[0], b.logs.runs[0]), nil); line != "" {
		cautions = append(cautions, "With no fault, it already prints an error, which may hide others: "+report.Shorten(line, most))
	}
	for _, link := range b.runs[0].wire.Unparsed {
		cautions = append(cautions, "Link "+link+" also carried connections that it could not read, such as a try at TLS. What they hold is not swept.")
	}
	return cautions
}
