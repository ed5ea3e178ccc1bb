//go:build linux

// Package docs_test runs the commands and examples of the README and these pages.
package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var root, _ = filepath.Abs("..")

// TestMain installs the commands as the README says, and puts them first on the PATH.
func TestMain(m *testing.M) {
	bin, err := os.MkdirTemp("", "faultproxy-docs")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	for _, args := range [][]string{
		{"install", "./cmd/faultproxy"},
		{"build", "-o", filepath.Join(bin, "toxiproxy-cli"), "github.com/Shopify/toxiproxy/v2/cmd/cli"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "GOBIN="+bin)
		if out, err := cmd.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %s", err, out))
		}
	}
	_ = os.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	m.Run()
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func pages(t *testing.T) []string {
	found, err := filepath.Glob("*.md")
	require.NoError(t, err)
	return append(found, "../README.md")
}

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// examples returns a page's blocks in these languages. Those inside a numbered guide are left to that guide's own test.
func examples(t *testing.T, page string, languages ...string) (found []string) {
	for _, block := range fence.FindAllStringSubmatch(read(t, page), -1) {
		if slices.Contains(languages, block[1]) {
			found = append(found, block[2])
		}
	}
	return found
}

// eachPage runs test for each page that has examples in these languages, in a folder with the files that they speak of.
func eachPage(t *testing.T, test func(t *testing.T, dir string, examples []string), languages ...string) {
	for _, page := range pages(t) {
		found, opened := examples(t, page, languages...), 0
		for _, language := range languages {
			opened += strings.Count(read(t, page), "\n```"+language)
		}
		require.Len(t, found, opened, "%s has examples that would not be run", page)
		if found != nil {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
				require.NoError(t, os.CopyFS(dir, os.DirFS("examples")))
				require.NoError(t, os.Symlink(filepath.Join(root, "replays"), filepath.Join(dir, "replays")))
				test(t, dir, found)
			})
		}
	}
}

// run checks a command's exit code, and returns its output.
func run(t *testing.T, cmd *exec.Cmd, dir string, code int) string {
	t.Helper()
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%s\n%s", cmd, out)
	return string(out)
}

var (
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unwritten = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		assert.True(t, page == "../README.md" || strings.Contains(read(t, "../README.md"), "(docs/"+page), "the README does not list %s", page)
		for _, link := range localLink.FindAllStringSubmatch(fence.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || link[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(unwritten.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], "%s links to %s", page, link[0])
		}
	}
}
