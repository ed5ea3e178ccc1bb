//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/service"
)

// proxy is one line of a row: most often, a way to reach an upstream.
type proxy struct {
	name string
	// command starts it. Without one, clients call the upstream itself.
	command func(b *bench, r *running) []string
	// scheme, for a proxy with Toxiproxy's API, goes before the upstream's address.
	scheme *string
	// Where faultproxy is set beside itself, one of these is what differs.
	size  int
	fault string
}

var (
	direct    = &proxy{name: "direct"}
	toxiproxy = &proxy{name: "Toxiproxy", scheme: new(""), command: func(b *bench, r *running) []string {
		return []string{filepath.Join(b.dir, "server"), "-port", portOf(r.api)}
	}}
	tcpLink      = &proxy{name: "faultproxy", scheme: new(""), command: faultproxyCommand}
	httpLink     = &proxy{name: "faultproxy HTTP", scheme: new("http://"), command: faultproxyCommand}
	haproxyTCP   = &proxy{name: "HAProxy", command: haproxyCommand("tcp")}
	haproxyHTTP  = &proxy{name: "HAProxy HTTP", command: haproxyCommand("http")}
	reverseProxy = &proxy{name: "ReverseProxy", command: func(_ *bench, r *running) []string {
		self, _ := os.Executable()
		return []string{self, reverseProxyCommand, r.addr, r.upstream}
	}}
)

func faultproxyCommand(b *bench, r *running) []string {
	return []string{b.faultproxy, "serve", "-port", portOf(r.api)}
}

func haproxyCommand(mode string) func(*bench, *running) []string {
	return func(b *bench, r *running) []string {
		return []string{"haproxy", "-db", "-f", b.write("haproxy.cfg", fmt.Sprintf(`global
  maxconn 6000
defaults
  mode %s
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen bench
  bind %s
  server upstream %s
`, mode, r.addr, r.upstream))}
	}
}

const reverseProxyCommand = "reverse-proxy"

// serveReverseProxy is tuned as its users do: enough idle connections, and pooled buffers.
func serveReverseProxy(addr, upstream string) error {
	handler := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	handler.Transport = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	handler.BufferPool = &bufferPool{sync.Pool{New: func() any { return new([32 << 10]byte) }}}
	return http.ListenAndServe(addr, handler)
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte       { return p.pool.Get().(*[32 << 10]byte)[:] }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[32 << 10]byte)(buffer)) }

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	_ = os.WriteFile(path, []byte(content), 0o644) // its reader reports a failure
	return path
}

// freeAddress keeps its claim for as long as the benchmark runs.
func freeAddress() string {
	port, claim, _ := service.ReservePort() // port 0 fails whatever is started on it
	claims = append(claims, claim)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

var claims []io.Closer

func (b *bench) startService(addr string, ready service.Ready, args ...string) (*service.Service, error) {
	env := service.Snapshot().With(map[string]string{"LOG_LEVEL": "fatal"}) // Toxiproxy logs each connection
	s, err := b.supervisor.NewService(service.Spec{Name: args[0], Addr: addr, Ready: ready, Command: service.Command{Args: args, Dir: b.dir, Env: env}})
	if err != nil {
		return nil, err
	}
	return s, s.Start(b.ctx)
}

func (b *bench) startUpstreams() error {
	b.web, b.http2, b.bulk = freeAddress(), freeAddress(), freeAddress()
	b.write("large", largeJSON)
	b.write("events", strings.Repeat("event: peer\ndata: {\"name\": \"beta\", \"seen\": 1799000000}\n\n", 100_000))
	config := b.write("nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; worker_rlimit_nofile 20000;
events { worker_connections 16000; }
http { access_log off; client_max_body_size 0; keepalive_requests 100000000; server {
  listen %s backlog=4096; listen %s http2; default_type application/json;
  location / { return 200 '{"peers":["beta"]}'; }
  location /large { root .; }
  location /events { root .; default_type text/event-stream; }
} }
`, b.web, b.http2))
	if _, err := b.startService(b.web, service.Ready{}, "nginx", "-p", b.dir, "-e", "stderr", "-c", config); err != nil {
		return err
	}
	_, err := b.startService(b.bulk, service.Ready{Log: "listening"}, "iperf3", "-s", "--forceflush", "-B", "127.0.0.1", "-p", portOf(b.bulk))
	return err
}

// running is a fresh process of a proxy.
type running struct {
	addr, api, upstream string
	pid                 int // 0 for direct
}

// with starts a proxy for one measurement.
func (b *bench) with(p *proxy, upstream string, measure func(*running) ([]figure, error)) ([]figure, error) {
	if p.command == nil {
		return measure(&running{addr: upstream})
	}
	r := &running{addr: freeAddress(), api: freeAddress(), upstream: upstream}
	ready := r.addr
	if p.scheme != nil {
		ready = r.api
	}
	s, err := b.startService(ready, service.Ready{}, p.command(b, r)...)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	r.pid = s.Pids(b.ctx)[0]
	if p.scheme != nil {
		if _, err := r.call(http.MethodPost, "/proxies", fmt.Sprintf(`{"name": "p", "listen": %q, "upstream": %q}`, r.addr, *p.scheme+upstream)); err != nil {
			return nil, err
		}
	}
	return measure(r)
}

// call returns how long the API took.
func (r *running) call(method, path, body string) (time.Duration, error) {
	request, err := http.NewRequest(method, "http://"+r.api+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	start := time.Now()
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s", method, path, text)
	}
	return time.Since(start), err
}

func (r *running) addToxic(kind, attributes string) (time.Duration, error) {
	return r.call(http.MethodPost, "/proxies/p/toxics", fmt.Sprintf(`{"name": "t", "type": %q, "attributes": %s}`, kind, attributes))
}

// procField reads the nth number of one of the process's files, or 0.
func (r *running) procField(file string, n int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.pid, file))
	if fields := strings.Fields(string(text)); n < len(fields) {
		value, _ := strconv.ParseFloat(fields[n], 64)
		return value
	}
	return 0
}

func (r *running) cpu() time.Duration {
	const user, system, tick = 13, 14, 10 * time.Millisecond
	return time.Duration((r.procField("stat", user) + r.procField("stat", system)) * float64(tick))
}

func (r *running) residentKiB() float64 {
	return r.procField("statm", 1) * float64(os.Getpagesize()) / 1024
}

// peakKiB is the most that has been resident.
func (r *running) peakKiB() (peak float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	return peak
}
