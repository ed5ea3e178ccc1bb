//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

var (
	captured   = &proxy{name: "faultproxy exec"}
	onlyItself = &proxy{name: "faultproxy --version"}
	mitmproxy  = &proxy{name: "mitmproxy", command: func(b *bench, r *running) []string {
		return []string{
			"mitmdump", "-q", "--listen-host", "127.0.0.1", "-p", portOf(r.addr), "--mode", "reverse:http://" + r.upstream,
			"--set", "confdir=" + filepath.Join(b.dir, "mitmproxy"), "--set", "stream_large_bodies=64k",
		}
	}}
)

func capture() []work {
	relays := []*proxy{mitmproxy, direct, captured}
	return []work{
		{"Starting a program", []*proxy{direct, onlyItself, captured}, starts},
		{"One connection after another, each with a request", []*proxy{direct, httpLink, captured}, connections},
		{"Small keep-alive requests (wrk, 64)", relays, capturedLoad("/peers", "-c64")},
		{"New connections (wrk, 16, Connection: close)", relays, capturedLoad("/peers", "-c16", "-H", "Connection: close")},
		{"Replies of 8 MB (wrk, 4)", relays, capturedLoad("/large", "-c4")},
	}
}

// outputUnder runs a command, under capture if that is what is measured.
func (b *bench) outputUnder(p *proxy, args ...string) (string, error) {
	switch p {
	case captured:
		args = append([]string{b.faultproxy, "exec", "--"}, args...)
	case onlyItself:
		args = []string{b.faultproxy, "--version"}
	}
	return b.output(args[0], args[1:]...)
}

func starts(b *bench, p *proxy) ([]figure, error) {
	var took []float64
	for range 100 {
		start := time.Now()
		if _, err := b.outputUnder(p, "true"); err != nil {
			return nil, err
		}
		took = append(took, time.Since(start).Seconds()*1000)
	}
	return []figure{{"ms", percentile(took, .5)}}, nil
}

const connectCommand = "connect"

func connections(b *bench, p *proxy) ([]figure, error) {
	self, _ := os.Executable()
	return b.with(p, b.web, func(r *running) ([]figure, error) {
		out, err := b.outputUnder(p, self, connectCommand, r.addr)
		each, parseErr := strconv.ParseFloat(strings.SplitN(out, "\n", 2)[0], 64)
		return []figure{{"µs each", each}}, errors.Join(err, parseErr)
	})
}

// connectOften prints the median time of a connection, in microseconds.
func connectOften(addr string) error {
	var took []float64
	for range 5000 {
		start := time.Now()
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		_, _ = io.WriteString(conn, "GET /peers HTTP/1.1\r\nHost: bench\r\nConnection: close\r\n\r\n")
		reply, err := io.ReadAll(conn)
		if _ = conn.Close(); err != nil || !strings.HasPrefix(string(reply), "HTTP/1.1 200") {
			return fmt.Errorf("the reply is %q: %w", reply, err)
		}
		took = append(took, time.Since(start).Seconds()*1e6)
	}
	fmt.Println(percentile(took, .5))
	return nil
}

func capturedLoad(path string, args ...string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		return b.with(p, b.web, func(r *running) ([]figure, error) {
			_, rate, err := wrkResult(b.outputUnder(p, append([]string{"wrk", "-t1", "-d", b.seconds(), "http://" + r.addr + path}, args...)...))
			return []figure{{"a second", rate}}, err
		})
	}
}

func (s *stopwatch) timeCommand(unit string, args ...string) {
	s.time(unit, func() error {
		_, err := s.output(s.faultproxy, args...)
		return err
	})
}

func (s *stopwatch) recordAndPlay(url string) {
	tape := filepath.Join(s.dir, "bench.har")
	s.timeCommand("captured", "exec", "--", "curl", "-sSf", url)
	s.timeCommand("recorded", "exec", "--record", tape, "--", "curl", "-sSf", url)
	s.timeCommand("played back", "exec", "--playback", tape, "--", "curl", "-sSf", url)
}

func manyCalls(b *bench, p *proxy) ([]figure, error) {
	return b.stopwatch(p, func(s *stopwatch) { s.recordAndPlay(fmt.Sprintf("http://%s/peers/[1-%d]", b.web, s.size)) })
}

func largeReply(b *bench, p *proxy) ([]figure, error) {
	var users strings.Builder
	for id := 0; users.Len() < p.size*1000; id++ {
		fmt.Fprintf(&users, `{"id": %d, "name": "user %[1]d", "about": "one of many, and much like the others", "token_count": %[1]d}, `, id)
	}
	url := "http://" + b.web + "/" + filepath.Base(b.write("large-users", "["+users.String()+"{}]"))
	return b.stopwatch(p, func(s *stopwatch) {
		s.recordAndPlay(url)
		s.time("swept", func() error {
			_, err := s.output(s.faultproxy, "sweep", "--", "curl", "-sSf", "-m2", url)
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // curl prints whatever it gets, which is a finding
				return nil
			}
			return err
		})
	})
}
