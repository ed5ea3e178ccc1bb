package checks

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/probe"
)

func TestShapeNamesEachSpoiledPart(t *testing.T) {
	const (
		shape = `shape: {id: string, n: integer, f: number, ok: boolean, gone: null, or: string|null, rows: [{a: any}], none: [], "opt?": array, map: {"*": object}}`
		good  = `{"id":"7","n":1,"f":1.5,"ok":true,"gone":null,"or":null,"rows":[{"a":1},{"a":[]}],"none":[],"map":{"k":{}}}`
	)
	judge := func(old, spoiled string) string {
		require.Contains(t, good, old)
		e := exhibit{Output: probe.Output{Body: strings.Replace(good, old, spoiled, 1)}}
		return fmt.Sprint(e.judge(t, shape).Problems)
	}
	for old, allowed := range map[string]string{`"or":null`: `"or":"x"`, `"f":1.5`: `"f":2`, `"n":1`: `"n":-1,"opt":[]`, `{"k":{}}`: `{}`} {
		assert.Equal(t, "[]", judge(old, allowed))
	}
	for _, c := range []struct{ old, spoiled, says string }{
		{`"7"`, `7`, `$.id to be string; it is 7 (number)`},
		{`"7"`, `null`, `$.id to be string`},
		{`"id":"7",`, ``, `$.id; it is missing`},
		{`"id"`, `"ID"`, `it also has ID`},
		{`"n":1`, `"n":"1"`, `$.n to be integer`},
		{`"n":1`, `"n":1.5`, `$.n to be integer`},
		{`"n":1`, `"n":1,"opt":{}`, `$.opt to be array`},
		{`1.5`, `"1.5"`, `$.f to be number`},
		{`true`, `"true"`, `$.ok to be boolean`},
		{`"gone":null`, `"gone":"null"`, `$.gone to be null`},
		{`"or":null`, `"or":0`, `$.or to be string|null`},
		{`{"a":[]}`, `{}`, `$.rows[1].a; it is missing`},
		{`{"a":1},{"a":[]}`, ``, `$.rows to have elements`},
		{`"none":[]`, `"none":[1]`, `$.none to be empty`},
		{`"none":[]`, `"none":null`, `$.none to be an array`},
		{`{"k":{}}`, `{"k":[]}`, `$.map.k to be object`},
		{good, `[` + good + `]`, `$ to be an object`},
		{good, good + `x`, `not JSON`},
		{good, ``, `not JSON`},
	} {
		assert.Contains(t, judge(c.old, c.spoiled), c.says)
	}
	cut := exhibit{Output: probe.Output{Body: good, Cut: "it is over the limit"}}
	assert.Contains(t, fmt.Sprint(cut.judge(t, shape).Problems), "incomplete")
}

func TestShapeReportsABoundedNumberOfStrayKeys(t *testing.T) {
	e := exhibit{Output: probe.Output{Body: `{"id":1`}}
	for i := range 100 {
		e.Body += fmt.Sprintf(`,"k%d":1`, i)
	}
	e.Body += "}"
	assert.Len(t, e.judge(t, "shape: {id: integer}").Problems, 10)
}

func TestSHA256FailsOnSpoiledEvidence(t *testing.T) {
	check := fmt.Sprintf("sha256: %X", sha256.Sum256([]byte(goodEvidence().Body)))
	assert.Empty(t, goodEvidence().judge(t, check).Problems)
	for i, spoil := range []func(*exhibit){
		func(e *exhibit) { e.Body += "\n" },
		func(e *exhibit) { e.Body = strings.ToUpper(e.Body) },
		func(e *exhibit) { e.Body = "" },
		func(e *exhibit) { e.Cut = "it did not finish" },
		func(e *exhibit) { e.Error = "reset" },
	} {
		e := goodEvidence()
		spoil(e)
		assert.Len(t, e.judge(t, check).Problems, 1, "spoiler %d", i)
	}
}
