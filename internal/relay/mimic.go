package relay

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/faultproxy/faultproxy/internal/certs"
)

// Mimic makes a link's TLS stand for that of the destination which a captured program asked for.
//
// Whether the program verifies certificates cannot be known. So an upstream's that does not verify is
// passed on as one of an unknown CA, and the program itself accepts or refuses it.
type Mimic struct {
	Host string // for a client that names none
	// Roots is what the program trusts. It is nil if the upstream is not the destination that was asked for.
	Roots func() *x509.CertPool
	// AlwaysAsks says that such upstreams ask every client for a certificate, and seldom need one.
	AlwaysAsks bool
	// Cannot is told why connections like this one are better left unopened. A client that leaves may have other reasons, so that is not certain.
	Cannot func(why string, certain bool)
}

func (c *Conn) mimickedHost() string { return cmp.Or(c.captured.serverName, c.route.Mimic.Host) }

func (c *Conn) mimicClient(config *tls.Config) {
	config.ServerName, config.InsecureSkipVerify = c.mimickedHost(), true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := cmp.Or(verifyChain(c.route.Mimic.Roots())(state), state.PeerCertificates[0].VerifyHostname(config.ServerName))
		if c.Client.tls == nil {
			c.captured.distrusted = err != nil
		}
		if c.captured.distrusted {
			return nil
		}
		return err // the client has been told already that its upstream is sound
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if !c.route.Mimic.AlwaysAsks {
			c.route.Mimic.Cannot("the upstream asks for the program's own certificate", true)
		}
		return new(tls.Certificate), nil
	}
}

func (c *Conn) mimickedCertificate() (*tls.Certificate, error) {
	if c.captured.distrusted {
		return certs.Stranger().Issue(c.mimickedHost())
	}
	return certs.Trusted().Issue(c.mimickedHost())
}

// RefusedCertificate is for a captured client that left in its handshake, or straight after it.
func (c *Conn) RefusedCertificate() {
	if c.ctx.Err() != nil || c.captured.spoilt || c.up.hasStages() || c.down.hasStages() {
		return // that may be a fault's doing
	}
	if c.captured.distrusted {
		c.route.Mimic.Cannot("the upstream's certificate is not trusted by the system or by the program's variables, such as SSL_CERT_FILE", false)
	} else {
		c.route.Mimic.Cannot("the program does not trust faultproxy's CA", false)
	}
}
