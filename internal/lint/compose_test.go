package lint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
)

// checkCompose lints a compose file that has beside it an other.yml with an exposed service, db.
func checkCompose(t *testing.T, text string) ([]error, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stack.yml"), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "other.yml"), []byte("services: {db: {ports: [5432]}}"), 0o600))
	linter := Linter{Loader: new(replayfile.Loader)}
	err := linter.Check([]string{filepath.Join(dir, "stack.yml")})
	return linter.Findings, err
}

func TestPortsInEverySyntax(t *testing.T) {
	for findings, ports := range [][]string{{
		`127.0.0.1:80:80`, `"127.0.0.1::80"`, `127.0.0.2:53:53/udp`, `127.0.0.1:80-82:80-82`, `"[::1]:80:80"`, `"::1:80:80"`,
		`127.0.0.1:${PORT:-80}:80`, `127.0.0.1:${PORT:?set it}:80`, `${BIND:-127.0.0.1}:80:80`,
		`{target: 80, published: 80, host_ip: 127.0.0.1}`, `{target: 80, host_ip: "::1"}`,
	}, {
		`80`, `"80"`, `22:22`, `80-82`, `53:53/udp`, `0.0.0.0:80:80`, `192.0.2.1:80:80`, `"[::]:80:80"`, `":80:80"`, `127.0.0.1:80`,
		`${PORT}:80`, `${BIND}:80:80`, `$BIND:80:80`, `${BIND:-0.0.0.0}:80:80`, `${BIND:+127.0.0.1}:80:80`, `${MAPPING}`,
		`{target: 80}`, `{target: 80, published: "80", mode: host}`, `{target: 80, host_ip: 0.0.0.0}`,
	}} {
		for _, port := range ports {
			found, err := checkCompose(t, "services:\n  web:\n    ports:\n      - "+port)
			require.NoError(t, err, port)
			assert.Len(t, found, findings, port)
		}
	}
}

func TestPortsFromElsewhere(t *testing.T) {
	for text, findings := range map[string]int{
		"services: {web: {network_mode: host}}":                      1,
		"x-base: &base {ports: [80]}\nservices: {web: {<<: *base}}":  1,
		"services: {web: {extends: {file: other.yml, service: db}}}": 1,
		"services: {web: {extends: db}, db: {ports: [80]}}":          2,
		"include: [other.yml, stack.yml]":                            1,
		"include: [{path: [other.yml]}]":                             1,
		"services: {web: {ports: !override [80]}}":                   1,
		"services: {web: {ports: !reset null}}":                      0,
		"services: {web: {ports: , expose: [80]}}":                   0,
	} {
		found, err := checkCompose(t, text)
		require.NoError(t, err, text)
		assert.Len(t, found, findings, text)
	}
}

func TestWhatCannotBeFollowedIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"services: {web: {extends: web}}": "extends itself",
		"services: {web: {extends: db}}":  `unknown service "db"`,
		"include: [absent.yml]":           "absent.yml",
	} {
		_, err := checkCompose(t, text)
		assert.ErrorContains(t, err, want)
	}
}
