package toxics

import (
	"slices"
)

// Protocol is what clients speak to a link, as far as faults need to know.
type Protocol struct {
	Name  string // as the API and messages give it
	Title string // as in "link db is Postgres"
	TLS   bool   // the link ends TLS around it
	// Captured says that programs are brought to the link, and do not call its address.
	Captured bool

	// Levels is those of fault that it takes, beyond the listener, the connection and TLS.
	Levels []Level
	// Refuses gives the reason for each kind of those levels that makes no sense on it.
	Refuses map[string]string
	// MatchKeys is the keys of a match that its requests have, and MatchForm, if set, how to write them.
	MatchKeys []string
	MatchForm string
}

// Takes reports whether faults of a level make sense on the protocol.
func (p Protocol) Takes(l Level) bool {
	return l == Listener || l == Connection || l == Handshake && p.TLS || l == Lookup && p.Captured || slices.Contains(p.Levels, l)
}
