//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
)

// growth is work at two sizes. Its figures are for each item, so a ratio over 1 is growth faster than the work.
func growth() []work {
	return []work{
		{"Links, µs each", sizes("links", 100, 1000), manyLinks},
		{"Faults, µs each", sizes("faults", 100, 1000), manyFaults},
		{"The journal, µs an entry", sizes("entries", 5000, 50000), fullJournal},
		{"A topology's links and faults in one run", sizes("of each", 100, 1000), wideTopology},
		{"A service's log in one run", sizes("MB", 10, 100), longLog},
		{"One inject on many servers", sizes("servers", 20, 200), manyServers},
		{"Calls under exec, µs each", sizes("calls", 1000, 10000), manyCalls},
		{"A reply of JSON under exec and sweep, µs a KB", sizes("KB", 500, 5000), largeReply},
		{"A drill of 5 s, for each probe", sizes("probes a second", 100, 1000), drillCost},
		{"A report rendered", sizes("cases", 1000, 10000), longReport},
	}
}

func sizes(unit string, small, large int) []*proxy {
	return []*proxy{{name: fmt.Sprint(small, " ", unit), size: small}, {name: fmt.Sprint(large, " ", unit), size: large}}
}

// stopwatch collects figures until something fails.
type stopwatch struct {
	*bench
	*running
	size    int
	figures []figure
	err     error
}

func (b *bench) stopwatch(p *proxy, measure func(*stopwatch)) ([]figure, error) {
	return b.with(httpLink, b.web, func(r *running) ([]figure, error) {
		s := &stopwatch{bench: b, running: r, size: p.size}
		measure(s)
		return s.figures, s.err
	})
}

func (s *stopwatch) time(unit string, do func() error) {
	if start := time.Now(); s.err == nil {
		s.err = do()
		s.figures = append(s.figures, figure{unit, float64(time.Since(start).Microseconds()) / float64(s.size)})
	}
}

func (s *stopwatch) once(unit, method, path string) {
	s.time(unit, func() error { _, err := s.call(method, path, ""); return err })
}

// each posts one body for each item, with its number in place of %d.
func (s *stopwatch) each(unit, path, body string) {
	s.time(unit, func() (err error) {
		for i := 0; i < s.size && err == nil; i++ {
			_, err = s.call(http.MethodPost, path, fmt.Sprintf(body, i))
		}
		return err
	})
}

func (s *stopwatch) command(args ...string) {
	s.time(args[0], func() error {
		_, err := s.output(s.faultproxy, append(args, "--server", "http://"+s.api)...)
		return err
	})
}

func (s *stopwatch) requests(unit string, count int) {
	clients, closeAll, err := connect(s.addr, 1)
	defer closeAll()
	s.time(unit, func() error {
		for i := 0; i < count && err == nil; i++ {
			_, err = clients[0].roundTrip()
		}
		return err
	})
}

func manyLinks(b *bench, p *proxy) ([]figure, error) {
	return b.stopwatch(p, func(s *stopwatch) {
		s.each("POST /v1/links", "/v1/links", `{"name": "a%d", "upstream": "http://`+b.web+`"}`)
		s.each("POST /proxies", "/proxies", `{"name": "b%d", "upstream": "`+b.web+`"}`)
		s.each("a fault on each", "/v1/faults", `{"link": "a%d", "status": 503}`)
		s.once("GET /v1/links", http.MethodGet, "/v1/links")
		s.once("GET /proxies", http.MethodGet, "/proxies")
		s.once("GET /metrics", http.MethodGet, "/metrics")
		s.command("status")
		s.once("POST /reset", http.MethodPost, "/reset")
	})
}

func manyFaults(b *bench, p *proxy) ([]figure, error) {
	return b.stopwatch(p, func(s *stopwatch) {
		s.each("POST /v1/faults", "/v1/faults", `{"link": "p", "match": "GET /a/*/%d", "status": 503}`)
		s.each("POST toxics", "/proxies/p/toxics", `{"name": "t%d", "type": "status", "attributes": {"code": 503, "match": "/b/**"}}`)
		s.each("POST /v1/scopes", "/v1/scopes", `{"name": "s%d", "baggage": true, "faults": [{"link": "p", "status": 503}]}`)
		s.requests("1,000 requests past them", 1000)
		s.once("GET /v1/faults", http.MethodGet, "/v1/faults")
		s.command("status")
		s.command("clear")
	})
}

func fullJournal(b *bench, p *proxy) ([]figure, error) {
	return b.stopwatch(p, func(s *stopwatch) {
		s.requests("to fill", p.size)
		s.once("GET all", http.MethodGet, fmt.Sprint("/v1/journal?limit=", p.size))
		s.once("to search", http.MethodGet, "/v1/journal?text=absent")
		s.command("tail", "--no-follow", "-n", fmt.Sprint(p.size))
		s.command("report", "--out", filepath.Join(b.dir, "record"))
	})
}

// cost runs faultproxy to its end.
func (b *bench) cost(p *proxy, args ...string) ([]figure, error) {
	cmd, start := exec.CommandContext(b.ctx, b.faultproxy, args...), time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %.2000s", err, out)
	}
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	return []figure{{"ms each", milliseconds(time.Since(start)) / float64(p.size)}, {"MiB at most", peak}}, nil
}

func wideTopology(b *bench, p *proxy) ([]figure, error) {
	var links, faults strings.Builder
	for i := range p.size {
		fmt.Fprintf(&links, "  l%d: http://%s\n", i, b.web)
		fmt.Fprintf(&faults, "      - {link: l%d, status: 503, optional: true}\n", i)
	}
	return b.cost(p, "run", b.write("wide.yaml", fmt.Sprintf(
		"links:\n%sprobe: {http: '${l0.url}/'}\nhealthy: {status: 200}\ncases:\n  all:\n    expect: {status: 503}\n    fault:\n%s", &links, &faults)))
}

func longLog(b *bench, p *proxy) ([]figure, error) {
	return b.cost(p, "run", b.write("log.yaml", fmt.Sprintf(`services:
  chatty:
    run: [sh, -c, 'yes "level=info msg=served path=/registry/a1b2/peers status=200" | head -c %d000000; echo ready; sleep 600']
    ready: {log: ready}
steps: [{run: "true", expect: {logs: {chatty: {lacks: panic}}}}]
`, p.size)))
}

func longReport(b *bench, p *proxy) ([]figure, error) {
	out, err := exec.CommandContext(b.ctx, b.faultproxy, "run", "--json", b.write("run.yaml", replayOf(1))).Output()
	var one report.Report
	if err = errors.Join(err, json.Unmarshal(out, &one)); err != nil {
		return nil, err
	}
	for i := 1; i < p.size; i++ {
		again := one.Cases[0]
		again.Replay, again.Case = fmt.Sprint("replay-", i/20), fmt.Sprint("again-", i%20)
		one.Cases = append(one.Cases, again)
	}
	out, err = json.Marshal(one)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(filepath.Join(b.dir, "out"))
	return b.cost(p, "report", b.write("report.json", string(out)), "--out", filepath.Join(b.dir, "out"))
}

// manyServers times the whole command, from its start to its exit.
func manyServers(b *bench, p *proxy) ([]figure, error) {
	args := []string{"inject", "api", "status=503", "--for", "1m"}
	config := b.write("replica.json", `[{"name": "api", "upstream": "http://`+b.web+`"}]`)
	for range p.size {
		api := freeAddress()
		s, err := b.startService(api, service.Ready{}, b.faultproxy, "serve", "-port", portOf(api), "-config", config)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		args = append(args, "--server", "http://"+api)
	}
	start := time.Now()
	out, err := b.output(b.faultproxy, args...)
	took := time.Since(start)
	if err == nil && !strings.Contains(out, fmt.Sprint("on ", p.size, " servers")) {
		err = errors.New(out)
	}
	return []figure{{"ms in all", milliseconds(took)}}, err
}
