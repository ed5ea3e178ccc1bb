// Package postgres relays Postgres.
package postgres

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is version 3 of Postgres's.
var Protocol = &proto.Protocol{
	Protocol: toxics.Protocol{
		Name: "postgres", Title: "Postgres", Levels: []toxics.Level{toxics.Request, toxics.Statement},
		Refuses:   map[string]string{"duplicate": "a second run would leave the session in a state that its client does not know"},
		MatchKeys: []string{"sql"}, MatchForm: "{sql: PATTERN}",
	},
	Schemes: []proto.Scheme{{Name: "postgres", Port: "5432"}, {Name: "postgresql", Port: "5432"}},
	Serve:   serve,
	Calls:   []*proto.Calls{statements},
	Opens:   pgwire.StartsSession,
	Asks: func(request []byte) bool {
		return string(request) == pgwire.TLSRequest || string(request) == pgwire.GSSRequest
	},

	Preamble:          relay.Preamble{Greet: greet, AskForTLS: pgwire.AskForTLS},
	EndsTLSOnlyIfTold: true, // SCRAM's channel binding fails with TLS on both sides
	ReadURL:           readURL, WriteURL: writeURL, CAParameter: caParameter,
}

var (
	sqlPlumbing = regexp.MustCompile(`(?i)^$|^(ROLLBACK|ABORT|DEALLOCATE|DISCARD|RESET|UNLISTEN)\b`)
	sqlWrite    = regexp.MustCompile(`(?i)(^|; ?|^WITH .*[()] ?)(INSERT|UPDATE|DELETE|MERGE|TRUNCATE)\b|^COPY .* FROM STDIN`)
	sqlAdds     = regexp.MustCompile(`(?i)\bINSERT INTO\b|^COPY |= ?[\w."]+ ?[-+] ?[$?]`)
	sqlGuarded  = regexp.MustCompile(`(?i)\bON CONFLICT\b|\bNOT EXISTS\b`)
)

var statements = &proto.Calls{
	Plumbing: func(e journal.Entry) bool { return sqlPlumbing.MatchString(e.Target) },
	Match:    func(_, target string) *toxics.Match { return &toxics.Match{SQL: toxics.ExactSQL(target)} },
	Changes: func(_, target string) (writes, nonIdempotent bool) {
		writes = sqlWrite.MatchString(target)
		return writes, writes && sqlAdds.MatchString(target) && !sqlGuarded.MatchString(target)
	},
	Failures: []proto.Failure{
		{Name: "42501", Effect: &toxics.PGError{Code: "42501"}, Cause: proto.NewCause("SQLSTATE 42501", `42501|permission|privilege|denied|not allowed`)},
		{Name: "53200", Effect: &toxics.PGError{Code: "53200"}, Cause: proto.OutOfMemory},
	},
}
