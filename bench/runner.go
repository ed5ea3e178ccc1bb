//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"
)

// timeCases runs faultproxy, and divides its time, less what the probes spent in the service, among its cases.
func (b *bench) timeCases(inService *atomic.Int64, args ...string) ([]figure, error) {
	start := time.Now()
	out, err := exec.CommandContext(b.ctx, b.faultproxy, append(args, "--json")...).Output()
	took := time.Since(start) - time.Duration(inService.Load())
	var report struct{ Cases []struct{} }
	if err != nil || json.Unmarshal(out, &report) != nil {
		return nil, fmt.Errorf("%w: %.2000s", err, out)
	}
	return []figure{{"ms a case", milliseconds(took) / float64(len(report.Cases))}, {"cases", float64(len(report.Cases))}}, nil
}

func replayOf(cases int) string {
	replay := "links: {api: {stub: {GET /: ok}}}\nprobe: {http: '${api.url}/'}\nhealthy: {status: 200}\ncases:\n"
	for i := range cases {
		replay += fmt.Sprintf("  case-%d: {fault: {link: api, status: 503}, expect: {status: 503, calls: {link: api, count: 1}}}\n", i)
	}
	return replay
}

// runCost includes the three probes of each case: before, under the fault, and after.
func runCost(b *bench, p *proxy) ([]figure, error) {
	return b.timeCases(new(atomic.Int64), "run", b.write("run.yaml", replayOf(p.size)))
}

// sweepCost sweeps a service that makes as many calls as that takes.
func sweepCost(b *bench, p *proxy) ([]figure, error) {
	const casesForACall = 16
	var inService atomic.Int64
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	get := func(url string) error {
		ctx, cancel := context.WithTimeout(b.ctx, 25*time.Millisecond)
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // the replay gives a valid URL
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		if err == nil && string(body) != "[1]" {
			err = fmt.Errorf("unexpected reply, status %d", reply.StatusCode)
		}
		return err
	}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func(start time.Time) { inService.Add(int64(time.Since(start))) }(time.Now())
		for i := range p.size / casesForACall {
			if err := get(fmt.Sprintf("%s/%c%c", r.Header.Get("Api"), 'a'+i/7, 'a'+i%7)); err != nil {
				http.Error(w, err.Error(), http.StatusBadGateway)
				return
			}
		}
		_, _ = io.WriteString(w, "all there")
	}))
	defer service.Close()
	replay := fmt.Sprintf("links: {api: {stub: {GET /*: {json: [1]}}}}\nprobe: {http: %q, headers: {Api: '${api.url}'}}\nhealthy: {status: 200}\n", service.URL)
	return b.timeCases(&inService, "sweep", b.write("sweep.yaml", replay))
}

// drillCost is in CPU time, since a drill lasts as long as it is told to.
func drillCost(b *bench, p *proxy) ([]figure, error) {
	const seconds = 5
	cmd := exec.CommandContext(b.ctx, b.faultproxy, "drill", b.write("drill.yaml", replayOf(1)), "--rate", fmt.Sprint(p.size, "/s"),
		"--baseline", "1s", "--for", "3s", "--settle", "1s", "--out", filepath.Join(b.dir, "drill"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %.2000s", err, out)
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return []figure{{"ms CPU", milliseconds(cpu) / float64(seconds*p.size)}}, nil
}
