// Package testservers starts real servers for tests.
package testservers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Need skips the test unless each program is installed, or fails it if FAULTPROXY_NO_SKIP is set.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		Program(t, program)
	}
}

// Program returns the path of the first of these programs that is installed. With none it acts as Need does.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		// Debian keeps some of Postgres's programs off the PATH.
		hidden, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
		for _, candidate := range append([]string{name}, hidden...) {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	Lacks(t, names[0]+" on the PATH")
	return ""
}

// Lacks skips a test that needs what this machine does not have, or fails it if FAULTPROXY_NO_SKIP is set.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("FAULTPROXY_NO_SKIP") != "" {
		t.Fatalf("this test needs %s, and FAULTPROXY_NO_SKIP is set", what)
	}
	t.Skipf("this test needs %s", what)
}

// Python returns an interpreter that has these modules. With none it acts as Need does.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	imports := "import " + strings.Join(modules, ", ")
	// The one on the PATH may be another than the one that the system's packages are for.
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if _, known := pythons.Load(python + imports); known || exec.Command(python, "-c", imports).Run() == nil {
			pythons.Store(python+imports, true)
			return python
		}
	}
	Lacks(t, "python3 that can "+imports)
	return ""
}

var pythons sync.Map // the interpreters and imports that have been seen to work
