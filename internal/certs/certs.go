// Package certs makes the throwaway certificates with which links end TLS.
// No key is ever written down, and no trust store is touched.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"sync"
	"time"
)

// Authority is a CA that lasts as long as the process.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

var (
	// Trusted signs the certificates of healthy links.
	Trusted = sync.OnceValue(func() *Authority { return NewAuthority("faultproxy throwaway CA") })
	// Stranger is a CA that nobody is told of.
	Stranger = sync.OnceValue(func() *Authority { return NewAuthority("faultproxy untrusted CA") })
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// NewAuthority makes a CA with a fresh key.
func NewAuthority(name string) *Authority {
	// With a random name, the CA of an earlier run reads as unknown, not as a forgery.
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name + " " + rand.Text()[:8]}, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign, NotBefore: time.Now().Add(-year), NotAfter: time.Now().Add(year),
	}
	a := &Authority{key: newKey(), issued: map[string]*tls.Certificate{}}
	a.certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key))))
	return a
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// must is for calls that fail only on a mistake in this file.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// PEM is the CA's certificate, for clients to trust.
func (a *Authority) PEM() string { return PEM(a.certificate.Raw) }

// PEM encodes certificates.
func PEM(chain ...[]byte) (text string) {
	for _, der := range chain {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return text
}

// Issue returns a valid certificate for these names and addresses.
func (a *Authority) Issue(hosts ...string) (*tls.Certificate, error) {
	const mostKept = 1000
	key := strings.Join(hosts, " ")
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.issued[key]; known != nil {
		return known, nil
	}
	if len(a.issued) == mostKept {
		clear(a.issued)
	}
	issued, err := a.sign(hosts, a.certificate.NotAfter)
	a.issued[key] = issued
	return issued, err
}

// IssueExpired returns a certificate that ran out yesterday, and is otherwise good.
func (a *Authority) IssueExpired(hosts ...string) (*tls.Certificate, error) {
	return a.sign(hosts, time.Now().Add(-day))
}

func (a *Authority) sign(hosts []string, until time.Time) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "faultproxy link"}, NotBefore: time.Now().Add(-2 * day), NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := newKey()
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}
