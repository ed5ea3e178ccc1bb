package hub

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Config describes a link.
type Config struct {
	Upstream Upstream       `key:"upstream,short" doc:"host:port for plain TCP, or a URL whose scheme names the protocol"`
	Stub     *Stub          `key:"stub" doc:"In place of an upstream: routes, such as GET /health, and their replies; or a HAR file"`
	Capture  string         `key:"capture" doc:"In place of an address: the destination, such as api.example.com, whose calls are brought to this link"`
	Listen   relay.Address  `key:"listen" doc:"A fixed address; the default is a free loopback port"`
	Rewrite  *proto.Rewrite `key:"rewrite" doc:"Changes each request's headers, as an edge proxy does"`

	TLS         *relay.ListenTLS   `key:"tls" doc:"End the clients' TLS: true for a throwaway certificate, or a cert and key; the default follows the upstream's scheme"`
	UpstreamTLS *relay.UpstreamTLS `key:"upstream_tls" doc:"Call the upstream over TLS whatever its scheme, and how to verify it"`
}

// Validate implements conf.Validator.
func (c *Config) Validate() error {
	switch {
	case c.Upstream.Addr != "" && c.Stub != nil, c.Upstream.Addr == "" && c.Stub == nil && c.Capture == "":
		return errors.New("a link needs either an upstream or a stub")
	case c.Capture != "":
		return c.checkCapture()
	case c.Rewrite != nil && !c.Protocol().Takes(toxics.HTTP):
		return errors.New("rewrite needs an HTTP link; write the upstream as http://host:port")
	case c.Stub != nil && c.UpstreamTLS != nil:
		return errors.New("a stub has no upstream to call over TLS; tls: true serves it over TLS")
	}
	return nil
}

func (c *Config) checkCapture() error {
	switch {
	case c.Listen != "" || c.TLS != nil:
		return errors.New("a captured link has no address, and has TLS where the program does, so it takes no listen or tls")
	case (c.Rewrite != nil || c.UpstreamTLS != nil) && !c.callsOtherHTTP():
		return errors.New("on a captured link, rewrite and upstream_tls go with an http:// or https:// upstream")
	case c.Upstream.NeedsTLS && !c.callsOtherHTTP():
		return errors.New("on a captured link, only HTTP can be given TLS; write the upstream as host:port, and the program's own TLS is passed on")
	}
	return hosts.Check(c.Capture)
}

func (c *Config) callsOtherHTTP() bool {
	return c.Upstream.Addr != "" && c.Upstream.protocol.Takes(toxics.HTTP)
}

// RewriteURLsByDefault sets rewrite's urls on an HTTP link that does not say.
func (c *Config) RewriteURLsByDefault() {
	if c.Stub == nil && c.Capture == "" && c.Protocol().Takes(toxics.HTTP) {
		c.Rewrite = cmp.Or(c.Rewrite, new(proto.Rewrite))
		c.Rewrite.URLs = cmp.Or(c.Rewrite.URLs, new(true))
	}
}

// LearnSecrets teaches package secret the credentials in the settings.
func (c *Config) LearnSecrets() {
	secret.Learn("", c.Upstream.text)
	for name, value := range cmp.Or(c.Rewrite, new(proto.Rewrite)).Headers {
		secret.Learn(name, value)
	}
}

// NamesFiles reports whether opening the link would read any.
func (c *Config) NamesFiles() bool {
	upstream := c.upstreamTLS()
	return c.Stub != nil && c.Stub.Recording != "" || c.TLS != nil && c.TLS.Cert != "" || upstream != nil && upstream.CA+upstream.Cert != ""
}

// upstreamTLS is how the upstream is called over TLS, or nil if it is not.
func (c *Config) upstreamTLS() *relay.UpstreamTLS {
	switch {
	case c.UpstreamTLS != nil:
		return c.UpstreamTLS
	case c.Upstream.TLS != nil:
		return c.Upstream.TLS
	case c.Upstream.NeedsTLS:
		return new(relay.UpstreamTLS)
	}
	return nil
}

func (c *Config) callsTLS() bool { return c.upstreamTLS() != nil }

func (c *Config) endsTLS() bool {
	if c.TLS != nil {
		return !c.TLS.Off
	}
	return c.Upstream.NeedsTLS && !c.Upstream.protocol.EndsTLSOnlyIfTold
}

// Protocol is what clients speak to the link.
func (c *Config) Protocol() *proto.Protocol {
	plain := cmp.Or(c.Upstream.protocol, stubProtocol)
	switch {
	case c.Capture != "":
		return protocols.Captured()
	case !c.endsTLS():
		return plain
	case c.callsTLS() && plain.WithTLSBothWays != "":
		return protocols.Named(plain.WithTLSBothWays).OverTLS()
	}
	return plain.OverTLS()
}

// URL is the upstream's URL with addr in place of its address, and TLS as the link has it.
func (c *Config) URL(addr string) string {
	u, protocol := c.Upstream.URL, c.Protocol()
	u.Host = addr
	if protocol.WriteURL != nil {
		protocol.WriteURL(&u, protocol.TLS, c.callsTLS())
	} else if u.Scheme == "" || protocol.TLS != c.Upstream.NeedsTLS {
		fitting := slices.IndexFunc(protocol.Schemes, func(scheme proto.Scheme) bool { return scheme.TLS == protocol.TLS })
		u.Scheme = protocol.Schemes[max(fitting, 0)].Name
	}
	return u.String()
}

// leadsTheSameWay reports whether a connection that was made under one configuration may go on under the other.
func (c Config) leadsTheSameWay(other Config) bool {
	c.Listen = other.Listen
	return reflect.DeepEqual(c, other)
}

// loops reports whether a link at listen would be calling itself.
func loops(listen, upstream string) bool {
	normal := func(addr string) string { return strings.Replace(relay.Dialable(addr), "localhost:", "127.0.0.1:", 1) }
	return normal(listen) == normal(upstream)
}
