// Package scaffold writes the files that a new project starts from.
package scaffold

import (
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/schema"
)

//go:embed files
var templates embed.FS

const (
	topologyFile = "faultproxy.yaml"
	schemaFile   = "faultproxy.schema.json"
	schemaLine   = "yaml-language-server: $schema=" + schemaFile
)

// Written is what a project was started with.
type Written struct {
	Paths  []string
	Replay string
	Edges  []string // of a compose stack, each in a line
	Advice string   // on what its first replay lacks
}

// Write makes a topology, a replay and their schema in dir.
func Write(dir string) (written Written, err error) {
	contents := map[string][]byte{}
	for _, name := range []string{topologyFile, "peers.yaml"} {
		contents[filepath.Join(dir, name)], err = templates.ReadFile("files/" + name)
		if err != nil {
			return written, err
		}
	}
	paths, err := writeNew(dir, contents)
	return Written{Paths: paths, Replay: filepath.Join(dir, "peers.yaml")}, err
}

// writeNew adds the schema to the contents. If any of the files exists, it writes none.
func writeNew(dir string, contents map[string][]byte) (paths []string, err error) {
	contents[filepath.Join(dir, schemaFile)], err = schema.JSON()
	if err != nil {
		return nil, err
	}
	paths = slices.Sorted(maps.Keys(contents))
	// A new faultproxy.yaml would take the place of a faultproxy.yml.
	inTheWay := slices.DeleteFunc(append(slices.Clone(paths), filepath.Join(dir, "faultproxy.yml")), func(path string) bool { return !exists(path) })
	if len(inTheWay) > 0 {
		return nil, fmt.Errorf("nothing was written; to start afresh, first move what exists already: %s", strings.Join(inTheWay, ", "))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return paths, files.Replace(contents)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
