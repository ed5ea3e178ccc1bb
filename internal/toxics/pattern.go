package toxics

import (
	"fmt"
	"regexp"
)

// Pattern is a regular expression for SQL: case is ignored, and a dot matches a line break too.
type Pattern struct {
	text     string
	compiled *regexp.Regexp
}

// ExactSQL is the pattern of one statement, as the journal has it.
func ExactSQL(statement string) *Pattern {
	p := new(Pattern)
	_ = p.UnmarshalText([]byte("^" + regexp.QuoteMeta(statement) + "$")) // quoted text compiles
	return p
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	if _, err := regexp.Compile(string(text)); err != nil {
		return fmt.Errorf("sql is a regular expression: %w", err)
	}
	p.text = string(text)
	p.compiled, err = regexp.Compile("(?is)" + p.text)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }
