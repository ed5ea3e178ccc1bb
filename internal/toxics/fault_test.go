package toxics_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// parse reads a fault that is written without its link.
func parse(text string) (f toxics.Fault, err error) {
	n, err := conf.Parse("f.yaml", []byte("{link: api, "+text+"}"))
	if err == nil {
		err = conf.Decoder{}.Decode(n, &f)
	}
	return f, err
}

func mustParse(t *testing.T, text string) toxics.Fault {
	t.Helper()
	f, err := parse(text)
	require.NoError(t, err, text)
	return f
}

func TestFaultsSurviveBeingWrittenAndRead(t *testing.T) {
	texts := []string{
		"latency: {latency: 300ms, jitter: 50ms, stream: upstream}, probability: 0, for: 30s",
		"match: GET /a/*, status: {code: 429, headers: {Retry-After: '1'}, body: {a: [1]}}, after: 1, every: 2, first: 3, optional: true",
		"match: {query: {a: b}, json: {$.n: 1}}, delay: {p50: 10ms, p99: 1s}",
		"body: ''", "body: true", "body: {a: 1}", "body: [1]", "body: {text: a, content_type: text/html}", "status: {code: 500, body: ''}",
		"hang: true", "timeout: true", "timeout: {stream: upstream}", "bandwidth: 0", "truncate: 0%", "truncate: 100B", "limit_data: 0",
	}
	for _, kind := range toxics.Kinds {
		texts = append(texts, kind.Name+": "+kind.Example)
	}
	for _, text := range texts {
		want := mustParse(t, text)
		encoded, err := json.Marshal(want)
		require.NoError(t, err)
		var fromJSON toxics.Fault
		require.NoError(t, json.Unmarshal(encoded, &fromJSON), "%s", encoded)
		shown := want.String()
		for _, got := range []toxics.Fault{fromJSON, mustParse(t, shown[len("{link: api, "):len(shown)-1])} {
			assert.Equal(t, want.Effect, got.Effect, text)
			assert.Equal(t, want.Trigger, got.Trigger, text)
			assert.Equal(t, shown, got.String())
		}
		assert.Equal(t, want.Kind.Name, toxics.New("api", want.Effect).Kind.Name)
	}
}

func TestEachKindCanBeRunAtItsLevel(t *testing.T) {
	for _, kind := range toxics.Kinds {
		_, onStreams := kind.New().(toxics.StreamEffect)
		_, onRequests := kind.New().(toxics.RequestEffect)
		assert.Equal(t, kind.Level == toxics.Connection || kind.Name == "unreachable", onStreams, kind.Name)
		assert.Equal(t, kind.Level.OnRequests(), onRequests, kind.Name)
	}
}

func TestAKindIsRefusedWhereItMakesNoSense(t *testing.T) {
	all := []string{"tcp", "tls", "http", "https", "h2c", "postgres", "postgres+tls", "redis", "rediss"}
	for text, want := range map[string]string{
		"corrupt: true":                     "tcp tls http https h2c postgres postgres+tls redis rediss",
		"unreachable: true":                 "tcp tls http https h2c postgres postgres+tls redis rediss",
		"tls: wrong-host":                   "tls https postgres+tls rediss",
		"hang: 1s":                          "http https h2c postgres postgres+tls redis rediss",
		"duplicate: true":                   "http https h2c redis rediss",
		"status: 503":                       "http https h2c",
		"hang: 1s, match: GET /a":           "http https h2c",
		"grpc_status: Unavailable":          "https h2c",
		"pg_error: 40001":                   "postgres postgres+tls",
		"hang: 1s, match: {sql: ^commit}":   "postgres postgres+tls",
		"redis_error: oom":                  "redis rediss",
		"reset: true, match: {key: 'us:*'}": "redis rediss",
	} {
		n, err := conf.Parse("f.yaml", []byte("{link: api, "+text+"}"))
		require.NoError(t, err)
		var f toxics.Fault
		require.NoError(t, conf.Decoder{}.Decode(n, &f))
		for _, p := range all {
			assert.Equal(t, slices.Contains(strings.Fields(want), p), f.Fits(protocols.Named(p).Protocol) == nil, "%s on %s", text, p)
		}
	}
}

func TestBadFaultsNameTheirPlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"latancy: 500ms":                       `did you mean "latency"?`,
		"latency: 500":                         "has no unit",
		"latency: 1500us":                      "steps of 1ms",
		"latency: {latency: 1s, jiter: 1s}":    `did you mean "jitter"?`,
		"latency: {latency: 1s, stream: left}": "upstream or downstream",
		"latency: 1s, match: /a":               "takes no match",
		"first: 1":                             "has no kind",
		"reset: true, hang: 1s":                "one kind",
		"reset: false":                         "write true",
		"down: true, first: 1":                 "no count or probability",
		"reset: true, probability: 7":          "from 0 to 1",
		"reset: true, every: 0":                "1 or more",
		"reset: true, after: -1":               "negative",
		"reset: true, for: 0s":                 "longer than 0s",
		"reset: true, match: GET a":            "starts with /",
		"reset: true, match: {}":               "empty",
		"status: 99":                           "200 to 599",
		"truncate: 100%":                       "below 100%",
		"drip: 0":                              "1B/s or more",
		"delay: {p50: 2s, p99: 1s}":            "no smaller",

		`status: {code: 500, headers: {A: "x\r\nB: y"}}`:    "line break",
		"status: {code: 500, headers: {content-length: 1}}": "follows from the body",
	} {
		_, err := parse(text)
		if assert.ErrorContains(t, err, want, text) {
			assert.Regexp(t, `^f\.yaml:1:\d+: `, err.Error())
		}
	}
}

func TestAPatternThatSpellsOutAValueIsKnown(t *testing.T) {
	for text, names := range map[string]bool{
		`values \('alice'`: true, `id = 42`: true, `limit (1|20)$`: true,
		`^INSERT INTO t2 `: false, `id = \$1`: false, `id = \$(1|12)`: false, `orders_2024`: false, `\d{2}`: false, `id = \?`: false,
	} {
		var p toxics.Pattern
		require.NoError(t, p.UnmarshalText([]byte(text)))
		assert.Equal(t, names, p.NamesValue(), text)
	}
}
