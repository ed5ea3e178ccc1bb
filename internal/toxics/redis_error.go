package toxics

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// RedisError refuses a command, as the server does before it would run it.
type RedisError struct {
	Text string `key:"error,short,required" doc:"A code such as READONLY, LOADING or OOM, which gets the server's own text; or a whole line"`
}

var (
	errorLine = regexp.MustCompile(`^[A-Z]+( \P{Cc}+)?$`)
	// Clients tell these errors by their text as well as their code.
	redisMessages = map[string]string{
		"READONLY":    "You can't write against a read only replica.",
		"LOADING":     "Redis is loading the dataset in memory",
		"OOM":         "command not allowed when used memory > 'maxmemory'.",
		"BUSY":        "Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
		"NOAUTH":      "Authentication required.",
		"CLUSTERDOWN": "The cluster is down",
		"MASTERDOWN":  "Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
		"WRONGTYPE":   "Operation against a key holding the wrong kind of value",
	}
)

// Validate implements Effect. It also puts a code that it knows in upper case.
func (e *RedisError) Validate() error {
	if upper := strings.ToUpper(e.Text); upper != e.Text && redisMessages[upper] != "" {
		e.Text = upper
	}
	if !errorLine.MatchString(e.Text) {
		return fmt.Errorf("want a code in capitals and one line of text at most, as in READONLY or ERR no such key, not %q", e.Text)
	}
	return nil
}

func (e *RedisError) plan(p *Plan, a *Active, _ uint64) {
	code, text, _ := strings.Cut(e.Text, " ")
	p.Stop, p.Fate, p.Answer = a, Answered, Answer{Code: code, Body: cmp.Or(text, redisMessages[code], "the command failed")}
}
