package toxics

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// PGError fails a statement. The statement is not run, and the real session fails too.
type PGError struct {
	Code    string `key:"code,short,required" doc:"A SQLSTATE, such as 40001"`
	Message string `key:"message" doc:"The error's text; common codes default to the server's own"`
	Fatal   bool   `key:"fatal" doc:"End the session too, as a shutdown does"`
}

var (
	sqlState = regexp.MustCompile(`^[0-9A-Z]{5}$`)
	// Programs and people know these errors by their text.
	pgMessages = map[string]string{
		"08006": "connection failure",
		"23505": "duplicate key value violates unique constraint",
		"25006": "cannot execute statement in a read-only transaction",
		"40001": "could not serialize access due to concurrent update",
		"40P01": "deadlock detected",
		"42501": "permission denied",
		"42P01": "relation does not exist",
		"53100": "could not extend file: No space left on device",
		"53200": "out of memory",
		"53300": "sorry, too many clients already",
		"55P03": "canceling statement due to lock timeout",
		"57014": "canceling statement due to statement timeout",
		"57P01": "terminating connection due to administrator command",
		"XX000": "internal error",
	}
)

// Validate implements Effect. It also puts the code in upper case.
func (e *PGError) Validate() error {
	if upper := strings.ToUpper(e.Code); upper != e.Code {
		e.Code = upper
	}
	switch {
	case !sqlState.MatchString(e.Code) || e.Code < "02000":
		return fmt.Errorf("want the five characters of an error's SQLSTATE, such as 40001 or 57P01, not %q", e.Code)
	case strings.ContainsRune(e.Message, 0):
		return errors.New("a message cannot hold a zero byte")
	}
	return nil
}

func (e *PGError) plan(p *Plan, a *Active, _ uint64) {
	p.Stop, p.Fate = a, Answered
	p.Answer = Answer{Code: e.Code, Body: cmp.Or(e.Message, pgMessages[e.Code], "the statement failed"), Fatal: e.Fatal}
}
