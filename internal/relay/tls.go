package relay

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
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// secure makes the handshakes that the link is set to, and reports whether the connection goes on.
// The upstream chooses among what the client offers, so the two sides speak the same protocol.
func (c *Conn) secure(upstream *Socket) bool {
	if c.route.SecuresItself {
		return true
	}
	withClient := c.route.EndsTLS
	if c.route.Greet != nil {
		withClient = c.route.Greet(c)
	}
	if !withClient {
		return c.SecureUpstream(upstream)
	}
	return c.EndTLS(func() bool { return c.SecureUpstream(upstream) })
}

// EndTLS makes the handshake with the client, and reports whether the connection goes on. It calls secureUpstream once it has the client's hello.
func (c *Conn) EndTLS(secureUpstream func() bool) bool {
	fault := c.pickHandshakeFault()
	if fault != nil && problemOf(fault) == toxics.Stalled {
		c.stall(fault)
		return false
	}
	upstreamFailed := false
	server := tls.Server(c.Client.beneathTLS(), &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		c.alpn = c.offers(hello.SupportedProtos)
		if c.captured != nil {
			c.captured.serverName, c.captured.spoilt = hello.ServerName, fault != nil
		}
		if !secureUpstream() {
			upstreamFailed = true
			return nil, ErrStopped
		}
		if fault != nil {
			c.hit(fault)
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
		c.Client.tls = server
	case !upstreamFailed:
		if c.route.Mimic != nil && fault == nil {
			c.RefusedCertificate()
		}
		// OpenSSL sends its TLS 1.3 alert in the clear, which reads here as a bad record.
		c.Note("the TLS handshake with the client failed: " + strings.Replace(err.Error(), "local error: tls: bad record MAC", "it refused the certificate", 1))
		c.BlameEnd(journal.ClientLeft)
		c.down.end(Cut)
	}
	return err == nil
}

// offers narrows a client's application protocols to those that the link relays.
func (c *Conn) offers(client []string) []string {
	switch {
	case c.route.ALPN != nil:
		return slices.DeleteFunc(slices.Clone(c.route.ALPN), func(name string) bool { return !slices.Contains(client, name) })
	case c.route.UpstreamTLS != nil:
		return client
	}
	return nil
}

// Offer names the application protocol to ask the upstream for, where the client makes no handshake to ask in.
func (c *Conn) Offer(protocol string) { c.alpn = []string{protocol} }

// Agreed reports whether the handshakes settled on this application protocol.
func (c *Conn) Agreed(protocol string) bool { return slices.Contains(c.alpn, protocol) }

func (c *Conn) pickHandshakeFault() *toxics.Active {
	for _, a := range *c.link.handshakeFaults.Load() {
		if c.Meets(a) && a.Fires(a.Next()) {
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
func (c *Conn) stall(fault *toxics.Active) {
	end := journal.ClientLeft
	if _, err := c.Client.Read(make([]byte, 1)); err == nil {
		c.hit(fault)
		select {
		case <-fault.Cleared():
			end = journal.Cut
		case <-c.WatchClient():
		}
	}
	c.BlameEnd(end)
	c.down.end(Cut)
}

func (c *Conn) certificate(asked string, fault *toxics.Active) (*tls.Certificate, error) {
	own, _, _ := net.SplitHostPort(c.client.LocalAddr().String())
	hosts := []string{asked, own, "localhost", "127.0.0.1", "::1"}
	if c.route.Mimic != nil {
		hosts = []string{c.mimickedHost()}
	}
	switch problem := problemOf(fault); {
	case problem == toxics.Expired:
		return certs.Trusted().IssueExpired(hosts...)
	case problem == toxics.WrongHost:
		return certs.Trusted().Issue("wrong-host.invalid")
	case problem == toxics.Untrusted:
		return certs.Stranger().Issue(hosts...)
	case c.route.Mimic != nil:
		return c.mimickedCertificate()
	case c.route.Certificate != nil:
		return c.route.Certificate, nil
	}
	return certs.Trusted().Issue(hosts...)
}

// SecureUpstream reports whether the upstream is ready for use. If not, the client is reset.
func (c *Conn) SecureUpstream(upstream *Socket) bool {
	if upstream == nil {
		return true
	}
	if err := c.Handshake(upstream); err != nil {
		c.Unreachable(err)
		return false
	}
	if upstream.tls != nil {
		c.alpn = slices.DeleteFunc(c.alpn, func(name string) bool { return name != upstream.tls.ConnectionState().NegotiatedProtocol })
	}
	return true
}

// Handshake starts TLS with an upstream, if the link is set to.
func (c *Conn) Handshake(upstream *Socket) error {
	if c.route.UpstreamTLS == nil || c.route.TLSOptional {
		return nil
	}
	return c.StartTLS(upstream)
}

// StartTLS is Handshake that also does so where TLS is optional.
func (c *Conn) StartTLS(upstream *Socket) error {
	ctx, cancel := context.WithTimeout(c.ctx, DialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = upstream.Close() })()
	config := c.route.UpstreamTLS.Clone()
	config.NextProtos = slices.Clone(c.alpn)
	if mimic := c.route.Mimic; mimic != nil && mimic.Roots != nil {
		c.mimicClient(config)
	}
	client := tls.Client(beneathTLS{upstream}, config)
	var err error
	if c.route.AskForTLS != nil {
		err = c.route.AskForTLS(upstream)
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
type beneathTLS struct{ *Socket }

func (b beneathTLS) Read(p []byte) (int, error)  { return b.readWire(p) }
func (b beneathTLS) Write(p []byte) (int, error) { return b.writeWire(p) }

// CopyDecrypted relays bytes on a link with TLS on either side.
func (c *Conn) CopyDecrypted(upstream *Socket) {
	c.entry()
	c.Spawn(func() {
		if readErr, writeErr := CopyAll(c.Client.Send, upstream); writeErr == nil {
			c.Client.EndAs(upstream, readErr)
		}
	})
	out := outlet{c, upstream}
	if readErr, _ := CopyAll(out.write, c.Client); errors.Is(readErr, io.EOF) {
		out.closeWrite()
	}
}
