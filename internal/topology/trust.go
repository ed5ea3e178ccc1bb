package topology

import (
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"strings"
	"sync"
)

// trustVariables are where OpenSSL, Go, curl, Python, Node, git, gRPC and the AWS SDKs look for CAs.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE",
}

var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trust is the certificates of a copy's links that end TLS.
type trust struct {
	sync.Mutex
	pem   string
	file  string
	roots *x509.CertPool
}

func (t *trust) add(pem string) {
	t.Lock()
	defer t.Unlock()
	if !strings.Contains(t.pem, pem) {
		t.pem, t.file, t.roots = t.pem+pem, "", nil
	}
}

// Roots is the system's CAs and the links'; or nil, which stands for the system's alone.
func (c *Instance) Roots() *x509.CertPool {
	c.trust.Lock()
	defer c.trust.Unlock()
	if c.trust.roots == nil && c.trust.pem != "" {
		c.trust.roots, _ = x509.SystemCertPool()
		if c.trust.roots == nil {
			c.trust.roots = x509.NewCertPool()
		}
		c.trust.roots.AppendCertsFromPEM([]byte(c.trust.pem))
	}
	return c.trust.roots
}

var errNoTLS = errors.New("${ca} has no value, since no link before this point ends TLS")

// caFile writes the links' certificates beside those that the caller trusts, since
// most programs take the file in place of the system's, and may call others too.
func (c *Instance) caFile() (string, error) {
	c.trust.Lock()
	defer c.trust.Unlock()
	switch {
	case c.trust.pem == "":
		return "", errNoTLS

	case c.trust.file != "":
		return c.trust.file, nil
	}
	file, err := c.machine.writeCA(c.caBundle)
	c.trust.file = file
	return file, err
}

func (c *Instance) caBundle() []byte {
	bundle, seen := []byte(c.trust.pem), map[string]bool{}
	add := func(path string) bool {
		text, err := os.ReadFile(path)
		if !seen[path] {
			seen[path], bundle = true, append(append(bundle, text...), '\n')
		}
		return err == nil
	}
	for _, variable := range trustVariables {
		if path, set := c.Topology.Env.Get(variable); set {
			add(path)
		}
	}
	for _, path := range systemBundles {
		if add(path) {
			break
		}
	}
	return bundle
}

// withTrust points a program at the links' certificates, unless its own variables say otherwise.
func (c *Instance) withTrust(own Env) Env {
	file, err := c.caFile()
	if err != nil {
		return own
	}
	env := Env{}
	for _, variable := range trustVariables {
		env[variable] = file
	}
	maps.Copy(env, own)
	return env
}
