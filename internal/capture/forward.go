package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// Forward is a forward proxy: the way in for programs whose own calls cannot be trapped.
type Forward struct {
	Program
	// Admits, unless it is nil, tells whether a client's Proxy-Authorization will do.
	Admits func(authorization string) bool
}

// Serve takes connections until the capture is closed.
func (c *Capture) Serve(listener net.Listener, f Forward) {
	c.acceptFrom(listener, func(client relay.Stream) {
		c.run(func() { c.forward(client, f) }, func() { _ = client.Close() })
	})
}

func (c *Capture) startWithProxy(cmd *exec.Cmd, program Program) error {
	program.Name = cmp.Or(program.Name, filepath.Base(cmd.Args[0]))
	proxy, started := c.proxies.Load(program.Name)
	if !started {
		listener, err := relay.ListenTCP("127.0.0.1:0")
		if err != nil {
			return err
		}
		c.Serve(listener, Forward{Program: program})
		proxy = listener.Addr().String()
		c.proxies.Store(program.Name, proxy)
	}
	host, port, _ := net.SplitHostPort(proxy.(string))
	java := fmt.Sprintf("-Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s -Dhttp.nonProxyHosts=", host, port)
	for _, pair := range cmd.Env {
		if own, isJava := strings.CutPrefix(pair, "JAVA_TOOL_OPTIONS="); isJava {
			java = own + " " + java
		}
	}
	cmd.Env = append(slices.Clip(cmd.Env), "NO_PROXY=", "no_proxy=", "NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS="+java)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		cmd.Env = append(cmd.Env, name+"=http://"+proxy.(string))
	}
	return cmd.Start()
}

func (c *Capture) forward(client relay.Stream, f Forward) {
	const longestHead = 1 << 20
	var read bytes.Buffer
	_ = client.SetReadDeadline(time.Now().Add(time.Minute))
	request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(io.LimitReader(client, longestHead), &read)))
	_ = client.SetReadDeadline(time.Time{})
	switch {
	case err != nil || request.URL.Host == "" || request.Method != http.MethodConnect && request.URL.Scheme != "http":
		refuse(client, http.StatusBadRequest, "This is a forward proxy: name it in HTTP_PROXY or HTTPS_PROXY.")
		return
	case f.Admits != nil && !f.Admits(request.Header.Get("Proxy-Authorization")):
		refuse(client, http.StatusProxyAuthRequired, "This proxy needs its token as the password: http://user:TOKEN@HOST:PORT")
		return
	}
	if f.Name == "" {
		f.Name, _, _ = net.SplitHostPort(client.RemoteAddr().String())
	}
	entrance, err := c.admitNamed(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80"), f.Program)
	if errors.Is(err, syscall.ECONNREFUSED) {
		relay.Abort(client) // the nearest thing to a refusal that is left
		return
	} else if err != nil {
		refuse(client, http.StatusBadGateway, err.Error())
		return
	}
	head, rest := splitHead(read.Bytes())
	if request.Method == http.MethodConnect {
		_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	} else {
		rest = append(forOrigin(head, request), rest...)
	}
	if len(rest) == 0 {
		rest = nil
	}
	entrance.Accept(client, rest)
}

func (c *Capture) admitNamed(host, port string, program Program) (*hub.Entrance, error) {
	addr, notAnAddress := netip.ParseAddr(host)
	call := hub.Call{Real: relay.Dialled(net.JoinHostPort(host, port)), Addr: addr, Local: hosts.IsLoopback(host), ByProxy: true, Roots: program.Roots}
	call.From, call.To, call.LookedUp = program.Name, hosts.Name(host, port), notAnAddress != nil && !call.Local
	if call.Roots == nil {
		call.Roots = func() *x509.CertPool { return nil }
	}
	if call.LookedUp {
		if problem := c.hub.LookUp(call.From, hosts.Canonical(host), true).Problem; problem != "" {
			return nil, fmt.Errorf("the lookup of %s failed: %s", host, problem)
		}
	}
	return c.admit(call, netip.AddrPort{})
}

func splitHead(data []byte) (lines []string, rest []byte) {
	for rest = data; ; {
		line, after, _ := bytes.Cut(rest, []byte("\n"))
		if rest, line = after, bytes.TrimSuffix(line, []byte("\r")); len(line) == 0 {
			return lines, rest
		}
		lines = append(lines, string(line))
	}
}

// forOrigin words a request as its server expects it. The connection closes after it, since the next may be for another host.
func forOrigin(head []string, request *http.Request) []byte {
	lines, upgrades := []string{request.Method + " " + request.URL.RequestURI() + " " + request.Proto}, request.Header.Get("Upgrade") != ""
	for _, line := range head[1:] {
		name, _, _ := strings.Cut(strings.ToLower(line), ":")
		if !strings.HasPrefix(name, "proxy-") && (name != "connection" || upgrades) {
			lines = append(lines, line)
		}
	}
	if !upgrades {
		lines = append(lines, "Connection: close")
	}
	return []byte(strings.Join(lines, "\r\n") + "\r\n\r\n")
}

func refuse(client relay.Stream, status int, why string) {
	defer client.Close()
	reply := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true, ContentLength: int64(len(why) + 1), Body: io.NopCloser(strings.NewReader(why + "\n")),
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Proxy-Authenticate": {`Basic realm="faultproxy"`}},
	}
	_ = reply.Write(client)
}
