// Package capture brings a program's own connections to a hub.
package capture

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// Capture starts programs whose calls cross one hub's links.
type Capture struct {
	hub   *hub.Hub
	names names
	trap  trap

	proxies sync.Map // the address of one for each program
	reached sync.Map // the addresses that took the last connection

	ctx     context.Context // ends when it is closed
	cancel  context.CancelFunc
	working sync.WaitGroup
	mu      sync.Mutex
	missed  []string
}

// Program is what is known of a captured process tree.
type Program struct {
	// Name is the service's. Without one, each call is from the process that makes it.
	Name  string
	Roots func() *x509.CertPool // that it trusts
}

// New returns a capture for a hub that is capturing.
func New(h *hub.Hub) *Capture {
	ctx, cancel := context.WithCancel(context.Background())
	return &Capture{hub: h, ctx: ctx, cancel: cancel}
}

// Start is cmd.Start. cmd.Env must be set.
func (c *Capture) Start(cmd *exec.Cmd, program Program) error {
	if WhyByProxy() != nil {
		return c.startWithProxy(cmd, program)
	}
	return c.startTrapped(cmd, program)
}

// WhyByProxy says why programs are captured only as far as they heed proxy variables, or returns nil if all their calls are.
func WhyByProxy() error {
	if os.Getenv("FAULTPROXY_CAPTURE") == "proxy" {
		return errors.New("FAULTPROXY_CAPTURE asks for a proxy")
	}
	return whyNotTrapped()
}

// Notes says what has not been captured.
func (c *Capture) Notes() []string {
	if why := WhyByProxy(); why != nil {
		return []string{fmt.Sprintf("Only calls that heed HTTP_PROXY and HTTPS_PROXY are captured, since %v. That leaves out databases, Unix sockets, "+
			"and often localhost. Give those a link with an address, or run this on Linux 5.7 or later, as in a container.", why)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.missed)
}

func (c *Capture) miss(program, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if note := "Calls of " + program + " were not captured: " + why + "."; !slices.Contains(c.missed, note) && len(c.missed) < 20 {
		c.missed = append(c.missed, note)
	}
}

// admit asks the hub, and then tries the upstream. The program waits meanwhile, so a distant address that has just answered is not waited for.
func (c *Capture) admit(call hub.Call, addr netip.AddrPort) (*hub.Entrance, error) {
	entrance, err := c.hub.Admit(call)
	if err != nil {
		return nil, err
	}
	if _, answers := c.reached.Load(addr); answers && !entrance.UpstreamFails() {
		return entrance, nil
	}
	if err := entrance.Reach(c.ctx, time.Second); err != nil {
		c.reached.Delete(addr)
		return nil, err
	}
	if addr.IsValid() && !call.Local {
		c.reached.Store(addr, true)
	}
	return entrance, nil
}

// run has work done on a goroutine. stop is called if the capture is closed before that has ended.
func (c *Capture) run(work, stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		stop()
		return
	}
	c.working.Go(func() {
		defer context.AfterFunc(c.ctx, stop)()
		work()
	})
}

func (c *Capture) atClose(task func()) {
	task = sync.OnceFunc(task)
	c.run(func() { <-c.ctx.Done(); task() }, task)
}

// acceptFrom hands each connection to accept, until the capture is closed.
func (c *Capture) acceptFrom(listener net.Listener, accept func(relay.Stream)) {
	c.run(func() {
		for {
			switch client, err := listener.Accept(); {
			case err == nil:
				accept(client.(relay.Stream))
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(20 * time.Millisecond) // running out of descriptors passes
			}
		}
	}, func() { _ = listener.Close() })
}

// Close ends the capture. A program that is still running can then make no connection.
func (c *Capture) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.working.Wait()
	c.trap.close()
}
