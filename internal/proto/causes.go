package proto

import "regexp"

// Cause is what went wrong, and the words in which programs say so.
type Cause struct {
	Name  string
	Words *regexp.Regexp
}

// NewCause takes the words as a regular expression, in any case.
func NewCause(name, words string) *Cause { return &Cause{name, regexp.MustCompile(`(?i)` + words)} }

// ServerErrorWords is the alternatives that name any error of the server's own, to follow a cause's other words.
const ServerErrorWords = `|\b5xx\b|server.?error`

const (
	lostConnection = `\beof\b|closed|abort|broken pipe|disconnect|hung up|hang up|empty (reply|response)|no data received|connection\W?(was )?(error|fail|lost|dropped|broke|ended|problem)|lost (the )?connection|network error|i/o error|recv failure|rst_stream|stream (error|terminated|\d+ was not closed)`
	cutShort       = `incomplete|not complete|truncat|\bcut\b|short (read|body|reply|response)|partial|unexpected end|premature|bytes (remaining|missing)|ended early|content.length|` + lostConnection
	badAnswer      = `|malformed|(invalid|unexpected|bad|unreadable|unusable|unrecogni[sz]ed) (\w+ )?(json|response|reply|answer|body|data|payload|content|format)|not (a )?valid|pars(e|ing)\b|decod|unmarshal|deseriali`
)

// The causes that more than one protocol has.
var (
	Unauthorized   = NewCause("401", `\b401\b|unauthori[sz]ed|not authori[sz]ed|authori[sz]ation|authenticat|credential|(token|key) (was |is )?(rejected|refused|invalid|expired)|access denied|could not read username`)
	Forbidden      = NewCause("403", `\b403\b|forbidden|denied|permission|not (allowed|permitted|authori[sz]ed)`)
	NotFound       = NewCause("404", `\b404\b|not.?found|not.registered|no such|(does not|doesn't) exist`)
	RateLimited    = NewCause("429", `\b429\b|too many requests|rate.?limit|throttl|quota`)
	ServerError    = NewCause("500", `\b500\b|internal error`+ServerErrorWords)
	Unavailable    = NewCause("503", `\b503\b|service unavailable|temporarily unavailable|overloaded`+ServerErrorWords)
	TimedOut       = NewCause("a timeout", `time[ds]?.?out|deadline|too (slow|long)|no (answer|response|reply) (in|within|after)|(did not|didn't) (answer|respond|reply|finish|complete) (in|within)|stalled|time limit`)
	WasReset       = NewCause("a lost connection", `reset|`+lostConnection)
	WentAway       = NewCause("a GOAWAY", `go.?away|refused.stream|drain|unavailable|reset|`+lostConnection)
	ResetPartWay   = NewCause("a reset part-way", `reset|`+cutShort)
	Refused        = NewCause("a refused connection", `refused|unreachable|not reachable|(could ?n[o']t|can ?n?[o']t|failed to|unable to) (connect|reach)|connection\W?(error|fail)`)
	UnknownHost    = NewCause("a failed lookup", `resol[vu]|look.?up|\bdns|nxdomain|getaddrinfo|enotfound|(no such|unknown).?host|host not found|not known|bad address|translate host`)
	CutShort       = NewCause("a cut reply", cutShort)
	WebPage        = NewCause("a reply that cannot be decoded", `json|html|xml|yaml|web page|content.type|syntax error|well.formed|invalid character|expecting value|unexpected token`+badAnswer)
	WrongShape     = NewCause("data of the wrong shape", `shape|schema|structure|\bfield|keyerror|typeerror|\bkey\b|expected|missing|not an? (list|array|object)|has no\b|lacks`+badAnswer)
	BadCertificate = NewCause("an expired certificate", `certificate|x509|\b(ssl|tls)`)
	OutOfMemory    = NewCause("a lack of memory", `53200|\boom\b|memory`)
)
