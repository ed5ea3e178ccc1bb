//go:build linux

package main

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

var largeJSON = `{"peers":[` + strings.Repeat(`{"name":"beta"},`, 500_000) + `0]}`

func jsonFaults() []*proxy {
	return []*proxy{
		{name: "edit one value", fault: `"edit": {"set": {"$.more": 1}}`},
		{name: "edit each element", fault: `"edit": {"remove": ["$.peers[*].name"]}`},
		{name: "match one value", fault: `"delay": "1us", "match": {"json": {"$.peers[0].name": "beta"}}`},
		{name: "match at any depth", fault: `"delay": "1us", "match": {"json": {"$..kind": []}}`},
		{name: "match by a filter", fault: `"delay": "1us", "match": {"json": {"$.peers[?@.kind]": []}}`},
	}
}

// jsonLoad passes largeJSON through a fault, as a reply for an edit and as a request for a match. The memory is for the first one.
func jsonLoad(b *bench, p *proxy) ([]figure, error) {
	return b.with(httpLink, b.web, func(r *running) ([]figure, error) {
		method, url, body := http.MethodGet, "http://"+r.addr+"/large", ""
		if strings.HasPrefix(p.name, "match") {
			method, url, body = http.MethodPost, "http://"+r.addr, largeJSON
		}
		err := r.inject(p.fault)
		before, start := r.residentKiB(), time.Now()
		var count, peak float64
		for ; err == nil && time.Since(start) < b.length; count++ {
			err = exchange(method, url, body)
			if count == 0 {
				peak = r.peakKiB()
			}
		}
		size := float64(len(largeJSON))
		return []figure{{"MB/s", count * size / 1e6 / time.Since(start).Seconds()}, {"times the body in memory", (peak - before) * 1024 / size}}, err
	})
}

func exchange(method, url, body string) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = errors.New(reply.Status)
	}
	return errors.Join(err, reply.Body.Close())
}
