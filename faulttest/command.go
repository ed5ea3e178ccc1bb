package faulttest

import (
	"bytes"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Cmd is a command whose calls are captured. It is used as an [exec.Cmd] is, and is killed when its test ends.
//
// A destination is HOST, HOST:PORT, :PORT, *.DOMAIN, * or the path of a Unix socket.
type Cmd struct {
	*exec.Cmd
	instance *topology.Instance
	view     view
}

// Command returns a command that has yet to be started. The program needs no change, and calls the addresses that it always does.
func Command(t testing.TB, name string, args ...string) *Cmd {
	t.Helper()
	top, err := topology.New((&conf.Node{Kind: conf.Map}).With("capture", conf.Encode(true)), topology.Context{Env: service.Snapshot()})
	must(t, err)
	instance, err := top.Boot(t.Context(), &supervisor, gather(t, nil).seed)
	must(t, err)
	c := &Cmd{exec.CommandContext(t.Context(), name, args...), instance, newView(t, instance.Network)}
	t.Cleanup(func() {
		links := instance.Hub.Links()
		instance.Close()
		for _, note := range instance.Uncaptured() {
			t.Log(note)
		}
		for _, l := range links {
			for _, remark := range evidence.Remarks(l.Link, l.Link) {
				t.Log(remark)
			}
		}
	})
	return c
}

// Inject puts faults on the calls to a destination, in order, until t ends. t fails if one never fired.
func (c *Cmd) Inject(t testing.TB, destination string, faults ...Fault) *Injection {
	t.Helper()
	must(t, hosts.Check(destination))
	return (&Link{view: c.view, name: destination}).Inject(t, faults...)
}

// Watch opens the TLS of a destination, which otherwise only a request fault does. Calls needs that for HTTPS.
func (c *Cmd) Watch(destination string) {
	c.view.t.Helper()
	must(c.view.t, hosts.Check(destination))
	c.instance.Hub.OpenTLS(destination)
}

// Calls is [Link.Calls] for the requests to a destination.
func (c *Cmd) Calls(destination, match string) []Call {
	c.view.t.Helper()
	must(c.view.t, hosts.Check(destination))
	return c.view.calls(destination, match, protocols.Captured().Protocol)
}

// Start is [exec.Cmd.Start].
func (c *Cmd) Start() error {
	own := topology.Env{}
	for _, pair := range c.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		own[name] = value
	}
	command := service.Command{Dir: c.Dir}
	if err := c.instance.Prepare(&command, topology.Variables{Env: own}, ""); err != nil {
		return err
	}
	c.Env = command.Env
	return command.Start(c.Cmd)
}

// Run is [exec.Cmd.Run].
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command, and returns its standard output.
func (c *Cmd) Output() ([]byte, error) {
	var out, problems bytes.Buffer
	if c.Stdout = &out; c.Stderr == nil {
		c.Stderr = &problems
	}
	err := c.Run()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		exit.Stderr = problems.Bytes()
	}
	return out.Bytes(), err
}

// CombinedOutput runs the command, and returns all that it printed.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	var out bytes.Buffer
	c.Stdout, c.Stderr = &out, &out
	err := c.Run()
	return out.Bytes(), err
}
