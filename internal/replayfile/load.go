package replayfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Loader reads replays and their topologies. Replays that name one topology share it.
type Loader struct {
	Env         service.Environment
	Server      *topology.Server // if set, its links stand in for those of each topology
	Topology    string           // a file to use in place of the nearest
	RewriteURLs bool             // as in topology.Context

	LeftForSweep []string // files that Load met in a folder, with a probe and no cases

	topologies map[string]*topology.Topology
}

var (
	yamlName       = regexp.MustCompile(`(?i)\.ya?ml$`)
	resemblesCases = regexp.MustCompile(`(?i)^(cases?|steps?|tests?)$`)
	notReplay      = regexp.MustCompile(`(?i)^(faultproxy|docker-compose|compose\.)`)
	baselineKey    = regexp.MustCompile(`(?m)^accepted:`)
)

// Find lists the replay files that paths name: files, folders and globs.
func Find(paths []string) ([]string, error) {
	var all []string
	for _, path := range paths {
		found, err := List(path, isReplay)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s: no replay files (*.yaml, *.yml) here", path)
		}
		all = append(all, found...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(file string) bool {
		absolute, _ := filepath.Abs(file)
		defer func() { seen[absolute] = true }()
		return seen[absolute]
	}), nil
}

// isReplay looks inside a file that is named like a topology or a compose file, or looks like a sweep's baseline, so that no replay is passed over for its name.
func isReplay(file string) bool {
	if !yamlName.MatchString(file) || strings.HasPrefix(filepath.Base(file), ".") {
		return false
	}
	text, _ := os.ReadFile(file) // whoever uses it reports its mistakes
	if !notReplay.MatchString(filepath.Base(file)) && !baselineKey.Match(text) {
		return true
	}
	node, _ := conf.ReadFile(file)
	if IsTopologyName(file) && node != nil {
		_, others := node.Split(conf.KeysOf[topology.File]()...)
		return slices.ContainsFunc(others.Keys(), func(key string) bool { return resemblesCases.MatchString(key) })
	}
	return node.Get("cases") != nil || node.Get("steps") != nil
}

// List returns the file that path names, or those that are wanted in the folder or the glob that it is.
func List(path string, wanted func(file string) bool) (found []string, err error) {
	roots := []string{path}
	switch info, err := os.Stat(path); {
	case err == nil && !info.IsDir():
		return roots, nil
	case err != nil && !strings.ContainsAny(path, "*?["):
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	case err != nil:
		roots, err = filepath.Glob(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, root := range roots {
		beneath, walkErr := files.Beneath(root)
		found, err = append(found, beneath...), errors.Join(err, walkErr)
	}
	return slices.DeleteFunc(found, func(file string) bool { return !wanted(file) }), err
}

// Load reads every replay under paths, and reports the first mistake in each file.
func (l *Loader) Load(paths []string) ([]*Replay, error) {
	found, err := Find(paths)
	if err != nil {
		return nil, err
	}
	var replays []*Replay
	var errs []error
	for _, file := range found {
		switch r, err := l.LoadFile(file); {
		case err == nil && len(r.Cases) == 0 && len(found) > 1 && r.Probe == nil && IsTopologyName(file):
			// A shell's glob brings the topology along.
		case err == nil && r.IsOnlyAProbe() && len(found) > 1 && !slices.Contains(paths, file):
			l.LeftForSweep = append(l.LeftForSweep, file)
		case err == nil && len(r.Cases) == 0:
			errs = append(errs, r.Pos.Errorf("there are no cases in this file; a replay needs cases or steps"))
		case err == nil:
			replays = append(replays, r)
		case !slices.ContainsFunc(errs, func(other error) bool { return other.Error() == err.Error() }):
			errs = append(errs, err)
		}
	}
	if replays == nil && errs == nil {
		return nil, fmt.Errorf("no file in %s has cases or steps", strings.Join(paths, ", "))
	}
	return replays, errors.Join(errs...)
}

// IsOnlyAProbe reports a file that can be swept, and has nothing to run.
func (r *Replay) IsOnlyAProbe() bool { return len(r.Cases) == 0 && r.Probe != nil }

// IsTopologyName reports whether a file is named like a topology.
func IsTopologyName(file string) bool {
	return strings.HasPrefix(filepath.Base(file), "faultproxy") && yamlName.MatchString(file)
}

// LoadFile reads one replay, which may have no cases.
func (l *Loader) LoadFile(file string) (*Replay, error) {
	node, err := conf.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if node.Kind != conf.Map {
		return nil, node.Pos.Errorf("a replay is a map with a probe and cases; this file holds %s", node.Kind)
	}
	known := slices.Concat(conf.KeysOf[File](), conf.KeysOf[topology.File]())
	for _, p := range node.Pairs {
		if !slices.Contains(known, p.Key.Text) && !strings.HasPrefix(p.Key.Text, "x-") {
			return nil, p.Key.Pos.Wrap(conf.Unknown("key", p.Key.Text, known))
		}
	}
	if base := node.Get("based_on"); base != nil {
		return l.loadBasedOn(node, base)
	}
	return l.Parse(node)
}

// Parse reads a replay from its keys.
func (l *Loader) Parse(node *conf.Node) (*Replay, error) {
	own, rest := node.Split(conf.KeysOf[topology.File]()...)
	top, err := l.topologyOf(own)
	if err != nil {
		return nil, err
	}
	return parse(rest, top)
}

func (l *Loader) loadBasedOn(node, name *conf.Node) (*Replay, error) {
	if own, _ := node.Split(conf.KeysOf[topology.File]()...); len(own.Pairs) > 0 {
		key := own.Pairs[0].Key
		return nil, key.Pos.Errorf("%s cannot go with based_on, which gives the whole topology", key.Text)
	}
	var path conf.FilePath
	if err := (conf.Decoder{}).Decode(name, &path); err != nil {
		return nil, err
	}
	base, err := conf.ReadFile(string(path))
	if err == nil && base.Get("based_on") != nil {
		err = fmt.Errorf("%s is itself based on another replay; name that one", path)
	}
	if err != nil {
		return nil, name.Pos.Wrap(err)
	}
	r, err := l.Parse(base)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"probe", "healthy", "recover"} {
		if node.Get(key) == nil && base.Get(key) != nil {
			node = node.With(key, base.Get(key))
		}
	}
	return parse(node, r.Topology)
}

// topologyOf finds a replay's topology, given the topology keys that the replay carries.
func (l *Loader) topologyOf(own *conf.Node) (top *topology.Topology, err error) {
	path := l.Topology
	if path == "" {
		path = topology.Nearest(filepath.Dir(own.Pos.File))
	}
	if whole, _ := own.Split("services", "links", "extends", "compose"); len(whole.Pairs) > 0 || path == "" {
		top, err = topology.New(own, l.context())
	} else {
		top, err = l.LoadTopology(path)
		if err != nil || len(own.Pairs) == 0 {
			return top, err
		}
		top, err = top.Over(own)
	}
	if err != nil {
		return nil, err
	}
	return top, script.CheckTopology(top)
}

func (l *Loader) context() topology.Context {
	return topology.Context{Env: l.Env, Server: l.Server, RewriteURLs: l.RewriteURLs}
}

// LoadTopology reads a topology file, once. With a server, there need be no file.
func (l *Loader) LoadTopology(path string) (*topology.Topology, error) {
	absolute, _ := filepath.Abs(path)
	if top := l.topologies[absolute]; top != nil {
		return top, nil
	}
	var top *topology.Topology
	var err error
	if path == "" && l.Server != nil {
		top, err = topology.New(&conf.Node{Kind: conf.Map}, l.context())
	} else {
		top, err = topology.Load(path, l.context())
	}
	if err == nil {
		err = script.CheckTopology(top)
	}
	if err != nil {
		return nil, err
	}
	if l.topologies == nil {
		l.topologies = map[string]*topology.Topology{}
	}
	l.topologies[absolute] = top
	return top, nil
}
