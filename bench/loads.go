//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

func peers() []work {
	tcp, both := []*proxy{toxiproxy, direct, haproxyTCP, tcpLink}, []*proxy{toxiproxy, tcpLink}
	return []work{
		{"New connections (wrk, 16, Connection: close)", tcp, load(nil, "-c16", "-H", "Connection: close")},
		{"One bulk stream (iperf3)", tcp, bulk},
		{"Small keep-alive requests, TCP (wrk, 64)", tcp, load(nil, "-c64")},
		{"Small keep-alive requests, HTTP, 20 faults that do not match (wrk, 64)", []*proxy{reverseProxy, haproxyHTTP, httpLink}, load(idleFaults, "-c64")},
		{"5,000 idle connections, and a toxic added and removed", both, idle},
		{"A 10 ms latency toxic, saturated (wrk, 1,000)", both, load(latency(10), "-c1000")},
		{"A 100 ms latency toxic, lateness (1,000 connections)", both, lateness(1000, 100, 20)},
		{"A 50 ms delay, lateness (1 connection)", []*proxy{toxiproxy, httpLink, direct}, lateness(1, 50, 100)},
		{"The runner: run", sizes("cases", 100, 1000), runCost},
		{"The runner: sweep", sizes("cases", 100, 1000), sweepCost},
	}
}

func idleFaults(p *proxy, r *running) error {
	for i := 0; i < 20 && p == httpLink; i++ {
		if _, err := r.call(http.MethodPost, "/v1/faults", fmt.Sprintf(`{"link": "p", "match": "GET /registry/*/other-%d", "status": 503}`, i)); err != nil {
			return err
		}
	}
	return nil
}

// latency uses the toxic, or on an HTTP link the request fault.
func latency(ms int) func(*proxy, *running) error {
	return func(p *proxy, r *running) (err error) {
		if p == httpLink {
			_, err = r.addToxic("delay", fmt.Sprintf(`{"delay": "%dms"}`, ms))
		} else {
			_, err = r.addToxic("latency", fmt.Sprintf(`{"latency": %d}`, ms))
		}
		return err
	}
}

var (
	wrkTotals = regexp.MustCompile(`(?s)(\d+) requests in.*Requests/sec:\s+([\d.]+)`)
	wrkErrors = regexp.MustCompile(`Socket errors.*|Non-2xx.*`)
)

func wrkResult(out string, err error) (requests, rate float64, _ error) {
	totals := wrkTotals.FindStringSubmatch(out)
	if err != nil || totals == nil {
		return 0, 0, errors.Join(err, errors.New(out))
	} else if bad := wrkErrors.FindString(out); bad != "" {
		return 0, 0, errors.New(bad) // a figure with failures in it is not one
	}
	requests, _ = strconv.ParseFloat(totals[1], 64)
	rate, _ = strconv.ParseFloat(totals[2], 64)
	return requests, rate, nil
}

func load(prepare func(*proxy, *running) error, args ...string) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		return b.with(p, b.web, func(r *running) ([]figure, error) {
			if prepare != nil {
				if err := prepare(p, r); err != nil {
					return nil, err
				}
			}
			before := r.cpu()
			requests, rate, err := wrkResult(b.output("wrk", append([]string{"-t1", "-d", b.seconds(), "http://" + r.addr + "/registry/a1b2/peers"}, args...)...))
			return []figure{{"a second", rate}, {"µs CPU each", float64((r.cpu() - before).Microseconds()) / requests}}, err
		})
	}
}

func bulk(b *bench, p *proxy) ([]figure, error) {
	return b.with(p, b.bulk, func(r *running) ([]figure, error) {
		time.Sleep(200 * time.Millisecond) // iperf3 takes one client at a time, and the check that the proxy is up was one
		before := r.cpu()
		out, err := b.output("iperf3", "-J", "-c", "127.0.0.1", "-p", portOf(r.addr), "-t", b.seconds())
		var result struct {
			End struct {
				Received struct{ Bytes, Seconds float64 } `json:"sum_received"`
			}
		}
		err = errors.Join(err, json.Unmarshal([]byte(out), &result))
		if err != nil || result.End.Received.Bytes == 0 {
			return nil, errors.Join(err, errors.New(out))
		}
		got := result.End.Received
		return []figure{{"Gbit/s", got.Bytes * 8 / got.Seconds / 1e9}, {"ms CPU a GB", float64((r.cpu() - before).Milliseconds()) / (got.Bytes / 1e9)}}, nil
	})
}

// client is one keep-alive connection.
type client struct {
	net.Conn
	replies *bufio.Reader
}

// connect opens connections, and has each make one request.
func connect(addr string, count int) (clients []client, closeAll func(), err error) {
	closeAll = func() {
		for _, c := range clients {
			_ = c.Close()
		}
	}
	for range count {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil, closeAll, err
		}
		clients = append(clients, client{conn, bufio.NewReader(conn)})
		if _, err := clients[len(clients)-1].roundTrip(); err != nil {
			return nil, closeAll, err
		}
	}
	return clients, closeAll, nil
}

func (c client) roundTrip() (ms float64, err error) {
	start := time.Now()
	_ = c.SetDeadline(start.Add(10 * time.Second))
	if _, err := io.WriteString(c, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"); err != nil {
		return 0, err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return 0, err
	}
	return milliseconds(time.Since(start)), reply.Body.Close()
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func idle(b *bench, p *proxy) ([]figure, error) {
	const count = 5000
	return b.with(p, b.web, func(r *running) ([]figure, error) {
		before := r.residentKiB()
		_, closeAll, err := connect(r.addr, count)
		defer closeAll()
		if err != nil {
			return nil, err
		}
		time.Sleep(time.Second)
		each := (r.residentKiB() - before) / count
		var adds, removals []float64
		for range 5 {
			added, addErr := r.addToxic("latency", `{"latency": 10}`)
			removed, removeErr := r.call(http.MethodDelete, "/proxies/p/toxics/t", "")
			if err := errors.Join(addErr, removeErr); err != nil {
				return nil, err
			}
			adds, removals = append(adds, milliseconds(added)), append(removals, milliseconds(removed))
		}
		return []figure{{"KiB each", each}, {"ms to add", percentile(adds, .5)}, {"ms to remove", percentile(removals, .5)}}, nil
	})
}

// lateness is a request's whole time less the time that was asked for, so it includes the trip itself.
// Direct shows that trip: there the client waits before it asks.
func lateness(connections, ms, requests int) func(*bench, *proxy) ([]figure, error) {
	return func(b *bench, p *proxy) ([]figure, error) {
		return b.with(p, b.web, func(r *running) ([]figure, error) {
			clients, closeAll, err := connect(r.addr, connections)
			defer closeAll()
			if err == nil && p != direct {
				err = latency(ms)(p, r)
			}
			if err != nil {
				return nil, err
			}
			late, group := make([]float64, connections*requests), errgroup.Group{}
			for i, c := range clients {
				group.Go(func() (err error) {
					time.Sleep(time.Duration(ms*i) * time.Millisecond / time.Duration(connections))
					for n := 0; n < requests && err == nil; n++ {
						var took float64
						asked := ms
						if p == direct {
							time.Sleep(time.Duration(ms) * time.Millisecond)
							asked = 0
						}
						took, err = c.roundTrip()
						late[i*requests+n] = took - float64(asked)
					}
					return err
				})
			}
			err = group.Wait()
			return []figure{{"ms median", percentile(late, .5)}, {"ms p99", percentile(late, .99)}, {"ms least", late[0]}}, err
		})
	}
}
