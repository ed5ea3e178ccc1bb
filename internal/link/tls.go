package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/link/pgwire"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

const (
	alpnHTTP1 = "http/1.1"
	alpnHTTP2 = "h2"
)

// secure makes the handshakes that the link is set to, and reports whether the connection goes on.
// The upstream chooses among what the client offers, so the two sides speak the same version of HTTP.
func (c *conn) secure(upstream *socket, withClient bool) bool {
	if !withClient {
		if c.route.Upstream.Protocol == toxics.HTTP2 && c.front.startsHTTP2() {
			c.alpn = []string{alpnHTTP2}
		}
		return c.secureUpstream(upstream)
	}
	fault := c.pickHandshakeFault()
	if fault != nil && problemOf(fault) == toxics.Stall {
		c.stall(fault)
		return false
	}
	upstreamFailed := false
	server := tls.Server(c.front.beneathTLS(), &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if c.alpn = c.offers(hello.SupportedProtos); !c.secureUpstream(upstream) {
			upstreamFailed = true
			return nil, errStopped
		}
		if fault != nil {
			hit(c.entry(), fault)
		}
		certificate, err := c.certificate(hello.ServerName, fault)
		// With no tickets, every connection meets the certificate.
		return &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate, err },
			NextProtos:     c.alpn, SessionTicketsDisabled: true,
		}, nil
	}})
	err := server.Handshake()
	switch {
	case err == nil:
		c.front.tls = server
	case !upstreamFailed:
		// OpenSSL sends its TLS 1.3 alert in the clear, which reads here as a bad record.
		c.note("the TLS handshake with the client failed: " + strings.Replace(err.Error(), "local error: tls: bad record MAC", "it refused the certificate", 1))
		c.blameEnd(journal.ClientLeft)
		c.down.end(cut)
	}
	return err == nil
}

// offers narrows a client's application protocols to those that the link relays.
func (c *conn) offers(client []string) []string {
	var known []string
	switch {
	case !c.route.protocol.Takes(toxics.HTTP):
		if c.route.upstreamTLS == nil {
			return nil
		}
		return client
	case c.route.Upstream.Protocol == toxics.HTTP2, c.route.upstreamTLS != nil:
		known = []string{alpnHTTP2, alpnHTTP1}
	default:
		known = []string{alpnHTTP1}
	}
	return slices.DeleteFunc(known, func(name string) bool { return !slices.Contains(client, name) })
}

func (c *conn) pickHandshakeFault() *toxics.Active {
	for _, a := range *c.link.handshakeFaults.Load() {
		if a.Fires(a.Next()) {
			return a
		}
	}
	return nil
}

func problemOf(fault *toxics.Active) toxics.TLSProblem {
	if fault == nil {
		return ""
	}
	return fault.Effect.(*toxics.TLS).Problem
}

// stall leaves the client's hello unanswered, as hang does a request.
func (c *conn) stall(fault *toxics.Active) {
	end := journal.ClientLeft
	if _, err := c.front.Read(make([]byte, 1)); err == nil {
		end = obstruct(c.ctx, &toxics.Plan{Stop: fault, Fate: toxics.Hung}, c.entry(), c.watchClient)
	}
	c.blameEnd(end)
	c.down.end(cut)
}

func (c *conn) certificate(asked string, fault *toxics.Active) (*tls.Certificate, error) {
	own, _, _ := net.SplitHostPort(c.client.LocalAddr().String())
	hosts := []string{asked, own, "localhost", "127.0.0.1", "::1"}
	switch problem := problemOf(fault); {
	case problem == toxics.Expired:
		return certs.Trusted().IssueExpired(hosts...)
	case problem == toxics.WrongHost:
		return certs.Trusted().Issue("wrong-host.invalid")
	case problem == toxics.Untrusted:
		return certs.Stranger().Issue(hosts...)
	case c.route.given != nil:
		return &c.route.given[0], nil
	}
	return certs.Trusted().Issue(hosts...)
}

// secureUpstream reports whether the upstream is ready for use. If not, the client is reset.
func (c *conn) secureUpstream(upstream *socket) bool {
	if err := c.handshake(upstream); err != nil {
		c.unreachable(err)
		return false
	}
	if upstream.tls != nil {
		c.alpn = slices.DeleteFunc(c.alpn, func(name string) bool { return name != upstream.tls.ConnectionState().NegotiatedProtocol })
	}
	return true
}

func (c *conn) handshake(upstream *socket) error {
	if c.route.upstreamTLS == nil || c.route.tlsOptional {
		return nil
	}
	return c.startTLS(upstream)
}

func (c *conn) startTLS(upstream *socket) error {

	ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = upstream.Close() })()
	config := c.route.upstreamTLS.Clone()
	config.NextProtos = slices.Clone(c.alpn)
	client := tls.Client(beneathTLS{upstream}, config)
	var err error
	if c.route.Upstream.Protocol == toxics.Postgres {
		err = pgwire.AskForTLS(upstream)
	}

	if err == nil {
		err = client.Handshake()
	}
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return fmt.Errorf("the upstream's certificate: %w; see ca and server_name under upstream_tls", err)
	} else if err != nil {
		return fmt.Errorf("the TLS handshake with the upstream: %w", cmp.Or(ctx.Err(), err))
	}
	upstream.tls = client
	return nil
}

// beneathTLS is a socket as its TLS connection sees it.
type beneathTLS struct{ *socket }

func (b beneathTLS) Read(p []byte) (int, error)  { return b.readWire(p) }
func (b beneathTLS) Write(p []byte) (int, error) { return b.writeWire(p) }

// relayDecrypted relays bytes on a link with TLS on either side.
func relayDecrypted(c *conn, upstream *socket) {
	c.spawn(func() {
		if readErr, writeErr := copyAll(c.front.write, upstream); writeErr == nil {
			c.front.endAs(upstream, readErr)
		}
	})
	out := outlet{c, upstream}
	if readErr, _ := copyAll(out.write, c.front); errors.Is(readErr, io.EOF) {
		out.closeWrite()
	}
}
