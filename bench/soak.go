//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/faultproxy/faultproxy/internal/service"
)

const soakMinutes = 10

var soakFaults = slices.Concat(passingKinds, []string{
	`"latency": "20ms"`, `"delay": "20ms"`, `"hang": "1h"`, `"reset": true`, `"drop_reply": true`, `"truncate": "50%"`, `"timeout": "50ms"`,
	`"reset_peer": "10ms"`, `"blackhole": true`, `"corrupt": true`, `"down": true`, `"unreachable": true`, `"partition": true`, `"goaway": true`,
	`"stall": "50%"`, `"truncate": {"at": "50%", "reset": true}`, `"idle_drop": "5ms"`, `"packet_loss": "10%"`, `"dns": "nxdomain"`,
})

// soaked is one process under load.
type soaked struct {
	*running
	name  string
	links []string

	faults       int
	memory, open float64 // the most in this minute
}

func (s *soaked) descriptors() float64 {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.pid))
	return float64(len(open))
}

func (s *soaked) shake() {
	fault := fmt.Sprintf(`{"link": %q, %s, "for": "%dms"}`, s.links[rand.IntN(len(s.links))], soakFaults[rand.IntN(len(soakFaults))], 1+rand.IntN(100))
	if _, err := s.call(http.MethodPost, "/v1/faults", fault); err == nil { // a link refuses the kinds that do not fit it
		s.faults++
	}
	s.memory, s.open = max(s.memory, s.residentKiB()/1024), max(s.open, s.descriptors())
}

// soak keeps a server, a capture and a playback under load, changing their faults all the while.
func soak(b *bench, p *proxy) ([]figure, error) {
	return b.with(p, b.web, func(r *running) (figures []figure, err error) {
		tcp, http2, tape := freeAddress(), freeAddress(), filepath.Join(b.dir, "soak.har")
		for _, link := range [][3]string{{"tcp", tcp, b.web}, {"h2", http2, "h2c://" + b.http2}} {
			if _, err := r.call(http.MethodPost, "/v1/links", fmt.Sprintf(`{"name": %q, "listen": %q, "upstream": %q}`, link[0], link[1], link[2])); err != nil {
				return nil, err
			}
		}
		if _, err := b.output(b.faultproxy, "exec", "--record", tape, "--", "curl", "-sSf", "http://"+b.web+"/"); err != nil {
			return nil, err
		}
		end := time.Now().Add(soakMinutes * time.Minute)
		all := []*soaked{{running: r, name: "serve", links: []string{"p", "tcp", "h2"}}, {name: "capture"}, {name: "playback"}}
		for i, flags := range [][]string{nil, {"--playback", tape}} {
			s := all[1+i]
			s.running, s.links = &running{api: freeAddress()}, []string{"*"}
			load := fmt.Sprintf(`while [ "$(date +%%s)" -lt %d ]; do wrk -t1 -c64 -d5 http://%s/; done; sleep 600`, end.Unix(), b.web)
			exec, err := b.startService(s.api, service.Ready{}, slices.Concat([]string{b.faultproxy, "exec", "--serve", s.api}, flags, []string{"--", "sh", "-c", load})...)
			if err != nil {
				return nil, err
			}
			defer exec.Close()
			s.pid = exec.Pids(b.ctx)[0]
		}
		loads := b.loadUntil(end, r.addr, tcp, http2)
		b.shakeUntil(end, all)
		_ = loads.Wait()
		time.Sleep(15 * time.Second)
		for _, s := range all {
			if _, err := s.call(http.MethodGet, "/healthz", ""); err != nil {
				return nil, err
			}
			figures = append(figures, figure{"descriptors left in " + s.name, s.descriptors()})
		}
		return figures, nil
	})
}

// loadUntil drops the errors of its clients, which meet faults.
func (b *bench) loadUntil(end time.Time, web, tcp, http2 string) *errgroup.Group {
	loads := new(errgroup.Group)
	for _, addr := range []string{web, tcp, http2} {
		loads.Go(func() error {
			for time.Now().Before(end) && b.ctx.Err() == nil {
				if addr != http2 {
					_, _ = b.output("wrk", "-t1", "-c64", "-d5", "http://"+addr+"/")
					continue
				}
				transport := &http.Transport{Protocols: new(http.Protocols)}
				transport.Protocols.SetUnencryptedHTTP2(true)
				_, _ = fetch(transport, "http://"+addr+"/", 8, time.Second)
			}
			return nil
		})
	}
	return loads
}

func (b *bench) shakeUntil(end time.Time, all []*soaked) {
	for minute := 1; minute <= soakMinutes; minute++ {
		until := end.Add(time.Duration(minute-soakMinutes) * time.Minute)
		for ; time.Now().Before(until) && b.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			all[rand.IntN(len(all))].shake()
		}
		for _, s := range all {
			fmt.Printf("minute %d, %s: at most %.0f MiB and %.0f descriptors; %d faults so far\n", minute, s.name, s.memory, s.open, s.faults)
			s.memory, s.open = 0, 0
		}
	}
}
