package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/fleet"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Server is a running server, whose links and services stand in for a topology's own.
type Server struct {
	Client fleet.Servers
	apiclient.Topology

	links    []control.Link
	profiles *conf.Node
}

// Connect asks a server what it has.
func Connect(ctx context.Context, servers fleet.Options) (*Server, error) {
	client, err := fleet.Connect(ctx, servers)
	if err != nil {
		return nil, err
	}
	s := &Server{Client: client}
	s.links, err = client.Links(ctx)
	if err != nil {
		return nil, err
	}
	s.Topology, err = client.Topology(ctx)
	if err != nil {
		return nil, err
	}
	profiles, err := client.Profiles(ctx)
	if err != nil {
		return nil, err
	}
	// A masked credential would match any value, and hit more than the profile means to.
	maps.DeleteFunc(profiles, func(_ string, faults []toxics.Fault) bool { return strings.Contains(fmt.Sprint(faults), secret.Mask) })
	// They will be decoded like a file's, where a dollar sign may start a variable.
	s.profiles, err = conf.ParseJSON([]byte(strings.ReplaceAll(conf.Encode(profiles).JSON(), "$", "$$")))
	return s, err
}

func (s *Server) resolve(c *Instance) error {
	c.Network = s.Client
	for _, service := range s.Services {
		c.endpoints[service.Name] = endpoint{"http://" + service.Addr, service.Addr}
	}
	for _, l := range s.links {
		c.endpoints[l.Name], c.protocols[l.Name] = endpoint{l.URL, l.Listen}, l.Protocol()
		c.trust.add(l.Trust)
	}
	maps.Copy(c.Saved, s.Values)
	return nil
}

func (s *Server) boot(_ context.Context, c *Instance) error {
	if len(c.Topology.Variants) > 0 {
		return errors.New("a server's topology cannot be changed to a variant")
	}
	return s.resolve(c)
}

func (s *Server) newEndpoint(c *Instance, name string) (endpoint, error) {
	return endpoint{}, s.noSuchLink(c.Topology, name)
}

func (*Server) sharesFiles() bool { return true }

func (*Server) borrowed() bool { return true }

// isSetUp holds if the server has all that the setup saves.
func (s *Server) isSetUp(t *Topology) bool {
	for _, step := range t.Setup.Each() {
		if slices.ContainsFunc(step.Get("save").Keys(), func(name string) bool { return s.Values[name] == nil }) {
			return false
		}
	}
	return s.Seeded
}

func (s *Server) noSuchLink(_ *Topology, name string) error {
	var names []string
	for _, l := range s.links {
		names = append(names, l.Name)
	}
	slices.Sort(names)
	return fmt.Errorf("on the server: %w", conf.Unknown("link", name, names))
}

// MaskedLogins tells of each link whose URL cannot log in, for a case that has not passed. s may be nil.
func (s *Server) MaskedLogins() (notes []string) {
	for _, l := range cmp.Or(s, new(Server)).links {
		if strings.Contains(l.URL, secret.Mask+"@") {
			notes = append(notes, fmt.Sprintf("The server masks the password in ${%s.url}. To log in, build the URL from ${%[1]s.addr}.", l.Name))
		}
	}
	return notes
}
