package pgwire

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto/framertest"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
)

// framed is a message as the link sees it, and the offset at which it ends.
type framed struct {
	kind byte
	body string
	end  int
}

func frame(data, sizes []byte, starting bool) (messages []framed) {
	stream := &framertest.Stream{Data: data, Sizes: sizes}
	r := &Reader{In: bufio.NewReaderSize(stream, 64), Starting: starting}
	for {
		kind, err := r.Next()
		var body string
		if err == nil && Wants(kind) {
			body, err = r.Body()
		}
		if err != nil || r.Finish() != nil {
			return messages
		}
		messages = append(messages, framed{kind, body, stream.Given - r.In.Buffered()})
	}
}

// slice is a second parser, with all the data at hand, for the Reader to agree with.
func slice(data []byte, starting bool) (messages []framed) {
	for at := 0; at < len(data); starting = false {
		var m framed
		if !starting {
			m.kind, at = data[at], at+1
		}
		if len(data) < at+4 || !starting && (m.kind < '1' || m.kind > 'z') {
			break
		}
		size := int(binary.BigEndian.Uint32(data[at:]))
		m.end = at + size
		if size < 4 || m.end > len(data) || starting && size > 10_000 {
			break
		}
		if Wants(m.kind) {
			m.body = string(data[at+4 : min(m.end, at+4+MaxKept)])
		}
		messages, at = append(messages, m), m.end
	}
	return messages
}

func FuzzReader(f *testing.F) {
	f.Add(slices.Concat([]byte("\x00\x00\x00\x09\x00\x03\x00\x00\x00"), Message('p', "secret\x00"), Query("SELECT 1")), []byte{0}, true)
	for _, seed := range [][]byte{
		slices.Concat(Message('P', "s\x00SELECT $1\x00\x00\x00"), Message('B', "p\x00s\x00\x00\x00"), Execute("p"), Execute("p"), Message('S', "")),
		slices.Concat(Message('C', "Ss\x00"), Message('C', "Pp\x00"), Message('d', strings.Repeat("row\n", 40)), Error("ERROR", "40001", "no")),
		slices.Concat(Query(`PREPARE "a"(int) AS SELECT 1`), Query("EXECUTE a(1)"), Query("DEALLOCATE a"), Query("DISCARD ALL"), Query("COMMIT")),
		[]byte("Q\x7f\xff\xff\xffshort"), []byte("d\x7f\xff\xff\xffshort"), []byte("Q\xff\xff\xff\xff"), []byte("Q\x00\x00\x00\x03"),
	} {
		f.Add(seed, []byte{0, 6}, false)
	}
	f.Fuzz(func(t *testing.T, data, sizes []byte, starting bool) {
		var messages []framed
		var statements Statements
		framertest.CheckAllocation(t, len(data), func() {
			messages, statements = frame(data, sizes, starting), Statements{}
			for _, m := range messages {
				if statement := statements.See(m.kind, m.body); statement != nil {
					require.Equal(t, Scrub(statement.Texts[0]), statement.Shown)
					statements.Sent(statement)
				} else {
					require.NotEqual(t, byte('Q'), m.kind, "a Query is always a statement")
				}
			}
		})
		require.Equal(t, slice(data, starting), messages)

		// Whatever came before, and whatever is bound to it, a statement is known once as it was prepared.
		statements.See('P', "s\x00SELECT $1\x00\x00\x00")
		statements.See('B', "p\x00s\x00"+string(data))
		require.Equal(t, &Statement{Shown: "SELECT $1", Texts: []string{"SELECT $1"}}, statements.See('E', "p\x00"))
		require.Nil(t, statements.See('E', "p\x00"))
	})
}

// hiders are the ways to write a value that must not show, each with what shows in its place.
var hiders = []func(value string) (written, shown string){
	func(v string) (string, string) { return "'" + strings.ReplaceAll(v, "'", "''") + "'", "?" },
	func(v string) (string, string) { return "E'" + backslashed.Replace(v) + "'", "?" },
	func(v string) (string, string) { return "'" + backslashed.Replace(v) + "'", "?" }, // standard_conforming_strings is off
	func(v string) (string, string) { return "E''\n'" + backslashed.Replace(v) + "'", "? ?" },
	func(v string) (string, string) { return "U&'" + strings.ReplaceAll(v, "'", "''") + "'", "U&?" },
	func(v string) (string, string) { return "$$" + strings.ReplaceAll(v, "$", "") + "$$", "?" },
	func(v string) (string, string) { return "$é1$" + strings.ReplaceAll(v, "$é1", "") + " $é1$", "?" },
	func(v string) (string, string) { return fmt.Sprintf("%d.%[1]de%[1]d", len(v)), "?" },
	func(v string) (string, string) { return "0x0" + hex.EncodeToString([]byte(v)), "?" },
	func(v string) (string, string) { return "a--" + oneLine.Replace(v) + "\n", "a" },
	func(v string) (string, string) { return "a--" + oneLine.Replace(v) + "\r", "a" },
	func(v string) (string, string) { return "a/*/* " + strings.ReplaceAll(v, "*", "") + " */'*/", "a" },
	func(v string) (string, string) {
		return `(PASSWORD "` + strings.ReplaceAll(v, `"`, `""`) + `")`, "(PASSWORD ?)"
	},
	func(string) (string, string) { return `"it's"`, `"it's"` },
	func(string) (string, string) { return `a$b$ $1`, `a$b$ $1` },
	func(string) (string, string) { return `ESCAPE '\'`, `ESCAPE ?` },
}

var (
	backslashed = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	oneLine     = strings.NewReplacer("\n", "", "\r", "")
)

func FuzzScrub(f *testing.F) {
	for i := range hiders {
		for _, value := range []string{"hunter2", "' secret", "a\"b\nsecret", `c:\`, "$$ -- /* \xff"} {
			f.Add([]byte{byte(i), 0, byte(i)}, value)
		}
	}
	f.Add([]byte{0}, "SELECT \"a\x1b\nb\", "+strings.Repeat("é", sqlcalls.MostShown))
	f.Fuzz(func(t *testing.T, ways []byte, value string) {
		var shown string
		framertest.CheckAllocation(t, len(value), func() { shown = Scrub(value) })
		require.True(t, utf8.ValidString(shown) && !strings.ContainsFunc(shown, unicode.IsControl), "%q is not one line of text", shown)
		require.LessOrEqual(t, len(shown), sqlcalls.MostShown+len("..."))

		sql, want := "SELECT", "SELECT"
		for _, way := range ways[:min(len(ways), 20)] {
			written, shown := hiders[int(way)%len(hiders)](value)
			sql, want = sql+" "+written, want+" "+shown
		}
		shown = Scrub(sql)
		if strings.Contains(sql, `\'`) && strings.HasSuffix(shown, "?") {
			want = want[:min(len(want), len(shown))] // where such a string ends is in doubt, so the rest may be hidden
		}
		require.Equal(t, want, shown, "of %q", sql)
	})
}
