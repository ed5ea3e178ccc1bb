// Package mysql is the protocol of MySQL and MariaDB.
package mysql

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/proto/sqlcalls"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is version 10, as it has been since MySQL 4.1.
var Protocol = &proto.Protocol{
	Protocol: sqlcalls.Protocol("mysql", "MySQL", toxics.MySQL),
	Schemes:  []proto.Scheme{{Name: "mysql", Port: "3306"}, {Name: "mariadb", Port: "3306"}},
	Serve:    serve,
	Calls:    statements,
	Greets:   mysqlwire.IsGreeting,

	Preamble: relay.Preamble{SecuresItself: true},
	ReadURL:  readURL, WriteURL: writeURL, CAParameter: caParameter,
}

var statements = sqlcalls.Dialect{
	Plumbing: regexp.MustCompile(`(?i)^$|^(ROLLBACK|DEALLOCATE|SET NAMES|SHOW (WARNINGS|VARIABLES))\b|^SELECT (@@|DATABASE\(\))`),
	Writes:   regexp.MustCompile(`(?i)(^|; ?|^WITH .*\) ?)(INSERT|REPLACE|UPDATE|DELETE|TRUNCATE|LOAD (DATA|XML))\b`),
	Adds:     regexp.MustCompile(`(?i)(^|; ?)(INSERT|LOAD)\b|= ?[\w.\x60]+ ?[-+] ?\?`),
	Guarded:  regexp.MustCompile(`(?i)\bON DUPLICATE KEY UPDATE [^-+]*$|\b(IGNORE|REPLACE) INTO\b|\bNOT EXISTS\b`),
}.Calls(
	proto.Failure{Name: "1142", Effect: &toxics.NumberedError{Code: 1142}, Cause: proto.NewCause("error 1142", `\b1142\b|permission|privilege|denied|not allowed`)},
	proto.Failure{Name: "1213", Effect: &toxics.NumberedError{Code: 1213}, Cause: proto.NewCause("a deadlock", `\b1213\b|\b40001\b|deadlock`)},
)
