package toxics_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs/faults.md")

func kindsTable() string {
	table := "| Short form | Level | What happens | Settings of the long form |\n|---|---|---|---|\n"
	for _, kind := range toxics.Kinds {
		var settings []string
		for _, f := range conf.Fields(reflect.TypeOf(kind.New()).Elem()) {
			name := "`" + f.Key + "`"
			if f.Short {
				name = "**" + name + "**"
			}
			if f.Required {
				name += " (required)"
			}
			settings = append(settings, name+": "+f.Doc)
		}
		table += fmt.Sprintf("| `%s: %s` | %s | %s | %s |\n", kind.Name, kind.Example, kind.Level, kind.Doc, strings.Join(settings, "<br>"))
	}
	return table
}

func keysTable[T any]() string {
	table := "| Key | Meaning |\n|---|---|\n"
	for _, f := range conf.Fields(reflect.TypeFor[T]()) {
		table += fmt.Sprintf("| `%s` | %s |\n", f.Key, strings.ReplaceAll(f.Doc, "*", `\*`))
	}
	return table
}

func TestTheDocsTablesAreCurrent(t *testing.T) {
	const path = "../../docs/faults.md"
	current, err := os.ReadFile(path)
	require.NoError(t, err)
	want := string(current)
	for name, table := range map[string]string{"kinds": kindsTable(), "match": keysTable[toxics.Match](), "triggers": keysTable[toxics.Trigger]()} {
		begin, end := "<!-- begin generated: "+name+" -->\n", "<!-- end generated: "+name+" -->\n"
		before, rest, _ := strings.Cut(want, begin)
		_, after, found := strings.Cut(rest, end)
		require.True(t, found, "the markers of %s are missing", name)
		want = before + begin + "\n" + table + "\n" + end + after
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	assert.Equal(t, want, string(current), "run: go test ./internal/toxics -update")
}
