package hub

import (
	"cmp"
	"fmt"

	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// route is a link's settings as the relay needs them, with their files read.
type route struct {
	relay.Route
	// trust is what a client must trust for the link's own certificates, healthy or spoilt, to be known to it.
	trust string
}

// newRoute leaves the upstream of a stub to be filled in once that runs.
func newRoute(config Config, requests *proto.Link) (*route, error) {
	protocol, rewrite := config.Protocol(), cmp.Or(config.Rewrite, new(proto.Rewrite))
	r := &route{Route: relay.Route{Upstream: relay.Dialled(config.Upstream.Addr), EndsTLS: protocol.TLS, Preamble: protocol.Preamble}}
	if protocol.Serve != nil {
		r.Serve = func(c *relay.Conn, upstream *relay.Socket) {
			protocol.Serve(&proto.Conn{Conn: c, Link: requests, Upstream: upstream, UpstreamAddr: config.Upstream.Addr, Rewrite: rewrite})
		}
	}
	if protocol.Takes(toxics.HTTP) {
		r.ServesAlone = requests.StandsInFor
	}
	if r.EndsTLS {
		given, err := cmp.Or(config.TLS, new(relay.ListenTLS)).Load()
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		r.trust = certs.Trusted().PEM()
		if given != nil {
			r.Certificate, r.trust = &given[0], r.trust+certs.PEM(given[0].Certificate...)
		}
	}
	if settings := config.upstreamTLS(); settings != nil {
		var err error
		r.UpstreamTLS, err = settings.Load(config.Upstream.Addr)
		if err != nil {
			return nil, fmt.Errorf("upstream_tls: %w", err)
		}
		r.TLSOptional = settings.Optional
	}
	return r, nil
}
