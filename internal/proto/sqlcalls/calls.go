package sqlcalls

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol describes an SQL server's to faults. errors is the level of the kind that gives its own.
func Protocol(name, title string, errors toxics.Level) toxics.Protocol {
	return toxics.Protocol{
		Name: name, Title: title, Levels: []toxics.Level{toxics.Request, errors},
		Refuses:   map[string]string{"duplicate": "a second run would leave the session in a state that its client does not know"},
		MatchKeys: []string{"sql"}, MatchForm: "{sql: PATTERN}",
	}
}

// Dialect tells a server's statements apart, as Scrub shows them.
type Dialect struct {
	Plumbing *regexp.Regexp // drivers send it by themselves
	Writes   *regexp.Regexp
	Adds     *regexp.Regexp // a write that does more if it runs twice
	Guarded  *regexp.Regexp // unless it is this too
}

// Calls is what a sweep knows of them.
func (d Dialect) Calls(failures ...proto.Failure) []*proto.Calls {
	return []*proto.Calls{{
		Plumbing: func(e journal.Entry) bool { return d.Plumbing.MatchString(e.Target) },
		Match:    func(_, target string) *toxics.Match { return &toxics.Match{SQL: toxics.ExactSQL(target)} },
		Changes: func(_, target string) (writes, nonIdempotent bool) {
			writes = d.Writes.MatchString(target)
			return writes, writes && d.Adds.MatchString(target) && !d.Guarded.MatchString(target)
		},
		Failures: failures,
	}}
}

// Entry is the journal's for a statement as it was sent and as it is shown. parts is nil unless it has several.
func Entry(sent, shown string, parts []string) journal.Entry {
	e := journal.Entry{Method: journal.SQL, Target: shown}
	if sent != shown {
		e.Exact = sent
	}
	for _, part := range parts {
		e.Parts = append(e.Parts, journal.Part{Text: part, Effect: journal.DidNot})
	}
	return e
}
