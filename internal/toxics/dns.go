package toxics

import (
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// DNS fails the lookup of a captured name.
type DNS struct {
	Problem DNSProblem `key:"problem,short,required" doc:"nxdomain: there is no such name. servfail: the name server fails. timeout: it does not answer"`
}

// DNSProblem is how a lookup fails.
type DNSProblem string

// The problems.
const (
	NoSuchName    DNSProblem = "nxdomain"
	ServerFailure DNSProblem = "servfail"
	NoAnswer      DNSProblem = "timeout"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *DNSProblem) UnmarshalText(text []byte) error {
	*p = DNSProblem(strings.ToLower(string(text)))
	return nil
}

// Validate implements Effect.
func (d *DNS) Validate() error {
	known := []string{string(NoSuchName), string(ServerFailure), string(NoAnswer)}
	if !slices.Contains(known, string(d.Problem)) {
		return conf.Unknown("DNS problem", string(d.Problem), known)
	}
	return nil
}
