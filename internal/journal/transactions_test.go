package journal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/journal"
)

func TestOnlyWhatIsCommittedTakesEffect(t *testing.T) {
	// Statements are divided by commas. A ! marks an error, and a + another connection.
	for script, want := range map[string]int{
		"INSERT":                       1,
		"INSERT!":                      0,
		"begin,INSERT,commit":          1,
		"BEGIN,INSERT":                 0,
		"BEGIN,INSERT,COMMIT!":         0,
		"BEGIN,INSERT,SELECT!,COMMIT":  0,
		"BEGIN,+INSERT,ROLLBACK":       1,
		"BEGIN,INSERT,ROLLBACK,INSERT": 1,
		"BEGIN,INSERT,SELECT!,ROLLBACK TO SAVEPOINT a,END": 1,
	} {
		var entries []journal.Entry
		for text := range strings.SplitSeq(script, ",") {
			e := journal.Entry{Method: journal.SQL, Target: strings.Trim(text, "+!"), Forwarded: 1, UpstreamCode: journal.OK, Conn: uint64(strings.Count(text, "+"))}
			if strings.HasSuffix(text, "!") {
				e.UpstreamCode = "40001"
			}
			entries = append(entries, e)
		}
		journal.MarkUncommitted(entries)
		got := 0
		for _, e := range entries {
			if e.Target == "INSERT" && e.TookEffect() {
				got++
			}
		}
		assert.Equal(t, want, got, script)
	}
}
