package conf

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type reply struct {
	Code int    `key:"code,short,required"`
	Body string `key:"body"`
}

type sample struct {
	Name  string            `key:"name"`
	On    bool              `key:"on"`
	Count *int              `key:"count"`
	Share float64           `key:"share"`
	Wait  time.Duration     `key:"wait"`
	Size  Size              `key:"size"`
	Rate  Rate              `key:"rate"`
	Tags  []string          `key:"tags"`
	Env   map[string]string `key:"env"`
	Reply *reply            `key:"reply"`
}

func parse(t *testing.T, text string) *Node {
	t.Helper()
	n, err := Parse("f.yaml", []byte(text))
	require.NoError(t, err)
	return n
}

func decode(d Decoder, text string) (s sample, err error) {
	n, err := Parse("f.yaml", []byte(text))
	if err == nil {
		err = d.Decode(n, &s)
	}
	return s, err
}

var variables = Decoder{Lookup: func(name string) (*Node, error) {
	known := map[string]*Node{"word": String("a: b"), "port": {Kind: Scalar, Text: "80", Plain: true}, "nested": String("${word}")}
	if known[name] == nil {
		return nil, Unknown("variable", name, []string{"word", "port"})
	}
	return known[name], nil
}}

func TestDecode(t *testing.T) {
	for text, want := range map[string]sample{
		"name: 1.10":                   {Name: "1.10"},
		"name: no":                     {Name: "no"},
		"on: yes":                      {On: true},
		"count: 0":                     {Count: new(0)},
		"wait: 1m 30s":                 {Wait: 90 * time.Second},
		"{wait: 0, size: 0, rate: 0}":  {},
		"{size: 1.5KB, rate: 1MiB/s}":  {Size: 1500, Rate: 1 << 20},
		"tags: one":                    {Tags: []string{"one"}},
		"reply: 429":                   {Reply: &reply{Code: 429}},
		"name: ${word}/${port}":        {Name: "a: b/80"},
		"name: $${word} costs $5":      {Name: "${word} costs $5"},
		"name: ${nested}":              {Name: "${word}"},
		`{"name": "json", "count": 2}`: {Name: "json", Count: new(2)},
		"x-a: &a {A: a, B: a}\nx-b: &b {B: b, C: b}\nenv: {<<: [*a, *b], A: own}": {Env: map[string]string{"A": "own", "B": "a", "C": "b"}},
	} {
		got, err := decode(variables, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestMistakesHaveAPlaceAndACause(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nwiat: 1s":     `f.yaml:2:1: unknown key "wiat"; did you mean "wait"?`,
		"wait: 300":             "f.yaml:1:7: 300 has no unit; write 300ms or 300s",
		"wait: -1s":             "f.yaml:1:7: want a time",
		"size: 10":              "f.yaml:1:7: 10 has no unit",
		"size: 1,5KB":           "f.yaml:1:7: want a size",
		"rate: 10KB":            "f.yaml:1:7: want a rate",
		"count: -1":             "f.yaml:1:8: want a whole number",
		"share: NaN":            "f.yaml:1:8: want a number",
		"on: maybe":             "f.yaml:1:5: want true or false",
		"name:":                 `f.yaml:1:1: "name" has no value`,
		"name: [a]":             "f.yaml:1:7: want text here, not a list",
		"env: a":                "f.yaml:1:6: want a map here",
		"reply: {body: a}":      `f.yaml:1:8: "code" is required`,
		"name: a\nname: b":      `f.yaml:2:1: "name" is already set on line 1`,
		"name: a\n---\nname: b": "f.yaml:3:1: a second document",
		"name: ${wrod}":         `f.yaml:1:7: unknown variable "wrod"; did you mean "word"?`,
		"name: ${word":          "f.yaml:1:7: ${word has no closing }",
		"env: {<<: a}":          "f.yaml:1:7: << merges maps",
		"tags: &a [*a]":         `anchor "a" contains itself`,
		"env:\n\tA: b":          "f.yaml:2:1: this line is indented with a tab",
		"tags: [${word}]":       "YAML takes the braces of ${word} for its own",
	} {
		_, err := decode(variables, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestMerge(t *testing.T) {
	const before = `{"a":{"b":1,"c":2},"list":[1,2],"gone":1}`
	base := parse(t, before)
	merged := Merge(base, parse(t, "{a: {b: null, d: 3}, list: [3], gone: null, absent: null, added: 4}"))
	assert.JSONEq(t, `{"a":{"c":2,"d":3},"list":[3],"added":4}`, merged.JSON())
	assert.JSONEq(t, before, base.JSON())
}

func TestALoneUnquotedVariableKeepsItsType(t *testing.T) {
	got, err := variables.Resolve(parse(t, "a: ${port}\nb: '${port}'\nc: 1${port}\n${port}:\n- ${word}"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"a":80,"b":"80","c":"180","80":["a: b"]}`, got.JSON())
}

func TestPathValues(t *testing.T) {
	doc, err := ParseDocument([]byte(`{"n":1.0,"big":9007199254740993,"s":"1","nil":null,"twice":1,"twice":2,"o":{"a":1,"b":2},"l":[{"id":"a"},{"id":"b"}]}`))
	require.NoError(t, err)
	for text, holds := range map[string]bool{
		"$.n: 1": true, "$.n: '1'": false, "$.s: 1": false, "$.s: '1'": true,
		"$.big: 9007199254740993": true, "$.big: 9007199254740992": false,
		"$.nil: null": true, "$.absent: null": false, "$.twice: 2": true,
		"$.o: {b: 2, a: 1}": true, "$.o: {a: 1}": false,
		"$.l[*].id: [a, b]": true, "$.l[*].id: [b, a]": false, "$.l[*].id: a": false,
		"$.l[?@.id=='b'].id: b": true, "$.l[?@.id=='c']: []": true, "$.l[-1].id: b": true,
	} {
		var want PathValues
		require.NoError(t, Decoder{}.Decode(parse(t, text), &want), text)
		assert.Equal(t, holds, want[0].Holds(want[0].Found(doc)), text)
	}
}

func TestParseJSONRefusesAllButOneWholeValue(t *testing.T) {
	for _, text := range []string{"", "{", `{"a":1} x`, "1 2", "{a: 1}"} {
		_, err := ParseJSON([]byte(text))
		assert.Error(t, err, text)
	}
}

func TestEncodeThenDecodeChangesNothing(t *testing.T) {
	samples := []sample{
		{},
		{On: true, Count: new(0), Share: 0.25, Wait: 1500 * time.Millisecond, Size: 1024, Rate: 64000},
		{Wait: 2 * time.Hour, Reply: &reply{Code: 429}},
		{Reply: &reply{Code: 500, Body: "a"}},
	}
	for _, text := range []string{"true", "null", "1.10", "0x1f", "a: b", "a, b", "# c", " d ", "e\nf", `"`, "*a", "é", "GET /a/*", "<<"} {
		samples = append(samples, sample{Name: text, Tags: []string{text}, Env: map[string]string{text: text}})
	}
	for _, want := range samples {
		for _, text := range []string{Encode(want).Flow(), Encode(want).JSON()} {
			got, err := decode(Decoder{}, text)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
}
