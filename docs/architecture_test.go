//go:build linux

package docs_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachPackageImportsOnlyThoseAboveIt(t *testing.T) {
	const internal = "github.com/faultproxy/faultproxy/internal/"
	_, table, _ := strings.Cut(read(t, "architecture.md"), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	var order []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\| (.*)").FindAllStringSubmatch(table, -1) {
		order = append(order, row[1])
		assert.NotContains(t, row[2], " and ", "%s has one job", row[1])
	}
	rowOf := func(name string) int {
		if strings.HasPrefix(name, "proto/") {
			name = "proto/*"
		}
		return slices.Index(order, name)
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, internal+"...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		own := strings.TrimPrefix(paths[0], internal)
		assert.GreaterOrEqual(t, rowOf(own), 0, "%s is not in the table", own)
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, internal); ours {
				assert.LessOrEqual(t, rowOf(imported), rowOf(own), "%s imports %s", own, imported)
			}
		}
	}
}
