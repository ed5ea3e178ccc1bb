package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// project has comments, anchors, merge keys, .yml, lower-case methods, numbers for text and spaces in paths.
var project = map[string]string{
	"faultproxy.yml": `# the topology
links:
  api:
    stub:
      get /version: {body: 1.10} # not 1.1
`,
	"my replays/the version.yml": `---
name: 2024
x-fault: &fault {link: api, match: get /version}
probe:
  http: get ${api.url}/version
healthy: {matches: '^1\.10$'}
cases:
  404:
    fault: {<<: *fault, status: 404}
    expect: &missing {status: 404, lacks: 1.10}
  merged:
    fault:
      <<: *fault
      status: 503
    expect: {<<: *missing, status: 503}
  script:
    steps:
      - run:
          - sh
          - -c
          - |
            test "$$PIN" = 007
            echo "result $$?."
        env: {PIN: 007}
        expect: {contains: result 0.}
`,
	"compose.yml": `services:
  web:
    ports:
      - 127.0.0.1:80:80
    environment:
      - FIRST=1
      - BARE
    x-faultproxy: {production: prod vars.env}
`,
	"prod vars.env": "FIRST=1\n# a comment\n\nBARE\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, save := range map[string]func(string) string{
		"plain":            func(text string) string { return text },
		"CRLF":             crlf,
		"CR":               strings.NewReplacer("\n", "\r").Replace,
		"byte-order mark":  func(text string) string { return "\ufeff" + text },
		"no final newline": strings.TrimSpace,
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return encoded
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), "my project [1]")
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "my replays"), 0o755))
			for file, text := range project {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(save(text)), 0o600))
			}
			for command, want := range map[string][]string{
				"run":   {"2024/404 (", "3 passed, 0 failed"},
				"check": {"no port is published", "web has the variables of"},
			} {
				out, err := exec.CommandContext(t.Context(), "faultproxy", command, dir).CombinedOutput()
				require.NoError(t, err, "%s", out)
				for _, text := range want {
					assert.Contains(t, string(out), text)
				}
			}
		})
	}
}
