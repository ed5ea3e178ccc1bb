package conf

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func decodedByGo(t *testing.T, text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

func FuzzJSONIsReadAndWrittenAsGoDoes(f *testing.F) {
	for _, seed := range []string{
		` {"a" : [1, -2.5E+3, true, false, null, {}, [], ""], "a\\": "\"\u00e9\ud83d\ude00é\n", "a": "]},:"} `, `0`, `1e999999999`, `"\` + "\xff" + `"`, "\"\xff\x7f\"", `[1,]`, `1 2`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := ParseJSON([]byte(text))
		require.Equal(t, json.Valid([]byte(text)), err == nil)
		if err == nil {
			assert.Equal(t, decodedByGo(t, text), doc.decoded())
			assert.Equal(t, decodedByGo(t, text), decodedByGo(t, doc.JSON()))
		}
	})
}

func TestASingularPathSelectsWhatTheLibraryDoes(t *testing.T) {
	doc, err := ParseJSON([]byte(`{"a": 0, "a": [1, {"b": null}, "c"], "0": 2}`))
	require.NoError(t, err)
	for _, text := range strings.Fields(`$ $.a $.a[0] $.a[-1] $.a[-3] $.a[-4] $.a[3] $.a[1].b $.a[1].b.c $.a.b $[0] $['0'] $.x[0] $.a[2][0]`) {
		path, err := ParsePath(text)
		require.NoError(t, err)
		found := []any{}
		for _, n := range path.Select(doc) {
			found = append(found, n.decoded())
		}
		assert.ElementsMatch(t, path.query.Select(doc.decoded()), found, text)
	}
}
