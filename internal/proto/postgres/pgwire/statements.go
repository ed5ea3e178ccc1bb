package pgwire

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
)

// Statement is the text of a statement.
type Statement struct {
	Shown string   // without its values
	Texts []string // as sent; and, for an EXECUTE, as prepared
	Parts []string // each statement of a query that has several, without its values
}

// Statements follows a client's messages, to know what each Query or Execute will run.
type Statements struct {
	// Values is a keyed sum of the text and the bound values of the statement that See last returned.
	Values uint32

	prepared map[string]*Statement
	portals  map[string]portal
}

type portal struct {
	statement *Statement
	values    uint64
}

var sumSeed = maphash.MakeSeed()

// mostNamed bounds what is remembered for a client that never closes its statements or portals.
const mostNamed = 100_000

var (
	prepare    = regexp.MustCompile(`(?i)^PREPARE ("[^"]+"|[^ (]+) ?(?:\(.*?\) ?)?AS (.+)`)
	execute    = regexp.MustCompile(`(?i)^EXECUTE ("[^"]+"|[^ (]+)`)
	deallocate = regexp.MustCompile(`(?i)^(?:DEALLOCATE (?:PREPARE )?("[^"]+"|\S+)|DISCARD (ALL))$`)
	rollback   = regexp.MustCompile(`(?i)^(ROLLBACK|ABORT)\b`)
	commit     = regexp.MustCompile(`(?i)(^|; ?)((COMMIT|END)( WORK| TRANSACTION)?( AND( NO)? CHAIN)?|PREPARE TRANSACTION \?)$`)
)

// Commits reports whether the statement ends its transaction even when it fails.
func (s *Statement) Commits() bool {
	// A function's body has an END too.
	return commit.MatchString(s.Shown) && !strings.Contains(strings.ToUpper(s.Shown), "BEGIN ATOMIC")
}

// RollsBack reports whether the statement starts by undoing a transaction, or a part of one.
func (s *Statement) RollsBack() bool { return rollback.MatchString(s.Shown) }

// Wants reports whether See needs the body of a message of this kind.
func Wants(kind byte) bool { return strings.IndexByte("QPBEC", kind) >= 0 }

// See notes one message, and returns the statement that it starts to run, if any.
func (s *Statements) See(kind byte, body string) *Statement {
	first, second := Names(body)
	switch kind {
	case 'Q':
		query := newStatement(first)
		query.Parts, s.Values = Split(first), uint32(maphash.String(sumSeed, first))
		return s.resolve(query)
	case 'P':
		remember(&s.prepared, first, newStatement(second))
	case 'B':
		// The names are left out, since a driver may prepare one statement under many.
		values := body[min(len(first)+len(second)+2, len(body)):]
		remember(&s.portals, first, portal{s.prepared[second], maphash.String(sumSeed, values)})
	case 'E': // a later Execute of this portal only fetches more rows
		bound := s.portals[first]
		delete(s.portals, first)
		if bound.statement != nil {
			s.Values = uint32(maphash.String(sumSeed, bound.statement.Texts[0]) ^ bound.values)
		}
		return s.resolve(bound.statement)
	case 'C':
		if name, isStatement := strings.CutPrefix(first, "S"); isStatement {
			delete(s.prepared, name)
		} else {
			delete(s.portals, strings.TrimPrefix(first, "P"))
		}
	}
	return nil
}

func newStatement(sql string) *Statement { return &Statement{Shown: Scrub(sql), Texts: []string{sql}} }

func remember[T any](names *map[string]T, name string, value T) {
	if *names == nil || len(*names) >= mostNamed {
		*names = map[string]T{}
	}
	(*names)[strings.Clone(name)] = value // or the name would keep the values of its Bind
}

// find spares most statements the pattern, which takes only those that start with one of these pairs of letters.
func (s *Statement) find(pattern *regexp.Regexp, starts ...string) []string {
	if s == nil || len(s.Shown) < 2 || !slices.ContainsFunc(starts, func(start string) bool { return strings.EqualFold(start, s.Shown[:2]) }) {
		return nil
	}
	return pattern.FindStringSubmatch(s.Shown)
}

// resolve adds to an EXECUTE the text that it runs.
func (s *Statements) resolve(statement *Statement) *Statement {
	if parts := statement.find(execute, "EX"); parts != nil {
		if prepared := s.prepared[identifier(parts[1])]; prepared != nil {
			return &Statement{statement.Shown, []string{statement.Texts[0], prepared.Shown}, statement.Parts}
		}
	}
	return statement
}

// Sent follows what SQL itself prepares and forgets, in a statement that goes on to the server.
func (s *Statements) Sent(statement *Statement) {
	if parts := statement.find(prepare, "PR"); parts != nil {
		remember(&s.prepared, identifier(parts[1]), newStatement(parts[2]))
	}
	switch parts := statement.find(deallocate, "DE", "DI"); {
	case parts == nil:
	case strings.EqualFold(parts[1]+parts[2], "ALL"):
		clear(s.prepared)
	default:
		delete(s.prepared, identifier(parts[1]))
	}
}

func identifier(typed string) string {
	if strings.HasPrefix(typed, `"`) {
		return strings.Trim(typed, `"`)
	}
	return strings.ToLower(typed)
}
