package link

import (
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
}

// Validate implements conf.Validator.
func (c *Config) Validate() error {
	switch {
	case (c.Upstream.Addr == "") == (c.Stub == nil):
		return errors.New("a link needs either an upstream or a stub")
	case c.Rewrite != nil && !c.Protocol().Takes(toxics.HTTP):
		return errors.New("rewrite needs an HTTP link; write the upstream as http://host:port")
	}
	return nil
}

// Protocol is what the link understands of its traffic.
func (c *Config) Protocol() toxics.Protocol {
	if c.Stub != nil {
		return toxics.HTTP1
	}
	return c.Upstream.Protocol
}

// URL is the upstream's URL with addr in place of its address.
func (c *Config) URL(addr string) string {
	u := c.Upstream.url
	if u.Scheme == "" {
		u.Scheme = string(c.Protocol())
	}
	u.Host = addr
	return u.String()
}

// schemes gives each URL scheme's protocol and default port.
var schemes = map[string]struct {
	protocol toxics.Protocol
	port     string
}{
	"tcp":  {toxics.TCP, ""},
	"http": {toxics.HTTP1, "80"},
}

// Upstream is where a link leads.
type Upstream struct {
	Addr     string
	Protocol toxics.Protocol
	text     string
	url      url.URL
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Upstream) UnmarshalText(text []byte) error {
	*u = Upstream{text: string(text), Addr: string(text), Protocol: toxics.TCP}
	if strings.Contains(u.text, "://") {
		parsed, err := url.Parse(u.text)
		if err != nil || parsed.Hostname() == "" {
			return fmt.Errorf("upstream %q is not a URL with a host", u)
		}
		scheme, known := schemes[parsed.Scheme]
		if !known {
			return fmt.Errorf("upstream: %w (host:port relays any protocol as plain TCP)",
				conf.Unknown("scheme", parsed.Scheme, slices.Collect(maps.Keys(schemes))))
		}
		u.url, u.Protocol, u.Addr = *parsed, scheme.protocol, parsed.Host
		if parsed.Port() == "" {
			u.Addr = net.JoinHostPort(parsed.Hostname(), scheme.port)
		}
	}
	if port, err := portOf(u.Addr); err != nil || port == 0 {
		return fmt.Errorf("upstream %q must be host:port or a URL, with a port from 1 to 65535", u)
	}
	return nil
}

// MarshalText returns the upstream as typed, credentials included.
func (u Upstream) MarshalText() ([]byte, error) { return []byte(u.text), nil }

// Equal reports whether two upstreams were typed alike.
func (u Upstream) Equal(other Upstream) bool { return u.text == other.text }

// String returns the upstream as it may be shown.
func (u Upstream) String() string { return secret.InURLs(u.text) }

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
