// Package postgres relays Postgres.
package postgres

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is version 3 of Postgres's.
var Protocol = &proto.Protocol{
	Protocol: sqlcalls.Protocol("postgres", "Postgres", toxics.Statement),
	Schemes:  []proto.Scheme{{Name: "postgres", Port: "5432"}, {Name: "postgresql", Port: "5432"}},
	Serve:    serve,
	Calls:    statements,
	Opens:    pgwire.StartsSession,
	Asks: func(request []byte) bool {
		return string(request) == pgwire.TLSRequest || string(request) == pgwire.GSSRequest
	},

	Preamble:          relay.Preamble{Greet: greet, AskForTLS: pgwire.AskForTLS},
	EndsTLSOnlyIfTold: true, // SCRAM's channel binding fails with TLS on both sides
	ReadURL:           readURL, WriteURL: writeURL, CAParameter: caParameter,
}

var statements = sqlcalls.Dialect{
	Plumbing: regexp.MustCompile(`(?i)^$|^(ROLLBACK|ABORT|DEALLOCATE|DISCARD|RESET|UNLISTEN)\b`),
	Writes:   regexp.MustCompile(`(?i)(^|; ?|^WITH .*[()] ?)(INSERT|UPDATE|DELETE|MERGE|TRUNCATE)\b|^COPY .* FROM STDIN`),
	Adds:     regexp.MustCompile(`(?i)\bINSERT INTO\b|^COPY |= ?[\w."]+ ?[-+] ?[$?]`),
	Guarded:  regexp.MustCompile(`(?i)\bON CONFLICT\b|\bNOT EXISTS\b`),
}.Calls(
	proto.Failure{Name: "42501", Effect: &toxics.PGError{Code: "42501"}, Cause: proto.NewCause("SQLSTATE 42501", `42501|permission|privilege|denied|not allowed`)},
	proto.Failure{Name: "53200", Effect: &toxics.PGError{Code: "53200"}, Cause: proto.OutOfMemory},
)
