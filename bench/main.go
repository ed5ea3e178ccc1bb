//go:build linux

// Command bench measures faultproxy beside its peers on loopback, in interleaved
// rounds. It needs wrk, iperf3, haproxy and nginx, and for -set protocols
// PostgreSQL, MariaDB and Redis, and for -set capture mitmproxy. From the repository's root:
//
//	go run ./bench
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/service"
)

// bench is what the measurements share.
type bench struct {
	ctx              context.Context
	supervisor       *service.Supervisor
	dir              string
	length           time.Duration
	faultproxy       string
	against          []string
	web, http2, bulk string // the upstreams' addresses
}

// work is one row of the table.
type work struct {
	name    string
	peers   []*proxy // the first is the one that ratios are taken against
	measure func(b *bench, p *proxy) ([]figure, error)
}

type figure struct {
	unit  string
	value float64
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && os.Args[1] == reverseProxyCommand {
		log.Fatal(serveReverseProxy(os.Args[2], os.Args[3]))
	}
	if len(os.Args) == 3 && os.Args[1] == connectCommand {
		if err := connectOften(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	rounds := flag.Int("rounds", 5, "how many times to measure each")
	length := flag.Duration("time", 3*time.Second, "how long each load lasts")
	set := flag.String("set", "peers", "what to measure: peers, protocols, capture, growth or soak")
	only := flag.String("only", "", "only the work whose name matches this `pattern`")
	binary := flag.String("faultproxy", "", "measure this `binary`, in place of building one")
	against := flag.String("against", "", "set these other `builds`, divided by commas, beside it in place of the peers")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	b := &bench{ctx: ctx, supervisor: new(service.Supervisor), length: *length, faultproxy: *binary, against: strings.FieldsFunc(*against, func(r rune) bool { return r == ',' })}
	err := b.run(*set, *only, *rounds)
	b.supervisor.Close()
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) seconds() string { return fmt.Sprint(max(int(b.length.Seconds()), 1)) }

func (b *bench) run(set, only string, rounds int) error {
	works := map[string][]work{"peers": peers(), "protocols": protocols(), "capture": capture(), "growth": growth(), "soak": {{"Soak", []*proxy{httpLink}, soak}}}[set]
	if works == nil {
		return fmt.Errorf("no set is named %q", set)
	} else if set == "soak" {
		rounds = 1
	}
	pattern, err := regexp.Compile("(?i)" + only)
	if err != nil {
		return err
	}
	if err := b.prepare(); err != nil {
		return err
	}
	for _, w := range slices.DeleteFunc(works, func(w work) bool { return !pattern.MatchString(w.name) }) {
		entrants := b.entrants(w)
		results := make([][][]figure, len(entrants))
		for round := range rounds {
			for turn := range entrants {
				i := (round + turn) % len(entrants) // none is always first
				own := *b
				own.faultproxy = entrants[i].build
				figures, err := w.measure(&own, entrants[i].proxy)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, entrants[i].name, err)
				}
				results[i] = append(results[i], figures)
			}
		}
		printRow(w, entrants, results)
	}
	return nil
}

// entrant is one line of a row.
type entrant struct {
	name, build string
	proxy       *proxy
}

func (b *bench) entrants(w work) (all []entrant) {
	if len(b.against) == 0 {
		for _, p := range w.peers {
			all = append(all, entrant{p.name, b.faultproxy, p})
		}
		return all
	}
	ours := w.peers[len(w.peers)-1]
	if slices.Contains(w.peers, httpLink) {
		ours = httpLink
	}
	for _, build := range append(slices.Clip(b.against), b.faultproxy) {
		all = append(all, entrant{filepath.Base(build), build, ours})
	}
	return all
}

func (b *bench) prepare() (err error) {
	for _, program := range []string{"wrk", "iperf3", "haproxy", "nginx"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; on Debian: apt-get install wrk iperf3 haproxy nginx-light", err)
		}
	}
	b.dir, err = b.supervisor.TempDir("bench", service.Readable)
	if err != nil {
		return err
	}
	packages := []string{"github.com/Shopify/toxiproxy/v2/cmd/server"}
	if b.faultproxy == "" {
		b.faultproxy, packages = filepath.Join(b.dir, "faultproxy"), append(packages, "./cmd/faultproxy")
	}
	if _, err := b.output("go", append([]string{"build", "-o", b.dir}, packages...)...); err != nil {
		return err
	}
	return b.startUpstreams()
}

func (b *bench) output(program string, args ...string) (string, error) {
	out, err := exec.CommandContext(b.ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return string(out), nil
}

// printRow gives each figure's median, its range, and its ratio to the first peer's.
func printRow(w work, entrants []entrant, results [][][]figure) {
	fmt.Printf("\n%s\n", w.name)
	reference := map[string]float64{}
	for i, rounds := range results {
		fmt.Printf("  %-20s", entrants[i].name)
		for n, first := range rounds[0] {
			var values []float64
			for _, figures := range rounds {
				values = append(values, figures[n].value)
			}
			middle := percentile(values, .5)
			if i == 0 {
				reference[first.unit] = middle
			}
			text := fmt.Sprintf("%s %s (%s to %s)", short(middle), first.unit, short(values[0]), short(values[len(values)-1]))
			if reference[first.unit] > 0 {
				text += fmt.Sprintf(" %.2fx", middle/reference[first.unit])
			}
			fmt.Printf("  %-44s", text)
		}
		fmt.Println()
	}
}

func short(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// percentile sorts values.
func percentile(values []float64, share float64) float64 {
	slices.Sort(values)
	return values[int(share*float64(len(values)-1)+.5)]
}
