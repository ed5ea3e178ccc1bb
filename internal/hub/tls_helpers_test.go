package hub

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/certs"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/http2"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// privateCA stands for a company's own CA, which only a link that is told of it trusts.
var privateCA = certs.NewAuthority("private CA")

func pemFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "a.pem")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func poolOf(text string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(text))
	return pool
}

// issuePEM returns a certificate from privateCA, and its key.
func issuePEM(t *testing.T, host string) (cert, key string) {
	issued, err := privateCA.Issue(host)
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	require.NoError(t, err)
	return certs.PEM(issued.Certificate...), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func serverTLS(t *testing.T, host string) *tls.Config {
	issued, err := privateCA.Issue(host)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{*issued}}
}

// serveWeb serves HTTP/1 and HTTP/2, over TLS unless config is nil, and returns its address.
func serveWeb(t *testing.T, config *tls.Config, handler http.HandlerFunc) string {
	return serveWebOn(t, listen(t), config, handler)
}

func serveWebOn(t *testing.T, listener net.Listener, config *tls.Config, handler http.HandlerFunc) string {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), Protocols: new(http.Protocols)}}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetHTTP2(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	if config == nil {
		server.Start()
	} else {
		server.TLS, config.NextProtos = config, []string{http2.ALPN, http1.ALPN}
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// h2Way is where an HTTP/2 link has TLS.
type h2Way struct{ front, back bool }

func onEveryH2Way(t *testing.T, test func(*testing.T, h2Way)) {
	t.Parallel()
	for name, way := range map[string]h2Way{"h2c": {}, "TLS": {true, true}, "TLS to h2c": {true, false}, "h2c to TLS": {false, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, way)
		})
	}
}

func (w h2Way) serverTLS(t *testing.T) *tls.Config {
	if !w.back {
		return nil
	}
	return serverTLS(t, "127.0.0.1")
}

func (w h2Way) open(t *testing.T, upstream string) *rig {
	scheme, verify := "h2c", ""
	if w.back {
		verify = fmt.Sprintf("upstream_tls: {ca: %q}", pemFile(t, privateCA.PEM()))
	}
	if w.back && w.front {
		scheme = "https"
	}
	return openRig(t, 1, fmt.Sprintf("{upstream: '%s://%s', tls: %t, %s}", scheme, upstream, w.front, verify))
}

func clientTLS() *tls.Config {
	return &tls.Config{RootCAs: poolOf(certs.Trusted().PEM() + privateCA.PEM())}
}

// webClient speaks one version of HTTP.
func webClient(t *testing.T, version int) *http.Client {
	transport := &http.Transport{TLSClientConfig: clientTLS(), Protocols: new(http.Protocols), ExpectContinueTimeout: 2 * testTimeout}
	transport.Protocols.SetHTTP1(version == 1)
	transport.Protocols.SetHTTP2(version == 2)
	transport.Protocols.SetUnencryptedHTTP2(version == 2)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: testTimeout}
}

// fetchText gets a URL, and returns the status and the body, followed by the error if there is one.
func fetchText(client *http.Client, url string) string {
	reply, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return strings.TrimSuffix(fmt.Sprintf("%d %s %v", reply.StatusCode, body, err), " <nil>")
}

func runCurl(t *testing.T, args ...string) string {
	testservers.Need(t, "curl")
	trust := pemFile(t, certs.Trusted().PEM()+privateCA.PEM())
	out, _ := exec.Command("curl", append([]string{"-qsS", "--noproxy", "*", "-m", "15", "--cacert", trust}, args...)...).CombinedOutput()
	return string(out)
}
