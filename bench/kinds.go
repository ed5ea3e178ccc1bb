//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// passingKinds are those after which a connection goes on.
var passingKinds = []string{
	`"delay": "1us"`, `"duplicate": true`, `"status": 503`, `"rate_limit": "100000000/s"`, `"body": "other"`,
	`"edit": {"set": {"$.more": 1}}`, `"drip": "100GB/s"`, `"latency": "0ms"`, `"bandwidth": "100GB/s"`, `"slicer": {"average_size": "16KB"}`,
	`"limit_data": "1000GB"`, `"slow_close": "1ms"`, `"idle_drop": "1s"`, `"packet_loss": "0%"`,
}

func kindLoad(b *bench, p *proxy) ([]figure, error) {
	return b.with(httpLink, b.web, func(r *running) ([]figure, error) {
		if err := r.inject(p.fault); err != nil {
			return nil, err
		}
		return b.smallAndLarge("http://" + r.addr)
	})
}

var overTLS = &proxy{name: "TLS"}

func tlsLoad(b *bench, p *proxy) ([]figure, error) {
	return b.with(httpLink, b.web, func(r *running) ([]figure, error) {
		if p != overTLS {
			return b.smallAndLarge("http://" + r.addr)
		}
		addr := freeAddress()
		if _, err := r.call(http.MethodPost, "/v1/links", fmt.Sprintf(`{"name": "tls", "listen": %q, "upstream": "http://%s", "tls": true}`, addr, b.web)); err != nil {
			return nil, err
		}
		return b.smallAndLarge("https://" + addr)
	})
}

func (b *bench) smallAndLarge(url string) (figures []figure, err error) {
	for _, reply := range [][2]string{{"small", "/"}, {"of 8 MB", "/large"}} {
		transport := &http.Transport{MaxIdleConnsPerHost: 8, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} // the link is our own
		rate, fetchErr := fetch(transport, url+reply[1], 8, b.length/3)
		figures, err = append(figures, figure{reply[0] + " a second", rate}), errors.Join(err, fetchErr)
	}
	return figures, err
}

// faultLoad fetches a path with no fault, and under one.
func faultLoad(overHTTP2 bool, path string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		link, upstream, transport := httpLink, b.web, &http.Transport{MaxIdleConnsPerHost: 8}
		if overHTTP2 {
			link, upstream, transport.Protocols = linkOf("h2c"), b.http2, new(http.Protocols)
			transport.Protocols.SetUnencryptedHTTP2(true)
		}
		return b.with(link, upstream, func(r *running) ([]figure, error) {
			if err := r.inject(p.fault); err != nil {
				return nil, err
			}
			rate, err := fetch(transport, "http://"+r.addr+path, 8, b.length)
			return []figure{{"a second", rate}}, err
		})
	}
}

func beside(faults ...string) []*proxy {
	peers := []*proxy{{name: "no fault"}}
	for _, fault := range faults {
		peers = append(peers, &proxy{name: strings.Split(fault, `"`)[1], fault: fault})
	}
	return peers
}

func (r *running) inject(fault string) (err error) {
	if fault != "" {
		_, err = r.call(http.MethodPost, "/v1/faults", fmt.Sprintf(`{"link": "p", %s}`, fault))
	}
	return err
}

// cutOff times a fault that has to reach each open connection at once.
func cutOff(b *bench, p *proxy) ([]figure, error) {
	return b.with(httpLink, b.web, func(r *running) ([]figure, error) {
		_, closeAll, err := connect(r.addr, 5000)
		defer closeAll()
		if err != nil {
			return nil, err
		}
		start := time.Now()
		err = r.inject(p.fault)
		added := time.Since(start)
		cleared, clearErr := r.call(http.MethodDelete, "/v1/faults", "")
		return []figure{{"ms to add", milliseconds(added)}, {"ms to clear", milliseconds(cleared)}}, errors.Join(err, clearErr)
	})
}
