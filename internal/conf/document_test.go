package conf

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadingInPlaceFindsWhatTheTreeHas(t *testing.T) {
	doc, err := ParseDocument([]byte(` {"k": "b", "l": [{"id": "a", "n": [1, {"id": "]\"}"}]}, {"id": "b", "n": []}, 3, null], "m": {"z": 1, "a": {"id": 2}}} `))
	require.NoError(t, err)
	for text := range strings.FieldsSeq(`$ $.k $.k.x $.absent $.l[1] $.l[-1] $.l[-9] $.l[9] $.l[*].id $.l..id $..id $.l[?@.id=='b'] $.l[?@.id==$.k].n
		$.l[0:2].id $.l[0,1].id $.l..[0] $.l..* $.m.* $.l[0].n[*] $.absent[*] $.k[*]`) {
		path, err := ParsePath(text)
		require.NoError(t, err)
		got := path.Found(doc, math.MaxInt)
		if path.Singular() {
			got = &Node{Kind: List, Items: got.Each()}
		}
		want := path.Select(doc.Tree(math.MaxInt))
		if path.Singular() && len(want) == 1 {
			want = want[0].Each()
		}
		assert.Equal(t, (&Node{Kind: List, Items: want}).JSON(), got.JSON(), text)
	}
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
