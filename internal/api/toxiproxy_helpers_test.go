//go:build linux

package api

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
)

// toxiTimeout bounds each wait. Toxics that must not run their course are set to toxiHour.
const (
	toxiTimeout = 15 * time.Second
	toxiHour    = "3600000"
	toxiToxics  = "/proxies/p/toxics"
)

// toxiAPI is a server of Toxiproxy's routes, ours or the real one.
type toxiAPI struct {
	t   *testing.T
	url string
}

func toxiServe(t *testing.T, o Options) (toxiAPI, *hub.Hub) {
	o.Hub, o.Log = hub.New(1, journal.New(journal.DefaultSize)), slog.New(slog.DiscardHandler)
	server := httptest.NewServer(New(o))
	t.Cleanup(o.Hub.Close)
	t.Cleanup(server.Close)
	return toxiAPI{t, server.URL}, o.Hub
}

// toxiBuild builds a program, and returns its path.
func toxiBuild(t *testing.T, pkg, name string) string {
	path := filepath.Join(t.TempDir(), name)
	out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return path
}

var toxiHosts atomic.Int32

// toxiHost is a loopback address of this test's own, where fixed ports meet nobody else's.
func toxiHost() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 1+pid>>8%254, pid%256, 1+toxiHosts.Add(1)%254)
}

// toxiSpawn runs a binary that takes toxiproxy-server's flags, until the test ends.
func toxiSpawn(t *testing.T, binary string, flags ...string) toxiAPI {
	const port = "21474"
	host := toxiHost()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"-host", host, "-port", port}, flags...)...)
	cmd.Env = []string{"LOG_LEVEL=error"}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	addr := net.JoinHostPort(host, port)
	toxiAwait(t, "the server listens", func() bool { return toxiAccepts(addr) })
	return toxiAPI{t, "http://" + addr}
}

func toxiAccepts(addr string) bool {
	c, err := net.DialTimeout("tcp", addr, toxiTimeout)
	return err == nil && c.Close() == nil
}

func toxiAwait(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, toxiTimeout, 2*time.Millisecond, "gave up waiting until %s", what)
}

type toxiReply struct {
	status int
	body   string
	header http.Header
}

// call sends a request, with headers as names and values in turn.
func (a toxiAPI) call(method, path, body string, headers ...string) toxiReply {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	require.NoError(a.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := http.Client{Timeout: toxiTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(a.t, err)
	return toxiReply{response.StatusCode, string(text), response.Header}
}

func (a toxiAPI) must(status int, method, path, body string) string {
	a.t.Helper()
	got := a.call(method, path, body)
	require.Equal(a.t, status, got.status, "%s %s %s: %s", method, path, body, got.body)
	return got.body
}

func (a toxiAPI) get(path string) string { a.t.Helper(); return a.must(200, "GET", path, "") }

// add puts a toxic on the proxy "p".
func (a toxiAPI) add(name, kind, stream, attributes string) {
	a.t.Helper()
	a.must(200, "POST", toxiToxics, fmt.Sprintf(`{"name":%q,"type":%q,"stream":%q,"attributes":{%s}}`, name, kind, stream, attributes))
}

func (a toxiAPI) remove(name string) { a.t.Helper(); a.must(204, "DELETE", toxiToxics+"/"+name, "") }

func toxiDecode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func toxiListen(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// toxiRig is a server with one proxy, "p", whose client and upstream the test plays.
type toxiRig struct {
	toxiAPI
	hub      *hub.Hub
	listen   string
	upstream *net.TCPListener
}

// toxiNewRig marks the test as parallel. The proxy's host is its own, so that a port it frees stays free.
func toxiNewRig(t *testing.T) *toxiRig {
	t.Parallel()
	r := &toxiRig{upstream: toxiListen(t)}
	r.toxiAPI, r.hub = toxiServe(t, Options{Host: toxiHost(), ProxyMetrics: true})
	r.listen = toxiDecode[proxy](t, r.must(201, "POST", "/proxies", r.spec("p", ""))).Listen
	return r
}

// spec is a proxy to the rig's upstream. more holds further members, each after a comma.
func (r *toxiRig) spec(name, more string) string {
	return fmt.Sprintf(`{"name":%q,"upstream":"%s"%s}`, name, r.upstream.Addr(), more)
}

func (r *toxiRig) status() hub.Status {
	status, _ := r.hub.Link("p")
	return status
}

func (r *toxiRig) awaitRead(bytes int) {
	r.t.Helper()
	toxiAwait(r.t, "the upstream's bytes are read", func() bool { return r.status().FromUpstream >= int64(bytes) })
}

func (r *toxiRig) connect() (client, server toxiPeer) {
	client = toxiDial(r.t, r.listen)
	require.NoError(r.t, r.upstream.SetDeadline(time.Now().Add(toxiTimeout)))
	c, err := r.upstream.Accept()
	return client, toxiNewPeer(r.t, c, err)
}

// works checks that a new connection carries data both ways.
func (r *toxiRig) works() {
	r.t.Helper()
	client, server := r.connect()
	client.tell(server, "ping")
	server.tell(client, "pong")
}

type toxiPeer struct {
	*net.TCPConn
	t *testing.T
}

func toxiNewPeer(t *testing.T, c net.Conn, err error) toxiPeer {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(toxiTimeout)))
	return toxiPeer{c.(*net.TCPConn), t}
}

func toxiDial(t *testing.T, addr string) toxiPeer {
	t.Helper()
	c, err := net.DialTimeout("tcp", addr, toxiTimeout)
	return toxiNewPeer(t, c, err)
}

func (p toxiPeer) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	require.NoError(p.t, err)
}

func (p toxiPeer) expect(want string) {
	p.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(p, got)
	require.NoError(p.t, err)
	require.Equal(p.t, want, string(got))
}

func (p toxiPeer) tell(other toxiPeer, text string) { p.t.Helper(); p.send(text); other.expect(text) }

// expectEnd checks that no byte comes before the error.
func (p toxiPeer) expectEnd(want error) {
	p.t.Helper()
	_, err := p.Read(make([]byte, 1))
	require.ErrorIs(p.t, err, want)
}

func (p toxiPeer) expectSilence() {
	p.t.Helper()
	require.NoError(p.t, p.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	p.expectEnd(os.ErrDeadlineExceeded)
	require.NoError(p.t, p.SetReadDeadline(time.Now().Add(toxiTimeout)))
}

// flood writes until the way is full.
func (p toxiPeer) flood() {
	p.t.Helper()
	block := make([]byte, 256<<10)
	for range 1000 {
		require.NoError(p.t, p.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		if _, err := p.Write(block); err != nil {
			require.ErrorIs(p.t, err, os.ErrDeadlineExceeded)
			return
		}
	}
	require.Fail(p.t, "the proxy queued 250 MiB")
}

func (p toxiPeer) abort() {
	require.NoError(p.t, p.SetLinger(0))
	require.NoError(p.t, p.Close())
}
