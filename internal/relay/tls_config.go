package relay

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// KeyPair is a certificate and its key, in PEM files.
type KeyPair struct {
	Cert conf.FilePath `key:"cert" doc:"A certificate, with its chain, in a PEM file"`
	Key  conf.FilePath `key:"key" doc:"Its key; the default is to find it in the same file"`
}

// Validate implements conf.Validator.
func (k *KeyPair) Validate() error {
	if k.Key != "" && k.Cert == "" {
		return errors.New("a key needs its cert")
	}
	return nil
}

var encryptedKey = regexp.MustCompile(`BEGIN ENCRYPTED |Proc-Type: 4,ENCRYPTED`)

// Load returns no certificate if none is named.
func (k KeyPair) Load() ([]tls.Certificate, error) {
	if k.Cert == "" {
		return nil, nil
	}
	cert, certErr := readPEM(k.Cert)
	key, keyErr := readPEM(cmp.Or(k.Key, k.Cert))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	switch {
	case !bytes.Contains(key, []byte("PRIVATE KEY-----")):
		return nil, fmt.Errorf("%s holds no private key; key names the file that does", cmp.Or(k.Key, k.Cert))
	case encryptedKey.Match(key):
		return nil, fmt.Errorf("the key in %s has a passphrase; openssl pkey -in %[1]s prints it without", cmp.Or(k.Key, k.Cert))
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and its key: %w", k.Cert, err)
	}
	return []tls.Certificate{pair}, nil
}

func readPEM(path conf.FilePath) ([]byte, error) {
	if info, err := os.Stat(string(path)); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path) // a pipe would block the hub
	}
	text, err := conf.ReadBytes(string(path))
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil) // a bundle has one for each file that went into it
	if block, _ := pem.Decode(text); err == nil && block == nil {
		return nil, fmt.Errorf("%s is not PEM, which is lines of text between -----BEGIN and -----END", path)
	}
	return text, err
}

// ListenTLS says whether a link ends its clients' TLS, and with which certificate.
type ListenTLS struct {
	KeyPair
	Off bool
}

// DecodeNode takes true and false too.
func (t *ListenTLS) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind == conf.Map {
		return d.DecodeFields(n, t)
	}
	var on bool
	err := d.Decode(n, &on)
	t.Off = !on
	return err
}

// UpstreamTLS is how a link checks its upstream, and shows who it is.
type UpstreamTLS struct {
	CA         conf.FilePath `key:"ca" doc:"Trust the CAs in this PEM file, in place of the system's"`
	ServerName string        `key:"server_name" doc:"The name to ask for and verify; the default is the upstream's host"`
	KeyPair
	Insecure bool `key:"insecure" doc:"Accept any certificate"`

	Roots *x509.CertPool // CA, for a caller in Go

	AnyName  bool // verify the chain alone
	Optional bool // only if the upstream refuses a session in the clear
}

// Validate implements conf.Validator.
func (t *UpstreamTLS) Validate() error {
	switch {
	case t.Insecure && t.CA != "":
		return errors.New("insecure accepts any certificate, so ca would go unused; give one of them")
	case strings.ContainsAny(t.ServerName, ":/ ") && net.ParseIP(t.ServerName) == nil:
		return fmt.Errorf("server_name is a host alone, with no scheme or port, not %q", t.ServerName)
	}
	return t.KeyPair.Validate()
}

// Load reads the files, and returns the settings for an upstream at addr.
func (t *UpstreamTLS) Load(addr string) (config *tls.Config, err error) {
	host, _, _ := net.SplitHostPort(addr)
	config = &tls.Config{ServerName: cmp.Or(t.ServerName, host), InsecureSkipVerify: t.Insecure, RootCAs: t.Roots}
	if t.CA != "" {
		text, err := readPEM(t.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CA)
		}
	}
	if t.AnyName {
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	}
	config.Certificates, err = t.KeyPair.Load()
	return config, err
}

func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
