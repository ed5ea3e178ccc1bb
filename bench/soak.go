//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// soak keeps an HTTP and a TCP link under load for ten minutes, changing their faults all the while.
func soak(b *bench, p *proxy) ([]figure, error) {
	const minutes = 10
	faults := slices.Concat(passingKinds, []string{
		`"latency": "20ms"`, `"delay": "20ms"`, `"hang": "1h"`, `"reset": true`, `"drop_reply": true`, `"truncate": "50%"`, `"timeout": "50ms"`,
		`"reset_peer": "10ms"`, `"blackhole": true`, `"corrupt": true`, `"down": true`, `"unreachable": true`,
	})
	return b.with(p, b.web, func(r *running) (figures []figure, err error) {
		tcp := freeAddress()
		if _, err := r.call(http.MethodPost, "/v1/links", fmt.Sprintf(`{"name": "tcp", "listen": %q, "upstream": %q}`, tcp, b.web)); err != nil {
			return nil, err
		}
		descriptors := func() float64 { open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.pid)); return float64(len(open)) }
		figures = append(figures, figure{"descriptors before", descriptors()})
		var loads errgroup.Group
		end := time.Now().Add(minutes * time.Minute)
		for _, addr := range []string{r.addr, tcp} {
			loads.Go(func() error {
				for time.Now().Before(end) && b.ctx.Err() == nil {
					_, _ = b.output("wrk", "-t1", "-c64", "-d5", "http://"+addr+"/") // it meets faults, and fails if it starts under one
				}
				return nil
			})
		}
		changes := 0
		for minute := 1; minute <= minutes && b.ctx.Err() == nil; minute++ {
			var memory, open float64
			for until := end.Add(time.Duration(minute-minutes) * time.Minute); time.Now().Before(until) && b.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				fault := fmt.Sprintf(`{"link": %q, %s, "for": "%dms"}`, []string{"p", "tcp"}[rand.IntN(2)], faults[rand.IntN(len(faults))], 1+rand.IntN(100))
				if _, err := r.call(http.MethodPost, "/v1/faults", fault); err == nil { // the TCP link refuses the request kinds
					changes++
				}
				memory, open = max(memory, r.residentKiB()/1024), max(open, descriptors())
			}
			fmt.Printf("minute %d: at most %.0f MiB and %.0f descriptors; %d faults so far\n", minute, memory, open, changes)
		}
		_ = loads.Wait()
		time.Sleep(5 * time.Second)
		_, err = r.call(http.MethodGet, "/healthz", "")
		return append(figures, figure{"descriptors after", descriptors()}), err
	})
}
