package toxics

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// Pattern is a regular expression for SQL: case is ignored, and a dot matches a line break too.
type Pattern struct {
	text     string
	compiled *regexp.Regexp
}

// ExactSQL is the pattern of one statement, as the journal shows it. A mask in it stands for any text.
func ExactSQL(statement string) *Pattern {
	p := new(Pattern)
	_ = p.UnmarshalText([]byte("^" + strings.ReplaceAll(regexp.QuoteMeta(statement), regexp.QuoteMeta(secret.Mask), ".+") + "$")) // quoted text compiles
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

var sqlValue = regexp.MustCompile(`'|(^|[^\w$"])\d+($|[^\w"])`)

// NamesValue reports whether the pattern spells out a string or a number.
func (p *Pattern) NamesValue() bool {
	parsed, _ := syntax.Parse(p.text, syntax.Perl) // it has compiled
	return namesValue(parsed)
}

func namesValue(re *syntax.Regexp) bool {
	if re.Op == syntax.OpLiteral {
		return sqlValue.MatchString(string(re.Rune))
	}
	for i, sub := range re.Sub {
		numbersParameter := i > 0 && strings.HasSuffix(string(re.Sub[i-1].Rune), "$")
		if !numbersParameter && namesValue(sub) {
			return true
		}
	}
	return false
}
