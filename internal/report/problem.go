package report

import (
	"errors"
	"fmt"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Problem is one thing that did not hold.
type Problem struct {
	Wanted  string `json:"wanted,omitempty"`
	Got     string `json:"got"`
	Invalid bool   `json:"invalid,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
}

func (p Problem) String() string {
	if p.Wanted == "" {
		return p.Got
	}
	return "wanted " + p.Wanted + "; " + p.Got
}

// FailedAt is a check at this place in a file that did not hold.
func FailedAt(at conf.Pos, wanted, got string) Problem {
	return Problem{Wanted: wanted, Got: got, File: at.File, Line: at.Line}
}

// InvalidAt is a problem that leaves no judgement possible.
func InvalidAt(at conf.Pos, format string, args ...any) Problem {
	return Problem{Got: fmt.Sprintf(format, args...), Invalid: true, File: at.File, Line: at.Line}
}

// InvalidBecause places an error in the file where it has a place there.
func InvalidBecause(err error, at conf.Pos) Problem {
	if placed, ok := errors.AsType[*conf.Error](err); ok && placed.Error() == err.Error() {
		return InvalidAt(placed.Pos, "%s", placed.Err)
	}
	return InvalidAt(at, "%s", err)
}
