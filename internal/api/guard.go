package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

func requestID() string { return strings.ToLower(rand.Text()[:20]) }

// admit keeps out callers without the token, and web pages of other origins.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) error {
	switch {
	case r.URL.EscapedPath() == "/healthz":
		return nil
	case s.Token != "" && !s.hasToken(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		if r.Header.Get("Authorization") != "" {
			return refuse(http.StatusUnauthorized, "the token was refused; give the one that the server has in FAULTPROXY_TOKEN")
		}
		return refuse(http.StatusUnauthorized, "this server needs its token: set FAULTPROXY_TOKEN, send Authorization: Bearer TOKEN, or give it as the URL's password")
	case s.Token == "" && !s.knowsHost(r.Host):
		return refuse(http.StatusForbidden, "the host name %q is refused, since a web page could have pointed it here; start the server with --allow-host, or with a token", r.Host)
	case crossOrigin(r) && (!isPage(r) || r.Header.Get("Sec-Fetch-Dest") != "document"): // a link may lead to the page
		return refuse(http.StatusForbidden, "requests from web pages of other origins are refused")
	}
	return nil
}

// AdmitsToProxy holds a Proxy-Authorization to the same token.
func (s *Server) AdmitsToProxy(authorization string) bool {
	return s.Token == "" || s.hasToken(&http.Request{Header: http.Header{"Authorization": {authorization}}})
}

// hasToken also takes the token as a Basic password, which a Toxiproxy client can carry in its URL.
func (s *Server) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if _, password, basic := r.BasicAuth(); basic {
		given = password
	} else if !strings.EqualFold(scheme, "Bearer") {
		return false
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// privateSuffixes cannot be registered in public DNS.
var privateSuffixes = []string{".localhost", ".internal", ".svc", ".cluster.local"}

// knowsHost stops DNS rebinding, which needs a name that an outsider can own.
func (s *Server) knowsHost(header string) bool {
	host := strings.ToLower((&url.URL{Host: header}).Hostname())
	return net.ParseIP(host) != nil || !strings.Contains(host, ".") || strings.EqualFold(host, s.Host) ||
		slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) }) ||
		slices.ContainsFunc(s.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

// crossOrigin holds reads to the rule that net/http has for writes.
func crossOrigin(r *http.Request) bool {
	asWrite := *r
	asWrite.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&asWrite) != nil
}
