package hub

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

const tlsStub = "{stub: {GET /: hello}, tls: true}"

func TestAnUpstreamOverTLSIsVerified(t *testing.T) {
	t.Parallel()
	cert, key := issuePEM(t, "client")
	files := strings.NewReplacer("CA", pemFile(t, privateCA.PEM()), "CERT", pemFile(t, cert), "KEY", pemFile(t, key), "BOTH", pemFile(t, cert+key))
	for _, c := range []struct {
		name, host, settings string
		mutual               bool
		note                 string // if the call is to fail
	}{
		{"by default", "127.0.0.1", "", false, "unknown authority; see ca and server_name"},
		{"ca", "127.0.0.1", "upstream_tls: {ca: CA}", false, ""},
		{"another name", "api.test", "upstream_tls: {ca: CA}", false, "cannot validate certificate for 127.0.0.1"},
		{"server_name", "api.test", "upstream_tls: {ca: CA, server_name: api.test}", false, ""},
		{"insecure", "api.test", "upstream_tls: {insecure: true}", false, ""},
		{"no client certificate", "127.0.0.1", "upstream_tls: {ca: CA}", true, "certificate required"},
		{"client certificate", "127.0.0.1", "upstream_tls: {ca: CA, cert: CERT, key: KEY}", true, ""},
		{"in one file", "127.0.0.1", "upstream_tls: {ca: CA, cert: BOTH}", true, ""},
	} {
		for version := 1; version <= 2; version++ {
			t.Run(fmt.Sprint(c.name, " on HTTP ", version), func(t *testing.T) {
				config := serverTLS(t, c.host)
				if c.mutual {
					config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, poolOf(privateCA.PEM())
				}
				upstream := serveWeb(t, config, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ProtoMajor) })
				r := openRig(t, 1, fmt.Sprintf("{upstream: 'https://%s', %s}", upstream, files.Replace(c.settings)))
				got := fetchText(webClient(t, version), r.status().URL)
				if c.note == "" {
					assert.Equal(t, fmt.Sprint("200 ", version), got)
					return
				}
				assert.NotRegexp(t, "^200", got)
				r.awaitIdle()
				assert.Contains(t, fmt.Sprint(r.entries()), c.note)
			})
		}
	}
}

func TestAnUpstreamOverTLSGetsItsOwnHost(t *testing.T) {
	t.Parallel()
	upstream := serveWeb(t, serverTLS(t, "api.test"), func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.ServerName, " ", r.Host) })
	_, port, _ := net.SplitHostPort(upstream)
	for rewrite, want := range map[string]string{"": "api.test:" + port, "rewrite: {keep_host: true}": "LINK", "rewrite: {host: other.test}": "other.test"} {
		r := openRig(t, 1, fmt.Sprintf("{upstream: 'https://%s', upstream_tls: {ca: %q, server_name: api.test}, %s}", upstream, pemFile(t, privateCA.PEM()), rewrite))
		for version := 1; version <= 2; version++ {
			assert.Equal(t, "200 api.test "+strings.Replace(want, "LINK", r.addr, 1), fetchText(webClient(t, version), r.status().URL))
		}
	}
}

func TestALinksURLSaysWhetherItEndsTLS(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"upstream: 'https://a/v1'":                         "https://link/v1",
		"upstream: 'https://a', tls: false":                "http://link",
		"upstream: 'http://a', tls: true":                  "https://link",
		"upstream: 'http://a', upstream_tls: {}":           "http://link",
		"upstream: 'h2c://a', tls: true":                   "https://link",
		"upstream: 'rediss://a'":                           "rediss://link",
		"upstream: 'rediss://a', tls: false":               "redis://link",
		"upstream: 'tls://a:1'":                            "tls://link",
		"upstream: 'a:1', tls: {cert: a.pem, key: a.key} ": "tls://link",
	} {
		config := decode[Config](t, "{"+settings+"}")
		assert.Equal(t, want, config.URL("link"), settings)
	}
}

func TestALinkShowsTheCertificateThatItIsGiven(t *testing.T) {
	t.Parallel()
	cert, key := issuePEM(t, "api.test")
	r := openRig(t, 1, fmt.Sprintf("{stub: {}, tls: {cert: %q, key: %q}}", pemFile(t, cert), pemFile(t, key)))
	for _, trust := range []string{privateCA.PEM(), r.status().Trust} {
		assert.NoError(t, tls.Client(dialPeer(t, r.addr), &tls.Config{ServerName: "api.test", RootCAs: poolOf(trust)}).Handshake())
	}
}

func TestBytesAndAHalfCloseCrossTLS(t *testing.T) {
	t.Parallel()
	upstream := listen(t)
	r := openRig(t, 1, fmt.Sprintf("{upstream: 'tls://%s', upstream_tls: {ca: %q}}", upstream.Addr(), pemFile(t, privateCA.PEM())))
	r.upstream = upstream
	front, back := r.connect()
	client, server := tls.Client(front, &tls.Config{ServerName: "any.test", RootCAs: poolOf(r.status().Trust)}), tls.Server(back, serverTLS(t, "127.0.0.1"))
	data := noise(1, 1<<20)
	go func() { _, _ = io.WriteString(client, data); _ = client.CloseWrite() }()
	got, err := io.ReadAll(server)
	require.NoError(t, err)
	go func() { _, _ = server.Write(got); _ = server.Close() }()
	got, err = io.ReadAll(client)
	require.NoError(t, err)
	assert.True(t, data == string(got))
	assert.Equal(t, journal.Done, r.ended(0).End)
}

func TestTheTLSKindGivesEachClientTheRightError(t *testing.T) {
	t.Parallel()
	for problem, want := range map[string]struct{ golang, curl string }{
		"expired":    {"certificate has expired", "certificate has expired"},
		"wrong_host": {"cannot validate certificate for 127.0.0.1", "no alternative certificate subject name matches"},
		"untrusted":  {"signed by unknown authority", "unable to get local issuer certificate"},
	} {
		t.Run(problem, func(t *testing.T) {
			r := openRig(t, 1, tlsStub)
			client, url := webClient(t, 1), r.status().URL
			require.Equal(t, "200 hello", fetchText(client, url))
			id := r.inject("tls: " + problem)
			assert.Contains(t, fetchText(client, url), want.golang, "the open connection is closed")
			assert.Contains(t, r.ended(1).String(), "[tls]: the TLS handshake with the client failed")
			assert.Contains(t, runCurl(t, url), want.curl)
			assert.Equal(t, "hello", runCurl(t, "--insecure", url))
			assert.Equal(t, 3, r.hits(id))
			r.clear(id)
			assert.Equal(t, "200 hello", fetchText(client, url))
		})
	}
}

func TestAStalledHandshakeEndsWithTheClientOrTheFault(t *testing.T) {
	t.Parallel()
	r := openRig(t, 1, tlsStub)
	id := r.inject("tls: stall, first: 2")
	client := webClient(t, 1)
	failed := make(chan string)
	go func() { failed <- fetchText(client, r.status().URL) }()
	r.awaitHit(id)

	leaver := dialPeer(t, r.addr)
	leaver.send("\x16")
	leaver.expectSilence()
	leaver.halfClose()
	assert.Equal(t, journal.ClientLeft, r.ended(1).End)
	assert.Equal(t, "200 hello", fetchText(webClient(t, 1), r.status().URL))

	r.clear(id)
	assert.Contains(t, <-failed, "EOF")
	assert.Equal(t, journal.Cut, r.ended(0).End)
}

func TestAKindThatMakesNoSenseOnALinkIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ link, fault, want string }{
		{"upstream: 'http://a'", "tls: expired", "give it tls: true"},
		{"upstream: 'https://a', tls: false", "tls: stall", "give it tls: true"},
		{"upstream: 'http://a'", "grpc_status: 14", "needs an HTTP/2 link"},
		{"upstream: 'rediss://a'", "grpc_status: 14", "needs an HTTP/2 link"},
		{"upstream: 'tls://a:1'", "delay: 1s", "needs a link that sees requests"},
		{"upstream: 'h2c://a'", "pg_error: 40001", "needs a Postgres link"},
		{"upstream: 'https://a'", "redis_error: OOM", "needs a Redis link"},
	} {
		config, fault := decode[Config](t, "{"+c.link+"}"), decode[toxics.Fault](t, "{link: api, "+c.fault+"}")
		assert.ErrorContains(t, fault.Fits(config.Protocol().Protocol), c.want)
	}
}

func TestMistakesInTLSSettingsAreNamed(t *testing.T) {
	t.Parallel()
	cert, key := issuePEM(t, "a")
	_, otherKey := issuePEM(t, "b")
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	files := strings.NewReplacer("CERT", pemFile(t, cert), "KEY", pemFile(t, key), "OTHER", pemFile(t, otherKey), "DER", pemFile(t, "\x30\x82"), "DIR", t.TempDir(),
		"LOCKED", pemFile(t, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE")), "WINDOWS", pemFile(t, windows(key)+windows(cert)))
	for settings, want := range map[string]string{
		"tls: {cert: WINDOWS}":                     "^<nil>$",
		"upstream_tls: {server_name: '::1'}":       "^<nil>$",
		"tls: {cert: CERT}":                        "holds no private key",
		"tls: {cert: CERT, key: OTHER}":            "does not match",
		"tls: {cert: CERT, key: LOCKED}":           "has a passphrase",
		"tls: {cert: DER, key: KEY}":               "is not PEM",
		"tls: {cert: DIR}":                         "is not a file",
		"upstream_tls: {key: KEY}":                 "a key needs its cert",
		"upstream_tls: {ca: KEY}":                  "holds no PEM certificate",
		"upstream_tls: {ca: CERT, insecure: true}": "give one of them",
		"upstream_tls: {server_name: 'a:443'}":     "no scheme or port",
	} {
		var config Config
		node, err := conf.Parse("test.yaml", []byte("{upstream: 'https://a', "+files.Replace(settings)+"}"))
		require.NoError(t, err)
		err = (conf.Decoder{}).Decode(node, &config)
		if err == nil {
			_, err = newRoute(config, nil)
		}
		assert.Regexp(t, want, fmt.Sprint(err), settings)
	}
}

func TestAClientThatLeavesAfterTheHandshakeIsNotBlamedOnTheUpstream(t *testing.T) {
	t.Parallel()
	way := h2Way{true, true}
	r := way.open(t, serveWeb(t, way.serverTLS(t), func(http.ResponseWriter, *http.Request) {}))
	config := clientTLS()
	config.NextProtos = []string{"h2"}
	client, err := tls.Dial("tcp", strings.TrimPrefix(r.status().URL, "https://"), config)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.CloseWrite())
	_, _ = io.Copy(io.Discard, client)
	assert.Empty(t, r.ended(0).Note)
}
