package pgwire

import (
	"regexp"
	"strings"
)

// Statement is the text of a statement.
type Statement struct {
	Shown string   // without its values
	Texts []string // as sent; and, for an EXECUTE, as prepared
}

// Statements follows a client's messages, to know what each Query or Execute will run.
type Statements struct {
	prepared, portals map[string]*Statement
}

// mostNamed bounds what is remembered for a client that never closes its statements or portals.
const mostNamed = 100_000

var (
	prepare    = regexp.MustCompile(`(?i)^PREPARE ("[^"]+"|[^ (]+) ?(?:\(.*?\) ?)?AS (.+)`)
	execute    = regexp.MustCompile(`(?i)^EXECUTE ("[^"]+"|[^ (]+)`)
	deallocate = regexp.MustCompile(`(?i)^(?:DEALLOCATE (?:PREPARE )?("[^"]+"|\S+)|DISCARD (ALL))$`)
	commit     = regexp.MustCompile(`(?i)(^|; ?)((COMMIT|END)( WORK| TRANSACTION)?( AND( NO)? CHAIN)?|PREPARE TRANSACTION \?)$`)
)

// Commits reports whether the statement ends its transaction even when it fails.
func (s *Statement) Commits() bool {
	// A function's body has an END too.
	return commit.MatchString(s.Shown) && !strings.Contains(strings.ToUpper(s.Shown), "BEGIN ATOMIC")
}

// Wants reports whether See needs the body of a message of this kind.
func Wants(kind byte) bool { return strings.IndexByte("QPBEC", kind) >= 0 }

// See notes one message, and returns the statement that it starts to run, if any.
func (s *Statements) See(kind byte, body string) *Statement {
	first, second := Names(body)
	switch kind {
	case 'Q':
		return s.run(newStatement(first))
	case 'P':
		remember(&s.prepared, first, newStatement(second))
	case 'B':
		remember(&s.portals, first, s.prepared[second])
	case 'E': // a later Execute of this portal only fetches more rows
		bound := s.portals[first]
		delete(s.portals, first)
		return s.run(bound)
	case 'C':
		if name, isStatement := strings.CutPrefix(first, "S"); isStatement {
			delete(s.prepared, name)
		} else {
			delete(s.portals, strings.TrimPrefix(first, "P"))
		}
	}
	return nil
}

func newStatement(sql string) *Statement { return &Statement{Scrub(sql), []string{sql}} }

func remember(names *map[string]*Statement, name string, statement *Statement) {
	if *names == nil || len(*names) >= mostNamed {
		*names = map[string]*Statement{}
	}
	(*names)[strings.Clone(name)] = statement // or the name would keep the values of its Bind
}

// run follows the statements that SQL itself prepares.
func (s *Statements) run(statement *Statement) *Statement {
	if statement == nil || len(statement.Shown) < 2 {
		return statement
	}
	switch shown := statement.Shown; strings.ToUpper(shown[:2]) {
	case "PR":
		if parts := prepare.FindStringSubmatch(shown); parts != nil {
			remember(&s.prepared, identifier(parts[1]), newStatement(parts[2]))
		}
	case "EX":
		if parts := execute.FindStringSubmatch(shown); parts != nil {
			if prepared := s.prepared[identifier(parts[1])]; prepared != nil {
				return &Statement{shown, []string{statement.Texts[0], prepared.Shown}}
			}
		}
	case "DE", "DI":
		if parts := deallocate.FindStringSubmatch(shown); parts != nil && strings.EqualFold(parts[1]+parts[2], "ALL") {
			clear(s.prepared)
		} else if parts != nil {
			delete(s.prepared, identifier(parts[1]))
		}
	}
	return statement
}

func identifier(typed string) string {
	if strings.HasPrefix(typed, `"`) {
		return strings.Trim(typed, `"`)
	}
	return strings.ToLower(typed)
}
