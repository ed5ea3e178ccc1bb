package toxics

import (
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// TLS spoils the handshake of a link that ends TLS.
type TLS struct {
	Problem TLSProblem `key:"problem,short,required" doc:"expired, wrong_host or untrusted: the certificate is so. stall: the handshake gets no answer"`
}

// TLSProblem is what is wrong with a handshake.
type TLSProblem string

// The problems.
const (
	Expired   TLSProblem = "expired"
	WrongHost TLSProblem = "wrong_host"
	Untrusted TLSProblem = "untrusted"
	Stalled   TLSProblem = "stall"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *TLSProblem) UnmarshalText(text []byte) error {
	*p = TLSProblem(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(string(text))))
	return nil
}

// Validate implements Effect.
func (t *TLS) Validate() error {
	known := []string{string(Expired), string(WrongHost), string(Untrusted), string(Stalled)}
	if !slices.Contains(known, string(t.Problem)) {
		return conf.Unknown("TLS problem", string(t.Problem), known)
	}
	return nil
}
