package conf

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
	"pgregory.net/rapid"
)

// drawJSON repeats keys, and has text that looks like JSON's own marks.
func drawJSON(t *rapid.T, depth int) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "part") }
	brackets := pick("[]", "{}", "{}", "")
	if depth == 0 || brackets == "" {
		return pick("1", "2.50", "null", "true", `"a"`, `"], \"}"`)
	}
	entries := make([]string, rapid.IntRange(0, 4).Draw(t, "size"))
	for i := range entries {
		if brackets == "{}" {
			entries[i] = pick(`"a":`, `"b" : `, `"\u0061":`, `"0":`, `"c":`)
		}
		entries[i] += drawJSON(t, depth-1)
	}
	return brackets[:1] + pick("", "\n ") + strings.Join(entries, pick(",", " ,\t")) + pick("", " ") + brackets[1:]
}

func drawPath(t *rapid.T) Path {
	segments := strings.Fields(`.a .b .x ['0'] [0] [-1] [9] [*] .* ..a ..* ..[0] [1:] [::-2] [:-1] [::0] [0,0] ['b','a'] [?@.a==1] ..[?@.b] [?@==$.a]`)
	path, err := ParsePath("$" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(segments), 0, 3).Draw(t, "path"), ""))
	require.NoError(t, err)
	return path
}

func TestReadingInPlaceFindsWhatTheLibraryDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := Document(drawJSON(t, 4))
		for range 30 {
			path, want, got := drawPath(t), []any{}, []any{}
			located := path.query.SelectLocated(doc.Tree(math.MaxInt).decoded())
			located.Sort()
			want = slices.AppendSeq(want, located.Nodes())
			found := path.Found(doc, math.MaxInt)
			if !path.Singular() {
				got = found.decoded().([]any)
			} else if found != nil {
				got = append(got, found.decoded())
			}
			require.Equal(t, want, got, "%s in %s", path, doc)
		}
	})
}

// changed copies a decoded value, giving change each part with its normalized path. A part that it refuses is left out.
func changed(value any, at spec.NormalizedPath, change func(at string, value any) (any, bool)) (any, bool) {
	switch parts := value.(type) {
	case []any:
		items := []any{}
		for i, item := range parts {
			if item, kept := changed(item, append(at, spec.Index(i)), change); kept {
				items = append(items, item)
			}
		}
		value = items
	case map[string]any:
		members := map[string]any{}
		for key, member := range parts {
			if member, kept := changed(member, append(at, spec.Name(key)), change); kept {
				members[key] = member
			}
		}
		value = members
	}
	return change(at.String(), value)
}

func TestEditsChangeWhatTheLibrarySelects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := Document(drawJSON(t, 4)).Tree(math.MaxInt).decoded()
		text, err := json.MarshalIndent(tree, "", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent")) // no key is repeated now
		require.NoError(t, err)
		check := func(after Document, segments []*spec.Segment, change func(any) (any, bool)) {
			var selected []string
			for at := range jsonpath.New(spec.Query(true, segments...)).SelectLocated(tree).Paths() {
				selected = append(selected, at.String())
			}
			want, _ := changed(tree, nil, func(at string, value any) (any, bool) {
				if slices.Contains(selected, at) {
					return change(value)
				}
				return value, true
			})
			got, err := ParseJSON([]byte(after))
			require.NoError(t, err, after)
			require.Equal(t, want, got.decoded(), after)
			if len(selected) == 0 {
				require.Equal(t, string(text), string(after))
			} else if string(after) != string(text) {
				require.Equal(t, got.JSON(), string(after), "it is compact")
			}
		}
		for range 30 {
			path := drawPath(t)
			check(Document(text).Remove(path), path.query.Query().Segments(), func(any) (any, bool) { return nil, false })
			segments, name, named := path.parent()
			check(Document(text).Set(path, String("new")), segments, func(value any) (any, bool) {
				if members, isMap := value.(map[string]any); named && isMap {
					members[name] = "new"
				} else if !named {
					value = "new"
				}
				return value, true
			})
		}
	})
}

func TestALargeDocumentIsMatchedWithoutATree(t *testing.T) {
	doc := Document(`{"items":[` + strings.Repeat(`{"id":1,"tags":[1,2,3]},`, 200_000) + `{}],"kind":"x"}`)
	for text, holds := range map[string]bool{"$.kind: x": true, "$.items: []": false, "$.items[-2].id: 1": true, "$.items[*].id: 1": false} {
		var want PathValues
		require.NoError(t, Decoder{}.Decode(parse(t, text), &want))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		assert.Equal(t, holds, want[0].Holds(want[0].Found(doc)), text)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(doc)), text)
	}
}

func TestAFileMayBeAnyJSON(t *testing.T) {
	node, err := Parse("proxies.json", []byte(`[{"name": "cache \ud83d\ude80"}]`))
	require.NoError(t, err)
	assert.Equal(t, "cache 🚀", node.Items[0].Get("name").Text)
	assert.Equal(t, "proxies.json", node.Items[0].Pos.File)
}

func TestAliasesCannotMultiplyTextWithoutLimit(t *testing.T) {
	text := "a0: &a0 " + strings.Repeat("x", 1<<20)
	for i := range 3 {
		text += fmt.Sprintf("\na%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprint("*a", i, ","), 10))
	}
	_, err := Parse("f.yaml", []byte(text))
	assert.ErrorContains(t, err, "over 64 MiB of text")
}
