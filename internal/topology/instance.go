package topology

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/service"
)

// Instance is one running copy of a topology, with its own ports and folder.
type Instance struct {
	Topology   *Topology
	Network    control.Network
	Hub        *hub.Hub         // nil unless the links are in this process
	Capture    *capture.Capture // nil unless its programs are captured
	Services   []*service.Service
	Supervisor *service.Supervisor // nil in a preview

	Saved      map[string]*conf.Node // by the setup steps
	LastUsed   time.Time             // by the setup or a case
	LastBroken time.Time             // when a fault or an outage last ended

	place   place
	machine machine
	// open starts a link, and returns its address and the certificates that its clients must trust.
	open func(name string, config hub.Config) (addr, trust string, err error)

	seed      uint64
	builds    map[string]string // service to folder
	specs     map[string]service.Spec
	protocols map[string]*proto.Protocol
	endpoints map[string]endpoint
	uses      map[string][]string // what each link and service refers to
	resolving []string
	cleanups  []func() // for when the services have ended
	digesting bool

	trust trust
	tmpMu sync.Mutex
	tmp   string
}

// newInstance returns a preview.
func newInstance(t *Topology, seed uint64) *Instance {
	return &Instance{
		Topology: t, Saved: map[string]*conf.Node{}, place: t.newPlace(), machine: pretendMachine{}, open: pretendToOpen, seed: seed,
		builds: map[string]string{}, specs: map[string]service.Spec{}, protocols: map[string]*proto.Protocol{},
		endpoints: map[string]endpoint{}, uses: map[string][]string{},
	}
}

// Boot builds the services, opens the links, and starts each service after
// those that it refers to. It does not run the setup steps.
func (t *Topology) Boot(ctx context.Context, supervisor *service.Supervisor, seed uint64) (*Instance, error) {
	c := newInstance(t, seed)
	c.Supervisor, c.machine = supervisor, thisMachine{supervisor}
	if err := c.place.boot(ctx, c); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// useOwnHub opens the links in this process.
func (c *Instance) useOwnHub() {
	c.Hub = hub.New(c.seed, journal.New(journal.DefaultSize))
	c.Network = c.Hub.Control()
	c.open = func(name string, config hub.Config) (addr, trust string, err error) {
		status, err := c.Hub.Open(name, config)
		return relay.Dialable(status.Listen), status.Trust, err
	}
}

// Names lists the links and the services.
func (c *Instance) Names() []string {
	return slices.Concat(c.Topology.Links.Keys(), c.Topology.Services.Keys(), slices.Collect(maps.Keys(c.endpoints)))
}

// Addr is the host:port of a link or a service.
func (c *Instance) Addr(name string) string { return c.endpoints[name].addr }

// Uses gives, for each link and service, the others whose address it was given.
func (c *Instance) Uses() map[string][]string {
	uses := map[string][]string{}
	for user, used := range c.uses {
		others := slices.DeleteFunc(slices.Clone(used), func(name string) bool { return name == user })
		uses[user] = append([]string{}, slices.Compact(slices.Sorted(slices.Values(others)))...)
	}
	return uses
}

// Protocol returns what a link understands, or an error if there is no such link.
func (c *Instance) Protocol(name string) (*proto.Protocol, error) {
	if protocol, ok := c.protocols[name]; ok {
		return protocol, nil
	}
	if c.Topology.Captures() {
		return protocols.Captured(), hosts.Check(name)
	}
	return nil, c.place.noSuchLink(c.Topology, name)
}

// Service returns a running service by name. In a preview it only checks the name.
func (c *Instance) Service(name string) (*service.Service, error) {
	if c.Topology.Services.Get(name) == nil && !c.Topology.Borrowed() {
		return nil, conf.Unknown("service", name, c.Topology.Services.Keys())
	}
	for _, s := range c.Services {
		if s.Name() == name {
			return s, nil
		}
	}
	return nil, nil
}

func (c *Instance) tempDir() (dir string, err error) {
	c.tmpMu.Lock()
	defer c.tmpMu.Unlock()
	if len(c.resolving) > 0 && !c.place.sharesFiles() {
		return "", errors.New("${tmp} is a folder of this machine, which a container cannot see; unset this with null")
	}
	if c.tmp == "" {
		c.tmp, err = c.machine.tempDir(c)
	}
	return c.tmp, err
}

// Died returns an error for each service that has ended by itself.
func (c *Instance) Died() error {
	var errs []error
	for _, s := range c.Services {
		errs = append(errs, s.Died())
	}
	return errors.Join(errs...)
}

// Close takes the copy down.
func (c *Instance) Close() {
	if c.Hub != nil {
		c.Hub.Close()
	}
	var closing sync.WaitGroup
	for _, s := range c.Services {
		closing.Go(s.Close)
	}
	closing.Wait()
	if c.Capture != nil {
		c.Capture.Close()
		c.Hub.Close() // a service may have called as it stopped
	}
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}

// HasServices reports whether anything runs between steps.
func (c *Instance) HasServices() bool { return len(c.Services) > 0 || c.Topology.Borrowed() }
