package hub

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/tcp"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/secret"
)

// Upstream is where a link leads, as its user typed it.
type Upstream struct {
	proto.Upstream
	protocol *proto.Protocol
	text     string
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Upstream) UnmarshalText(text []byte) error {
	*u = Upstream{text: string(text), Upstream: proto.Upstream{Addr: string(text)}, protocol: tcp.Protocol}
	if strings.Contains(u.text, "://") {
		if err := u.parseURL(); err != nil {
			return err
		}
	}
	if port, err := relay.PortOf(u.Addr); err != nil || port == 0 {
		return fmt.Errorf("upstream %q must be host:port or a URL, with a port from 1 to 65535", u)
	}
	return nil
}

func (u *Upstream) parseURL() error {
	noHost := fmt.Errorf("upstream %q is not a URL with a host", u)
	parsed, err := url.Parse(u.text)
	if err != nil {
		return noHost
	}
	protocol, scheme, err := protocols.OfScheme(parsed.Scheme)
	if err != nil {
		return fmt.Errorf("upstream: %w (host:port relays any protocol as plain TCP)", err)
	}
	u.protocol = protocol
	u.Upstream = proto.Upstream{URL: *parsed, Addr: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), scheme.Port)), NeedsTLS: scheme.TLS}
	if protocol.ReadURL != nil {
		if err := protocol.ReadURL(&u.Upstream); err != nil {
			return fmt.Errorf("upstream %q cannot be used: %w", u, err)
		}
	}
	if strings.HasPrefix(u.Addr, ":") {
		return noHost
	}
	return nil
}

// DecodeNode takes the files that a URL names as relative to the file that it stands in.
func (u *Upstream) DecodeNode(d conf.Decoder, n *conf.Node) error {
	text, err := d.Text(n)
	if err == nil {
		err = u.UnmarshalText([]byte(text))
	}
	if err != nil || u.TLS == nil {
		return err
	}
	for _, path := range []*conf.FilePath{&u.TLS.CA, &u.TLS.Cert, &u.TLS.Key} {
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
