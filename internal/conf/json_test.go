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
