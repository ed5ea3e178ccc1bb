//go:build linux

package docs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

// TestFiles runs each whole replay, and checks each fragment as part of a small topology.
func TestFiles(t *testing.T) {
	t.Parallel()
	testservers.Need(t, "python3")
	eachPage(t, func(t *testing.T, dir string, examples []string) {
		write(t, dir, "report.pdf", "a file")
		for _, example := range examples {
			node, err := conf.Parse("example", []byte(example))
			file, args, code := "extends: faultproxy.base.yaml\n"+example, "check example.yaml", 0
			switch {
			case strings.HasPrefix(example, "# yaml-language-server"):
				run(t, exec.Command("faultproxy", "init", "new"), dir, 0)
				assert.Contains(t, read(t, filepath.Join(dir, "new", "peers.yaml")), example)
				continue
			case !assert.NoError(t, err), node.Get("apiVersion") != nil, strings.HasPrefix(example, "# compose.yml"):
				continue // another program's format
			case node.Get("accepted") != nil:
				file, args = example, "sweep replays/peer-discovery.yaml --only 404 --baseline example.yaml"
			case strings.Contains(example, "list_peers.py"):
				file, args, code = example, "run example.yaml", 1
			case strings.HasPrefix(example, "- {link:"):
				file = "extends: faultproxy.base.yaml\nprofiles:\n  example:\n" + indent(example)
			case node.Kind == conf.List:
				file = "extends: faultproxy.base.yaml\nsteps:\n" + example
			}
			write(t, dir, "example.yaml", file)
			run(t, exec.Command("faultproxy", strings.Fields(args)...), dir, code)
		}
	}, "yaml")
}

// TestGo runs the Go examples in a module of their own, as a user's would be.
func TestGo(t *testing.T) {
	t.Parallel()
	testservers.Need(t, "curl")
	eachPage(t, func(t *testing.T, dir string, examples []string) {
		source := read(t, filepath.Join(dir, "user_test.go"))
		for i, example := range examples {
			if !strings.HasPrefix(example, "func ") {
				// The outer names are for a fragment that uses them, and the last line for one that declares them.
				example = fmt.Sprintf("func TestFragment%d(t *testing.T) {\nlink, top := fixtures(t)\n{\n%s\nexercise(t, link, top, reply, err)\n}\n_, _ = link, top\n}", i, example)
			}
			source += "\n" + strings.ReplaceAll(example, `"http://127.0.0.1:8474"`, "runningServer(t)")
		}
		write(t, dir, "user_test.go", source)
		_, requirements, _ := strings.Cut(read(t, "../go.mod"), "\n")
		write(t, dir, "go.mod", fmt.Sprintf("module user\n%s\nrequire %[2]s v0.0.0\nreplace %[2]s => %q\n", requirements, "github.com/faultproxy/faultproxy", root))
		write(t, dir, "go.sum", read(t, "../go.sum"))
		write(t, dir, "edge.yaml", "steps: [{http: '${edge.url}/', expect: {status: 200}}]\n")
		out := run(t, exec.Command("go", "test", "-v", "."), dir, 0)
		assert.Equal(t, len(examples), strings.Count(out, "\n--- PASS"), out)
	}, "go")
}
