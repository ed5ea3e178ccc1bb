//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/faultproxy/faultproxy/internal/service"
)

func linkOf(scheme string) *proxy {
	return &proxy{name: "faultproxy " + scheme, scheme: new(scheme + "://"), command: faultproxyCommand}
}

// protocols sets each protocol beside Toxiproxy, which only copies its bytes.
func protocols() []work {
	return []work{
		{"Redis (redis-benchmark, 50)", []*proxy{toxiproxy, direct, linkOf("redis")}, redisLoad("-n", "60000")},
		{"Redis, 16 in a pipeline", []*proxy{toxiproxy, direct, linkOf("redis")}, redisLoad("-n", "600000", "-P", "16")},
		{"Redis, values of 1 MB", []*proxy{toxiproxy, direct, linkOf("redis")}, redisLoad("-n", "1000", "-d", "1000000")},
		{"Postgres, a row (pgbench, 8)", []*proxy{toxiproxy, direct, linkOf("postgres")}, postgresLoad("SELECT 1")},
		{"Postgres, 10,000 rows", []*proxy{toxiproxy, direct, linkOf("postgres")}, postgresLoad("SELECT generate_series(1, 10000)")},
		{"MySQL, a row (mariadb-slap, 8)", []*proxy{toxiproxy, direct, linkOf("mysql")}, mysqlLoad("SELECT 1", 80000)},
		{"MySQL, 10,000 rows", []*proxy{toxiproxy, direct, linkOf("mysql")}, mysqlLoad("SELECT seq FROM seq_1_to_10000", 2000)},
		{"HTTP/2, small (32 streams)", []*proxy{toxiproxy, direct, linkOf("h2c")}, http2Load("/")},
		{"HTTP/2, 8 MB", []*proxy{toxiproxy, direct, linkOf("h2c")}, http2Load("/large")},
		{"TLS, ended by the link (8 clients)", []*proxy{{name: "no TLS"}, overTLS}, tlsLoad},
		{"Each kind, set to cost no time of its own", beside(passingKinds...), kindLoad},
		{"8 MB of JSON, read by a fault (1 client)", jsonFaults(), jsonLoad},
		{"Counting 100,000 server-sent events", beside(`"stall": {"messages": 1000000}`, `"truncate": {"messages": 1000000}`), faultLoad(false, "/events")},
		{"HTTP/2, drained after each 1,000 requests", beside(`"goaway": true, "every": 1000`), faultLoad(true, "/")},
		{"A fault that meets 5,000 open connections at once", beside(`"partition": true`, `"idle_drop": "1s"`)[1:], cutOff},
	}
}

// rateOf runs a client against a server that lasts for one measurement, and finds the rate in its output.
func (b *bench) rateOf(p *proxy, server func(port string) []string, ready string, client func(port string) []string, pattern string) ([]figure, error) {
	addr := freeAddress()
	s, err := b.startService(addr, service.Ready{Log: ready}, server(portOf(addr))...)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return b.with(p, addr, func(r *running) ([]figure, error) {
		args := client(portOf(r.addr))
		out, err := b.output(args[0], args[1:]...)
		found := regexp.MustCompile(pattern).FindStringSubmatch(out)
		if found == nil {
			return nil, errors.Join(err, errors.New(out))
		}
		rate, err := strconv.ParseFloat(found[1], 64)
		return []figure{{"a second", rate}}, err
	})
}

func redisLoad(args ...string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		return b.rateOf(p, func(port string) []string {
			return []string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""}
		}, "Ready to accept", func(port string) []string {
			return append([]string{"redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-t", "set"}, args...)
		}, `([\d.]+) requests per second`)
	}
}

func postgresLoad(statement string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		script, _ := filepath.Abs("internal/testservers/postgres.sh")
		login := []string{"env", "PGUSER=bench", "PGPASSWORD=bench", "PGSSLMODE=disable"}
		return b.rateOf(p, func(port string) []string {
			return append(login, "sh", script, filepath.Join(b.dir, "postgres"+port), port)
		}, "ready to accept connections", func(port string) []string {
			return append(login, "pgbench", "-h", "127.0.0.1", "-p", port, "-n", "-c8", "-Mextended", "-T", b.seconds(), "-f", b.write("bench.sql", statement), "postgres")
		}, `tps = ([\d.]+)`)
	}
}

func mysqlLoad(statement string, count int) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		script, _ := filepath.Abs("internal/proto/mysql/testdata/server.sh")
		seconds, err := b.rateOf(p, func(port string) []string {
			return []string{"sh", script, filepath.Join(b.dir, "mysql"+port), port}
		}, "ready for connections", func(port string) []string {
			return []string{
				"mariadb-slap", "--no-defaults", "-h127.0.0.1", "-P" + port, "-utester", "-popen-sesame", "--create-schema=shop",
				"-c8", "--query=" + statement, fmt.Sprint("--number-of-queries=", count),
			}
		}, `Average number of seconds to run all queries: ([\d.]+)`)
		if err != nil {
			return nil, err
		}
		return []figure{{"a second", float64(count) / seconds[0].value}}, nil
	}
}

// fetch gets a URL over and over for a time, and returns how often a second.
func fetch(transport *http.Transport, url string, clients int, length time.Duration) (float64, error) {
	defer transport.CloseIdleConnections()
	var count atomic.Int64
	var group errgroup.Group
	start, client := time.Now(), &http.Client{Transport: transport, Timeout: time.Minute}
	for range clients {
		group.Go(func() error {
			for ; time.Since(start) < length; count.Add(1) {
				reply, err := client.Get(url)
				if err != nil {
					return err
				}
				_, err = io.Copy(io.Discard, reply.Body)
				if reply.Body.Close() != nil || err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(count.Load()) / time.Since(start).Seconds(), err
}

func http2Load(path string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		return b.with(p, b.http2, func(r *running) ([]figure, error) {
			transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
			transport.Protocols.SetUnencryptedHTTP2(true)
			rate, err := fetch(transport, "http://"+r.addr+path, 32, b.length)
			return []figure{{"a second", rate}}, err
		})
	}
}
