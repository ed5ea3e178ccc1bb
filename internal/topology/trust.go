package topology

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"software.sslmate.com/src/go-pkcs12"
)

// trustVariables are where OpenSSL, Go, curl, Python, Node, git, gRPC, the AWS SDKs, Cargo and Deno look for CAs.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO", "DENO_CERT",
}

var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trust is the certificates of a copy's links that end TLS.
type trust struct {
	sync.Mutex
	pem   string
	roots *x509.CertPool
}

func (t *trust) add(pem string) {
	t.Lock()
	defer t.Unlock()
	if !strings.Contains(t.pem, pem) {
		t.pem, t.roots = t.pem+pem, nil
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

// The files of a trust folder.
const (
	bundleFile = "ca.pem"
	javaStore  = "ca.p12"
	wgetrc     = "wgetrc"
)

func (c *Instance) caFile() (string, error) {
	dir, err := c.trustFolder(nil)
	return filepath.Join(dir, bundleFile), err
}

// trustFolder writes the links' certificates beside those that the caller trusts, and those in some more files,
// since most programs take the result in place of the system's, and may call others too.
func (c *Instance) trustFolder(more []string) (string, error) {
	c.trust.Lock()
	own := c.trust.pem
	c.trust.Unlock()
	if own == "" {
		return "", errNoTLS
	}
	for _, variable := range trustVariables {
		if path, set := c.Topology.Env.Get(variable); set {
			more = append(more, path)
		}
	}
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 {
		more = append(more, systemBundles[i])
	}
	more = slices.Compact(slices.Sorted(slices.Values(more)))
	return c.machine.Fill(context.Background(), own+strings.Join(more, "\n"), func(dir string) error {
		bundle := []byte(own)
		for _, path := range more {
			text, _ := os.ReadFile(path) // the program would have done without it too
			bundle = append(append(bundle, text...), '\n')
		}
		store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(certificatesIn(bundle), "")
		settings, _ := os.ReadFile(cmp.Or(c.Topology.Env["SYSTEM_WGETRC"], "/etc/wgetrc")) // there may be none
		settings = fmt.Appendf(settings, "\nca_certificate = %s\n", filepath.Join(dir, bundleFile))
		for name, content := range map[string][]byte{bundleFile: bundle, javaStore: store, wgetrc: settings} {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o644))
		}
		return err
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// certificatesIn names each by its place, since Java keeps only one of those that share a name.
func certificatesIn(bundle []byte) (all []pkcs12.TrustStoreEntry) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			all = append(all, pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: block.Bytes}, FriendlyName: strconv.Itoa(len(all))})
		}
	}
	return all
}

// withTrust points a program at a trust folder. inherited is the variables that it would get otherwise.
func withTrust(dir string, inherited []string) Env {
	env := Env{"SYSTEM_WGETRC": filepath.Join(dir, wgetrc)}
	for _, variable := range trustVariables {
		env[variable] = filepath.Join(dir, bundleFile)
	}
	java := ""
	for _, pair := range inherited {
		if options, isJava := strings.CutPrefix(pair, "JAVA_TOOL_OPTIONS="); isJava {
			java = options
		}
	}
	if !strings.Contains(java, "javax.net.ssl.trustStore=") {
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(java + ` "-Djavax.net.ssl.trustStore=` + filepath.Join(dir, javaStore) + `"`)
	}
	return env
}

// rootsByFolder keeps what has been read, since each run of a sweep asks again.
var rootsByFolder sync.Map

// rootsIn is the system's CAs and those of a trust folder.
func rootsIn(dir string) func() *x509.CertPool {
	read, _ := rootsByFolder.LoadOrStore(dir, sync.OnceValue(func() *x509.CertPool {
		roots, _ := x509.SystemCertPool()
		roots = cmp.Or(roots, x509.NewCertPool())
		bundle, _ := os.ReadFile(filepath.Join(dir, bundleFile)) // with no folder, no TLS is opened
		roots.AppendCertsFromPEM(bundle)
		return roots
	}))
	return read.(func() *x509.CertPool)
}
