package link

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Config describes a link.
type Config struct {
	Upstream Upstream `key:"upstream,short" doc:"host:port for plain TCP, or a URL whose scheme names the protocol"`
	Stub     Stub     `key:"stub" doc:"In place of an upstream: routes, such as GET /health, and their replies"`
	Listen   Address  `key:"listen" doc:"A fixed address; the default is a free loopback port"`
	Rewrite  *Rewrite `key:"rewrite" doc:"Changes each request's headers, as an edge proxy does"`

	TLS         *ListenTLS   `key:"tls" doc:"End the clients' TLS: true for a throwaway certificate, or a cert and key; the default follows the upstream's scheme"`
	UpstreamTLS *UpstreamTLS `key:"upstream_tls" doc:"Call the upstream over TLS whatever its scheme, and how to verify it"`
}

// Validate implements conf.Validator.
func (c *Config) Validate() error {
	switch {
	case (c.Upstream.Addr == "") == (c.Stub == nil):
		return errors.New("a link needs either an upstream or a stub")
	case c.Rewrite != nil && !c.Protocol().Takes(toxics.HTTP):
		return errors.New("rewrite needs an HTTP link; write the upstream as http://host:port")
	case c.Stub != nil && c.UpstreamTLS != nil:
		return errors.New("a stub has no upstream to call over TLS; tls: true serves it over TLS")
	}
	return nil
}

// RewriteURLsByDefault sets rewrite's urls on an HTTP link that does not say.
func (c *Config) RewriteURLsByDefault() {
	if c.Stub == nil && c.Protocol().Takes(toxics.HTTP) {
		c.Rewrite = cmp.Or(c.Rewrite, new(Rewrite))
		c.Rewrite.URLs = cmp.Or(c.Rewrite.URLs, new(true))
	}
}

// LearnSecrets teaches package secret the credentials in the settings.
func (c *Config) LearnSecrets() {
	secret.Learn("", c.Upstream.text)
	for name, value := range cmp.Or(c.Rewrite, new(Rewrite)).Headers {
		secret.Learn(name, value)
	}
}

// NamesFiles reports whether opening the link would read any.
func (c *Config) NamesFiles() bool {
	upstream := c.upstreamTLS()
	return c.TLS != nil && c.TLS.Cert != "" || upstream != nil && upstream.CA+upstream.Cert != ""
}

// upstreamTLS is how the upstream is called over TLS, or nil if it is not.
func (c *Config) upstreamTLS() *UpstreamTLS {
	switch {
	case c.UpstreamTLS != nil:
		return c.UpstreamTLS
	case c.Upstream.tls != nil:
		return c.Upstream.tls
	case c.Upstream.secure:
		return new(UpstreamTLS)
	}
	return nil
}

func (c *Config) callsTLS() bool { return c.upstreamTLS() != nil }

// endsTLS leaves Postgres out of the default, since SCRAM's channel binding fails with TLS on both sides.
func (c *Config) endsTLS() bool {
	if c.TLS != nil {
		return !c.TLS.Off
	}
	return c.Upstream.secure && c.Upstream.Protocol != toxics.Postgres
}

// Protocol is what clients speak to the link.
func (c *Config) Protocol() toxics.Protocol {
	plain := cmp.Or(c.Upstream.Protocol, toxics.HTTP1) // a stub has no upstream
	switch {
	case !c.endsTLS():
		return plain
	case plain == toxics.HTTP1 && !c.callsTLS():
		return toxics.HTTP1OverTLS
	}
	return plain.OverTLS()
}

// URL is the upstream's URL with addr in place of its address, and TLS as the link has it.
func (c *Config) URL(addr string) string {
	u, differs := c.Upstream.url, c.endsTLS() != c.Upstream.secure
	u.Host = addr
	if c.Upstream.Protocol == toxics.Postgres {
		u.RawQuery = readPGURL(&u).forClient(c.endsTLS(), c.callsTLS())
	} else if differs || u.Scheme == "" {
		u.Scheme = strings.Replace(string(c.Protocol()), "+tls", "s", 1)
	}
	return u.String()
}

// schemes gives each URL scheme's protocol and default port.
var schemes = map[string]struct {
	protocol toxics.Protocol
	port     string
	secure   bool
}{
	"tcp":        {toxics.TCP, "", false},
	"tls":        {toxics.TCP, "", true},
	"http":       {toxics.HTTP1, "80", false},
	"https":      {toxics.HTTP1, "443", true},
	"h2c":        {toxics.HTTP2, "80", false},
	"postgres":   {toxics.Postgres, "5432", false},
	"postgresql": {toxics.Postgres, "5432", false},
	"redis":      {toxics.Redis, "6379", false},
	"rediss":     {toxics.Redis, "6379", true},
}

// Upstream is where a link leads.
type Upstream struct {
	Addr     string
	Protocol toxics.Protocol
	secure   bool
	tls      *UpstreamTLS // as its URL describes it
	text     string
	url      url.URL
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Upstream) UnmarshalText(text []byte) error {
	*u = Upstream{text: string(text), Addr: string(text), Protocol: toxics.TCP}
	if strings.Contains(u.text, "://") {
		if err := u.parseURL(); err != nil {
			return err
		}
	}
	if port, err := portOf(u.Addr); err != nil || port == 0 {
		return fmt.Errorf("upstream %q must be host:port or a URL, with a port from 1 to 65535", u)
	}
	return nil
}

func (u *Upstream) parseURL() error {
	parsed, err := url.Parse(u.text)
	if err != nil || parsed.Hostname() == "" && !parsed.Query().Has("host") && !parsed.Query().Has("hostaddr") {
		return fmt.Errorf("upstream %q is not a URL with a host", u)
	}
	scheme, known := schemes[parsed.Scheme]
	if !known {
		return fmt.Errorf("upstream: %w (host:port relays any protocol as plain TCP)",
			conf.Unknown("scheme", parsed.Scheme, slices.Collect(maps.Keys(schemes))))
	}
	port := cmp.Or(parsed.Port(), scheme.port)
	u.url, u.Protocol, u.Addr, u.secure = *parsed, scheme.protocol, net.JoinHostPort(parsed.Hostname(), port), scheme.secure
	if u.Protocol == toxics.Postgres {
		query := readPGURL(parsed)
		if u.Addr, err = query.address(parsed.Hostname(), port); err != nil {
			return fmt.Errorf("upstream %q cannot be used: %w", u, err)
		}
		u.secure, u.tls = query.needsTLS(), query.upstreamTLS(u.Addr)
	}
	return nil
}

// DecodeNode takes the files that a URL names as relative to the file that it stands in.
func (u *Upstream) DecodeNode(d conf.Decoder, n *conf.Node) error {
	text, err := d.Text(n)
	if err == nil {
		err = u.UnmarshalText([]byte(text))
	}
	if err != nil || u.tls == nil {
		return err
	}
	for _, path := range []*conf.FilePath{&u.tls.CA, &u.tls.Cert, &u.tls.Key} {
		if *path != "" {
			*path = n.Pos.Near(string(*path))
		}
	}
	return nil
}

// MarshalText returns the upstream as typed, credentials included.
func (u Upstream) MarshalText() ([]byte, error) { return []byte(u.text), nil }

// Equal reports whether two upstreams were typed alike.
func (u Upstream) Equal(other Upstream) bool { return u.text == other.text }

// String returns the upstream as it may be shown.
func (u Upstream) String() string { return secret.HideForms(u.text) }

// Address is a host:port to listen on.
type Address string

// UnmarshalText implements encoding.TextUnmarshaler. A port alone is on loopback.
func (a *Address) UnmarshalText(text []byte) error {
	if *a = Address(text); !strings.Contains(string(text), ":") {
		*a = "127.0.0.1:" + *a
	}
	if _, err := portOf(string(*a)); err != nil {
		return fmt.Errorf("listen address %q must be host:port, with a port from 0 to 65535", text)
	}
	return nil
}

// Fixed reports whether the address names its port.
func (a Address) Fixed() bool {
	port, _ := portOf(string(a))
	return port != 0
}

func portOf(addr string) (uint64, error) {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(port, 10, 16)
}

// Dialable turns a listening address into one that a client on this machine can call.
func Dialable(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}

// loops reports whether a link at listen would be calling itself.
func loops(listen, upstream string) bool {
	normal := func(addr string) string { return strings.Replace(Dialable(addr), "localhost:", "127.0.0.1:", 1) }
	return normal(listen) == normal(upstream)
}
