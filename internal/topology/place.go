package topology

import (
	"context"
	"fmt"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// place is where a topology's services and links run: as processes, in a compose stack, or on a server.
type place interface {
	// resolve gives every link and service its address and settings, and starts no service.
	// A preview goes the same way as a boot, so whatever loads can also boot.
	resolve(c *Instance) error
	boot(ctx context.Context, c *Instance) error
	// newEndpoint makes the address of a link or a service that has none yet.
	newEndpoint(c *Instance, name string) (endpoint, error)
	noSuchLink(t *Topology, name string) error
	// sharesFiles reports whether its services see this machine's files.
	sharesFiles() bool
	// borrowed reports whether someone else has started it.
	borrowed() bool
	// isSetUp reports whether it has run this setup already.
	isSetUp(t *Topology) bool
}

func (t *Topology) newPlace() place {
	switch {
	case t.Server != nil:
		return t.Server
	case t.Compose != nil:
		return &composeStack{containers: map[string]ContainerSpec{}}
	}
	return processes{}
}

// Borrowed reports whether the links and services are a running server's. It then has no variants, and its services cannot be stopped or read.
func (t *Topology) Borrowed() bool { return t.newPlace().borrowed() }

// IsSetUp reports whether the setup steps have been run by someone else.
func (c *Instance) IsSetUp() bool { return c.place.isSetUp(c.Topology) }

// ownPlace is what the places share that we start ourselves.
type ownPlace struct{}

func (ownPlace) borrowed() bool { return false }

func (ownPlace) isSetUp(*Topology) bool { return false }

func (ownPlace) noSuchLink(t *Topology, name string) error {
	if t.Services.Get(name) != nil {
		return fmt.Errorf("%q is a service, not a link; the links are %s", name, strings.Join(t.Links.Keys(), ", "))
	}
	return conf.Unknown("link", name, t.Links.Keys())
}
