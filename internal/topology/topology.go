// Package topology turns a faultproxy.yaml into running instances.
package topology

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// File is the keys of a topology. Its nodes are decoded anew for each copy,
// since their variables differ from one to the next.
type File struct {
	Extends  string     `key:"extends" doc:"A topology file that this one changes: maps merge deeply, null unsets"`
	Jobs     *int       `key:"jobs" doc:"How many copies may run at once; the default is 1"`
	Inherit  []string   `key:"inherit" doc:"Variables of the caller's that every service and run step gets"`
	Capture  bool       `key:"capture" doc:"Bring every call of the services and run steps to a link, with no change to them"`
	Compose  *Compose   `key:"compose" doc:"Makes the services the containers of a compose stack"`
	Services *conf.Node `key:"services" doc:"The programs to start, by name"`
	Links    *conf.Node `key:"links" doc:"The links to open, by name"`
	Profiles *conf.Node `key:"profiles" doc:"Named lists of faults"`
	Setup    *conf.Node `key:"setup" doc:"Steps that seed each copy once it is ready"`
	Variants *conf.Node `key:"variants" doc:"This topology with changes, by name"`
}

// ServiceSpec is the keys of a service.
type ServiceSpec struct {
	Build *conf.Node      `key:"build" doc:"A command that runs once a run, and writes to ${build}"`
	Run   service.Command `key:"run,required" doc:"The command that is the service"`
	Variables
	Port       int           `key:"port" doc:"A fixed port, for a program that cannot be told one; needs jobs: 1"`
	Ready      service.Ready `key:"ready" doc:"How to tell that it has started"`
	Production *Production   `key:"production" doc:"For faultproxy check: what the names of its variables are compared with"`
}

// Production says where a service's real variables are listed.
type Production struct {
	Pos        conf.Pos
	EnvFile    string            `key:"env_file,short,required" doc:"A dotenv file; only its names are read"`
	Deliberate map[string]string `key:"deliberate" doc:"Variables that only one side has on purpose, each with the reason"`
}

// Variables is what a program gets in its environment, beyond the base.
type Variables struct {
	Env     Env      `key:"env" doc:"Variables to set"`
	Inherit []string `key:"inherit" doc:"Variables of the caller's to pass on; * is all of them"`
}

// Env is variables by name. A null leaves one unset, as it does in a variant.
type Env map[string]string

// DecodeNode implements conf.Decodable.
func (e *Env) DecodeNode(d conf.Decoder, n *conf.Node) error {
	set := *n
	set.Pairs = slices.DeleteFunc(slices.Clone(n.Pairs), func(p conf.Pair) bool { return p.Value.Kind == conf.Null && p.Value.Text != "" })
	for _, p := range set.Pairs {
		if p.Key.Text == "" || strings.Contains(p.Key.Text, "=") {
			return p.Key.Pos.Errorf("%q cannot be a variable's name", p.Key.Text)
		}
	}
	if n.Kind == conf.List {
		return errors.New("env is a map, as in NAME: value")
	}
	return d.Decode(&set, (*map[string]string)(e))
}

// Context is what a topology is read in.
type Context struct {
	Env    service.Environment
	Server *Server // if set, nothing is started: the links and services are this server's
	// RewriteURLs makes `rewrite: {urls: true}` the default of every HTTP link.
	RewriteURLs bool
	// Capturing is for the instances that are booted from now on.
	Capturing hub.Capturing
	// NeverOpensTLS spares captured programs the variables that make them trust the links.
	NeverOpensTLS bool
}

// Topology is a valid topology, or one of its variants.
type Topology struct {
	File
	Path     string
	Variants []string // the variants that were applied
	Context
	// Preview has made-up addresses, for checking what refers to this topology.
	Preview *Instance

	node    *conf.Node
	derived map[string]*Topology
	watched []string
	digests []toxics.Digest
}

// Nearest finds the faultproxy.yaml in dir or above it. It returns "" if there is none.
func Nearest(dir string) string {
	for previous := ""; ; dir = filepath.Join(dir, "..") {
		absolute, _ := filepath.Abs(dir)
		if absolute == previous {
			return ""
		}
		previous = absolute
		for _, name := range []string{"faultproxy.yaml", "faultproxy.yml"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name)
			}
		}
	}
}

// Load reads a topology file.
func Load(path string, in Context) (*Topology, error) {
	node, err := conf.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return New(node, in)
}

// New validates the topology that node holds, and each of its variants.
func New(node *conf.Node, in Context) (*Topology, error) {
	path := node.Pos.File
	node, err := extend(node, nil)
	if err != nil {
		return nil, err
	}
	t, err := validate(&Topology{Path: path, Context: in, node: node})
	if err != nil {
		return nil, err
	}
	for _, name := range t.File.Variants.Keys() {
		if _, err := t.Variant(name); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Over returns t with the keys of node laid over it.
func (t *Topology) Over(node *conf.Node) (*Topology, error) {
	merged := *conf.Merge(t.node, node)
	merged.Pos = node.Pos
	return New(&merged, t.Context)
}

func extend(node *conf.Node, seen []string) (*conf.Node, error) {
	if node.Kind != conf.Map {
		return nil, node.Pos.Errorf("a topology is a map with services and links; this is %s", node.Kind)
	}
	parent := node.Get("extends")
	if parent == nil {
		return node, nil
	}
	path, err := conf.Decoder{}.Text(parent)
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(parent.Pos.File), path)
	}
	if slices.Contains(seen, path) {
		return nil, parent.Pos.Errorf("%s extends itself", path)
	}
	base, err := conf.ReadFile(path)
	if err == nil {
		base, err = extend(base, append(seen, path))
	}
	if err != nil {
		return nil, parent.Pos.Wrap(err)
	}
	_, own := node.Split("extends")
	return conf.Merge(base, own), nil
}

// Variant returns the topology with a variant's changes. It is not safe for concurrent use.
func (t *Topology) Variant(name string) (*Topology, error) {
	if v := t.derived[name]; v != nil {
		return v, nil
	}
	changes := t.File.Variants.Get(name)
	if changes == nil {
		return nil, conf.Unknown("variant", name, t.File.Variants.Keys())
	}
	if changes.Kind != conf.Map || changes.Get("variants") != nil || changes.Get("extends") != nil {
		return nil, changes.Pos.Errorf("a variant is a map of changes to jobs, services, links, profiles or setup")
	}
	v, err := validate(&Topology{Path: t.Path, Context: t.Context, Variants: append(slices.Clip(t.Variants), name), node: conf.Merge(t.node, changes)})
	if err != nil {
		return nil, fmt.Errorf("%w (in variant %s)", err, name)
	}
	t.derived[name] = v
	return v, nil
}

// Copies is how many copies may run at once.
func (t *Topology) Copies() int {
	if t.Jobs == nil || t.Borrowed() {
		return 1
	}
	return *t.Jobs
}

// VariantName names the variants that were applied.
func (t *Topology) VariantName() string { return strings.Join(t.Variants, "+") }

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]*$`)

// CheckName refuses a name that could not be written as ${name}.
func CheckName(name string) error {
	if !validName.MatchString(name) || slices.Contains([]string{"env", "tmp", "build", "random"}, name) {
		return fmt.Errorf("%q cannot be a name: use letters, digits, - and _, and none of env, tmp, build and random", name)
	}
	return nil
}

func validate(t *Topology) (*Topology, error) {
	t.derived = map[string]*Topology{}
	if err := (conf.Decoder{Lookup: t.lookupEnv}).Decode(t.node, &t.File); err != nil {
		return nil, err
	}
	if t.Copies() < 1 {
		return nil, t.node.Get("jobs").Pos.Errorf("jobs must be 1 or more")
	}
	for _, section := range []*conf.Node{t.Services, t.Links, t.Profiles, t.File.Variants} {
		if section != nil && section.Kind != conf.Map {
			return nil, section.Pos.Errorf("want a map by name here, not %s", section.Kind)
		}
	}
	for _, section := range []*conf.Node{t.Services, t.Links} {
		for i, name := range section.Keys() {
			err := CheckName(name)
			if section == t.Links && t.Services.Get(name) != nil {
				err = fmt.Errorf("%q is both a link and a service, so ${%[1]s.url} would be unclear", name)
			}
			if err != nil {
				return nil, section.Pairs[i].Key.Pos.Wrap(err)
			}
		}
	}
	if err := t.checkCapture(); err != nil {
		return nil, err
	}
	if t.Server != nil && t.Profiles == nil {
		t.Profiles = t.Server.profiles
	}
	t.Preview = newInstance(t, 0)
	return t, t.Preview.place.resolve(t.Preview)
}

// Faults decodes one fault, a profile's name, or a list of either, and checks
// each against its link. It also returns the profiles that were named.
func (c *Instance) Faults(d conf.Decoder, n *conf.Node) (faults []toxics.Fault, profiles []string, err error) {
	for _, item := range n.Each() {
		list := []*conf.Node{item}
		if item.Kind == conf.Scalar {
			name, err := d.Text(item)
			if err != nil {
				return nil, nil, err
			}
			profile := c.Topology.Profiles.Get(name)
			if profile == nil {
				return nil, nil, item.Pos.Wrap(conf.Unknown("profile", name, c.Topology.Profiles.Keys()))
			}
			list, profiles = profile.Each(), append(profiles, name)
		}
		for _, node := range list {
			var f toxics.Fault
			if err := d.Decode(node, &f); err != nil {
				return nil, nil, err
			}
			protocol, err := c.Protocol(f.Link)
			if err != nil {
				return nil, nil, node.Get("link").Pos.Wrap(err)
			}
			if err := f.Fits(protocol.Protocol); err != nil {
				return nil, nil, err
			}
			if f.Kind.Level.OnRequests() {
				c.Watch(f.Link)
			}
			faults = append(faults, f)
		}
	}
	if len(faults) == 0 {
		return nil, nil, n.Pos.Wrap(errors.New("there is no fault here"))
	}
	return faults, profiles, nil
}
