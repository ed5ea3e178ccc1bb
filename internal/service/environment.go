package service

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// baseVariables are all that a program gets of the caller's environment unasked.
var baseVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LANG", "LC_ALL", "TZ",
	"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// IsBaseVariable reports whether every program gets this variable.
func IsBaseVariable(name string) bool { return slices.Contains(baseVariables, name) }

// Environment is the caller's variables as they were at one moment.
type Environment map[string]string

// Snapshot copies the process's environment, and learns its secrets: a build gets all of it.
func Snapshot() Environment {
	env := Environment{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); runtime.GOOS == "windows" {
			env[strings.ToUpper(name)] = value
		} else {
			env[name] = value
		}
	}
	for name, value := range env {
		secret.Learn(name, value)
	}
	return env
}

// Get reads a variable.
func (e Environment) Get(name string) (string, bool) {
	os.LookupEnv(name) // tells Go's test cache that the result depends on it
	value, set := e[name]
	return value, set
}

// Clean returns the base variables, those named in inherit, and own on top.
func (e Environment) Clean(inherit []string, own map[string]string) []string {
	// Python holds back what it prints to a pipe, which would hide its log from checks.
	env := Environment{"PYTHONUNBUFFERED": "1"}
	if slices.Contains(inherit, "*") {
		maps.Copy(env, e)
	}
	for _, name := range slices.Concat(baseVariables, inherit) {
		if value, set := e.Get(name); set {
			env[name] = value
		}
	}
	return env.With(own)
}

// With returns every variable, and own on top, as NAME=value.
func (e Environment) With(own map[string]string) []string {
	env := Environment{}
	maps.Copy(env, e)
	maps.Copy(env, own)
	pairs := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}
