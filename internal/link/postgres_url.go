package link

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// pgURL is what the query of a Postgres URL says about reaching the server, as libpq reads it.
type pgURL struct{ url.Values }

func readPGURL(u *url.URL) pgURL {
	query, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // libpq takes a plus as it stands
	return pgURL{query}
}

// address lays host, hostaddr and port over those of the URL itself.
func (q pgURL) address(host, port string) (string, error) {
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

func (q pgURL) mode() string {
	mode := q.Get("sslmode")
	switch {
	case q.Get("sslrootcert") == "system" && mode == "":
		return "verify-full"
	case mode == "" && (q.Get("ssl") == "true" || q.Get("requiressl") == "1"):
		return "require"
	}
	return mode
}

func (q pgURL) needsTLS() bool { return q.mode() == "require" || strings.HasPrefix(q.mode(), "verify") }

// upstreamTLS is how the URL's client would have checked the server, or nil for no TLS.
func (q pgURL) upstreamTLS(addr string) *UpstreamTLS {
	if q.mode() == "disable" {
		return nil
	}
	t := &UpstreamTLS{KeyPair: KeyPair{conf.FilePath(q.Get("sslcert")), conf.FilePath(q.Get("sslkey"))}}
	if root := q.Get("sslrootcert"); root != "system" && q.needsTLS() {
		t.CA = conf.FilePath(root)
	}
	if q.Has("hostaddr") {
		t.ServerName = q.Get("host")
	}
	host, _, _ := net.SplitHostPort(addr)
	t.anyName = q.mode() == "verify-ca" || q.mode() == "require" && t.CA != ""
	t.optional = !q.needsTLS() && q.Get("channel_binding") != "require"
	// Some drivers verify under ssl=true and some do not. On loopback there is nobody in between to fear.
	t.Insecure = !q.needsTLS() || !q.Has("sslmode") && !q.Has("sslrootcert") && (host == "localhost" || net.ParseIP(host).IsLoopback())
	return t
}

// forClient is the query by which a client reaches the link: what describes the way to the server is the link's business.
func (q pgURL) forClient(endsTLS, mayCallTLS bool) string {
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
