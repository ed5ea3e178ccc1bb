// Package scaffold writes the contents that a new project starts from.
package scaffold

import (
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/schema"
)

//go:embed files
var templates embed.FS

// Write makes a topology, a replay and their schema in dir, and returns their
// paths. If any of them exists, it writes none.
func Write(dir string) (paths []string, err error) {
	contents := map[string][]byte{}
	contents[filepath.Join(dir, "faultproxy.schema.json")], err = schema.JSON()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"faultproxy.yaml", "peers.yaml"} {
		contents[filepath.Join(dir, name)], err = templates.ReadFile("files/" + name)
		if err != nil {
			return nil, err
		}
	}
	paths = slices.Sorted(maps.Keys(contents))
	// A new faultproxy.yaml would take the place of a faultproxy.yml.
	for _, path := range append(slices.Clone(paths), filepath.Join(dir, "faultproxy.yml")) {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists already, so nothing was written", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return paths, files.Replace(contents)
}
