package schema

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
)

func validator(t *testing.T) func(*conf.Node) error {
	text, err := JSON()
	require.NoError(t, err)
	var s schema
	require.NoError(t, json.Unmarshal(text, &s))
	resolved, err := s.Resolve(nil)
	require.NoError(t, err)
	return func(n *conf.Node) error {
		var value any
		require.NoError(t, json.Unmarshal([]byte(n.JSON()), &value))
		return resolved.Validate(value)
	}
}

func TestAcceptsTheRepositorysFiles(t *testing.T) {
	validate := validator(t)
	for _, dir := range []string{"../../replays", "../scaffold/files"} {
		files, _ := filepath.Glob(dir + "/*.y*ml")
		nested, _ := filepath.Glob(dir + "/*/*.y*ml")
		require.NotEmpty(t, files)
		for _, file := range append(files, nested...) {
			node, err := conf.ReadFile(file)
			require.NoError(t, err)
			assert.NoError(t, validate(node), file)
		}
	}
}

func TestRejectsMisspeltKeys(t *testing.T) {
	validate := validator(t)
	// Each file is valid as it stands, and not once the key at the split gains a letter.
	for _, file := range [][2]string{
		{"guards", ": a"},
		{"probe: {http", ": a}"},
		{"healthy: {status", ": 200}"},
		{"healthy: {logs: {app: {contains", ": a}}}"},
		{"healthy: {calls: [{link: a, count", ": 1}]}"},
		{"cases: {a: {expect", ": {exit: 0}}}"},
		{"cases: {a: {fault: {link: a, latency", ": 1s}}}"},
		{"cases: {a: {fault: {latency: {jitter", ": 1s}}}}"},
		{"cases: {a: {fault: {match: {path", ": /}}}}"},
		{"steps: [{kill", ": a}]"},
		{"steps: [{inject: [{reset", ": true}]}]"},
		{"services: {a: {run", ": a}}"},
		{"services: {a: {ready: {log", ": a}}}"},
		{"services: {a: {production: {env_file", ": a}}}"},
		{"links: {a: {upstream", ": a}}"},
		{"links: {a: {stub: {GET /: {body", ": a}}}}"},
		{"profiles: {a: [{down", ": true}]}"},
		{"variants: {a: {services: {a: {env", ": {A: null}}}}}"},
	} {
		for slip, valid := range map[string]bool{"": true, "z": false} {
			text := file[0] + slip + file[1]
			node, err := conf.Parse("a.yaml", []byte(text))
			require.NoError(t, err)
			assert.Equal(t, valid, validate(node) == nil, text)
		}
	}
}
