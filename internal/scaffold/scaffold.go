// Package scaffold writes the files that a new project starts from.
package scaffold

import (
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/faultproxy/faultproxy/internal/schema"
)

//go:embed files
var templates embed.FS

// Write makes a topology, a replay and their schema in dir, and returns their
// paths. If any of them exists, it writes none.
func Write(dir string) (paths []string, err error) {
	files := map[string][]byte{}
	if files[filepath.Join(dir, "faultproxy.schema.json")], err = schema.JSON(); err != nil {
		return nil, err
	}
	for _, name := range []string{"faultproxy.yaml", "peers.yaml"} {
		if files[filepath.Join(dir, name)], err = templates.ReadFile("files/" + name); err != nil {
			return nil, err
		}
	}
	paths = slices.Sorted(maps.Keys(files))
	// A new faultproxy.yaml would take the place of a faultproxy.yml.
	for _, path := range append(slices.Clone(paths), filepath.Join(dir, "faultproxy.yml")) {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists already, so nothing was written", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := os.WriteFile(path, files[path], 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
