// Package testservers starts real Postgres and Redis servers for tests, and
// holds the rule for a test whose tools are missing.
package testservers

import (
	"os"
	"os/exec"
	"path/filepath"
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
