package postgres

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// settings is what the query of a Postgres URL says about reaching the server, as libpq reads it.
type settings struct{ url.Values }

func readSettings(u *url.URL) settings {
	query, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // libpq takes a plus as it stands
	return settings{query}
}

// address lays host, hostaddr and port over those of the URL itself.
func (q settings) address(host, port string) (string, error) {
	host, port = cmp.Or(q.Get("hostaddr"), q.Get("host"), host), cmp.Or(q.Get("port"), port)
	switch {
	case strings.HasPrefix(host, "/"), strings.HasPrefix(host, "@"):
		return "", errors.New("it names a Unix socket, and a link needs the server's host and TCP port")
	case strings.Contains(host+port, ","):
		return "", errors.New("it names several servers; give each one a link")
	case host == "":
		return "", errors.New("it names no host")
	}
	return net.JoinHostPort(host, port), nil
}

func (q settings) mode() string {
	mode := q.Get("sslmode")
	switch {
	case q.Get("sslrootcert") == "system" && mode == "":
		return "verify-full"
	case mode == "" && (q.Get("ssl") == "true" || q.Get("requiressl") == "1"):
		return "require"
	}
	return mode
}

func (q settings) needsTLS() bool {
	return q.mode() == "require" || strings.HasPrefix(q.mode(), "verify")
}

// upstreamTLS is how the URL's client would have checked the server, or nil for no TLS.
func (q settings) upstreamTLS(addr string) *relay.UpstreamTLS {
	if q.mode() == "disable" {
		return nil
	}
	t := &relay.UpstreamTLS{KeyPair: relay.KeyPair{Cert: conf.FilePath(q.Get("sslcert")), Key: conf.FilePath(q.Get("sslkey"))}}
	if root := q.Get("sslrootcert"); root != "system" && q.needsTLS() {
		t.CA = conf.FilePath(root)
	}
	if q.Has("hostaddr") {
		t.ServerName = q.Get("host")
	}
	host, _, _ := net.SplitHostPort(addr)
	t.AnyName = q.mode() == "verify-ca" || q.mode() == "require" && t.CA != ""
	t.Optional = !q.needsTLS() && q.Get("channel_binding") != "require"
	// Some drivers verify under ssl=true and some do not. On loopback there is nobody in between to fear.
	t.Insecure = !q.needsTLS() || !q.Has("sslmode") && !q.Has("sslrootcert") && (host == "localhost" || net.ParseIP(host).IsLoopback())
	return t
}

// forClient is the query by which a client reaches the link: what describes the way to the server is the link's business.
func (q settings) forClient(endsTLS, mayCallTLS bool) string {
	mode, needed := q.mode(), q.needsTLS()
	for _, key := range strings.Fields("host hostaddr port ssl requiressl sslrootcert sslcert sslkey sslpassword sslcrl sslcrldir sslnegotiation channel_binding") {
		q.Del(key)
	}
	switch {
	case endsTLS && needed:
		q.Set("sslmode", mode)
	case endsTLS:
		q.Set("sslmode", "require")
	case needed:
		q.Set("sslmode", "disable")
	}
	if endsTLS && mayCallTLS { // the client does not see the server's certificate, so SCRAM cannot be bound to it
		q.Set("channel_binding", "disable")
	}
	return strings.ReplaceAll(q.Encode(), "+", "%20")
}

func readURL(u *proto.Upstream) (err error) {
	query := readSettings(&u.URL)
	host, port, _ := net.SplitHostPort(u.Addr)
	u.Addr, err = query.address(host, port)
	u.NeedsTLS, u.TLS = query.needsTLS(), query.upstreamTLS(u.Addr)
	return err
}

func writeURL(u *url.URL, endsTLS, callsTLS bool) {
	u.RawQuery = readSettings(u).forClient(endsTLS, callsTLS)
}

// caParameter is needed since libpq takes its CAs from no variable that others share.
func caParameter(url string) string {
	if strings.Contains(url, "sslmode=verify") {
		return "sslrootcert"
	}
	return ""
}
