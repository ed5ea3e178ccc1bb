package lint

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/faultproxy/faultproxy/internal/replayfile"
)

type files map[string]string

// findingsIn checks paths in a new folder that holds the files.
func findingsIn(t *testing.T, texts files, paths ...string) (found []string) {
	t.Chdir(t.TempDir())
	for name, text := range texts {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	linter := Linter{Loader: new(replayfile.Loader)}
	require.NoError(t, linter.Check(paths))
	for _, finding := range linter.Findings {
		text, _, _ := strings.Cut(finding.Error(), " beyond loopback")
		found = append(found, text)
	}
	return found
}

func TestNestedDefaults(t *testing.T) {
	t.Setenv("A", "192.0.2.1")
	for setting, findings := range map[string]int{
		`ports: ["${A:-${B:-127.0.0.1}}:80:80"]`:                    0,
		`ports: ["${A-${B-${C-127.0.0.1}}}:${D:-${E}}:80"]`:         0,
		`ports: ["${A:-${B:-127.0.0.1}}:${C:?set it}:${D:?}"]`:      0,
		`ports: [{target: 80, host_ip: "${A:-${B:-::1}}"}]`:         0,
		`ports: ["${A:-${B:-0.0.0.0}}:80:80"]`:                      1,
		`ports: ["${A:-${B:?set it}}:80:80"]`:                       1,
		`network_mode: "${A:-${B:-host}}"`:                          1,
		`extends: {file: "${A:-${B:-other}}.yml", service: db}`:     1,
		`image: "${A:?}", environment: {PASSWORD: "not${template"}`: 0,
	} {
		found, err := checkCompose(t, "services: {web: {"+setting+"}}")
		assert.NoError(t, err, setting)
		assert.Len(t, found, findings, setting)
	}
}

func TestBadInterpolationIsPlacedAndNotQuoted(t *testing.T) {
	_, err := checkCompose(t, `services: {web: {ports: ["${hunter2"]}}`)
	require.ErrorContains(t, err, "stack.yml:1:26: want ${NAME}")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestOverrideFiles(t *testing.T) {
	const base, exposed = "services:\n  web:\n    ports: [80]\n", "compose.yml:3:13: web publishes 80"
	for services, want := range map[string][]string{
		"{web: {ports: !override [127.0.0.1:80:80]}}": nil,
		"{web: {ports: !reset [81]}}":                 nil,
		"{web: {ports: !reset null}}":                 nil,
		"{web: !reset null}":                          nil,
		"{web: !override {ports: !reset null}}":       nil,
		"!override {db: {image: db}}":                 nil,
		"{web: {<<: {ports: !reset []}}}":             nil,
		"{web: {ports: !override [81]}}":              {"compose.override.yml:2:36: web publishes 81"},
		"{web: {ports: [127.0.0.1:80:80]}}":           {exposed},
		"{web: {ports: }}":                            {exposed},
		"{web: {extends: a}, a: {ports: !reset []}}":  {exposed},
	} {
		texts := files{"compose.yml": base, "compose.override.yml": "\uFEFF# local\r\nservices: " + services + "\r\n"}
		assert.Equal(t, want, findingsIn(t, texts, "."), services)
		assert.Equal(t, want, findingsIn(t, texts, "compose.yml", "compose.override.yml"), services)
		assert.Equal(t, []string{exposed}, findingsIn(t, texts, "compose.yml"), services)
		texts["all.yml"] = "include: [{path: [compose.yml, compose.override.yml]}]"
		assert.Equal(t, want, findingsIn(t, texts, "all.yml"), services)
		assert.ElementsMatch(t, want, findingsIn(t, texts, "."), services)
	}
}

func TestOtherFilesDoNotExcuseABase(t *testing.T) {
	texts := files{
		"compose.yml":      "services: {web: {ports: [80]}}",
		"compose.test.yml": "services: {web: {ports: !reset []}}",
		"all.yml":          "include: [{path: [compose.yml, compose.test.yml]}]",
	}
	assert.Len(t, findingsIn(t, texts, "."), 1)
	assert.Len(t, findingsIn(t, texts, "all.yml", "compose.yml"), 1)
}

func TestOverridesOfAnExtendedService(t *testing.T) {
	const web = "services: {web: {extends: {file: base.yml, service: base}, %s}}"
	for setting, findings := range map[string]int{
		"image: web":                2,
		"ports: !reset []":          1,
		"ports: !override [81, 82]": 3,
		"network_mode: !reset null": 1,
		"network_mode: bridge":      1,
	} {
		texts := files{"base.yml": "services: {base: {ports: [80], network_mode: host}}", "web.yml": fmt.Sprintf(web, setting)}
		assert.Len(t, findingsIn(t, texts, "web.yml"), findings, setting)
	}
}

func TestDriftAfterOverrides(t *testing.T) {
	for setting, production := range map[string]string{
		"environment: [C=1]":            "A\nB\nC\nFILE",
		"environment: !override [C=1]":  "C\nFILE",
		"environment: {A: !reset null}": "B\nFILE",
		"environment: !reset null":      "FILE",
		"env_file: !reset [absent.env]": "A\nB",
	} {
		assert.Empty(t, findingsIn(t, files{
			"compose.yml":          "services: {web: {environment: {A: 1, B: }, env_file: web.env, x-faultproxy: {production: prod.env}}}",
			"compose.override.yml": "services: {web: {" + setting + "}}",
			"web.env":              "FILE=1",
			"prod.env":             production,
		}, "."), setting)
	}
}

func namesIn(t *testing.T, text string) ([]string, error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.env", []byte(text), 0o600))
	return envNames("a.env")
}

func TestBareNames(t *testing.T) {
	for line, name := range map[string]string{
		"REGION ": "REGION", "export REGION": "REGION", "http_proxy": "http_proxy", "s3_bucket": "s3_bucket", "logLevel": "logLevel", "app.mode": "app.mode",
	} {
		names, err := namesIn(t, line+"\nA=1\n"+line)
		assert.NoError(t, err, line)
		assert.ElementsMatch(t, []string{"A", name}, names)
	}
}

func TestEnvFilesAsSaved(t *testing.T) {
	const text = "# names\nA=pa${ss\nB=\"${UNSET:?}\nmore\"\nC"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, utf16, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
		names, err := namesIn(t, saved)
		assert.NoError(t, err)
		assert.ElementsMatch(t, []string{"A", "B", "C"}, names)
	}
}

func TestPartOfAValueIsNeverAName(t *testing.T) {
	for _, line := range []string{"hunter2", "c2VjcmV0", "ghp_x7Kq9ZtR2m", "x7Kq-9ZtR==", `B="quoted"rest`, "pass word", "pa$$word"} {
		_, err := namesIn(t, "A=1\n"+line+"\nC=1\n")
		assert.EqualError(t, err, "a.env:2:1: want NAME=value here, with any quotes closed", line)
	}
}
