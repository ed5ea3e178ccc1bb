package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// WriteForCompose puts a link on each edge that it finds in a compose stack. It writes an override file beside
// the first of the stack's, and a topology and a replay in dir, which defaults to faults beside it.
func WriteForCompose(ctx context.Context, composeFiles []string, dir string) (Written, error) {
	composeFiles = withDefaultOverride(composeFiles)
	s, err := readStack(ctx, composeFiles)
	if err != nil {
		return Written{}, err
	}
	w, written := wire(s), Written{}
	for _, e := range w.edges {
		written.Edges = append(written.Edges, e.String())
	}
	if len(w.links) == 0 {
		return Written{}, errors.New(strings.Join(append(written.Edges,
			"no service of "+composeFiles[0]+" was found to call another that can be given a link, so nothing was written; depends_on and expose would show one"), "\n"))
	}
	home := filepath.Dir(composeFiles[0])
	dir, override, entry := cmp.Or(dir, filepath.Join(home, "faults")), filepath.Join(home, "compose.faults.yml"), w.entry()
	written.Replay = filepath.Join(dir, "outages.yaml")
	written.Advice = entry.advice()
	contents := map[string][]byte{}
	var errs [3]error
	contents[override], errs[0] = w.override(pathFrom(home, dir), entry).YAML("Lays faultproxy's links over the stack. Their topology is in " + pathFrom(home, dir) + ".")
	contents[filepath.Join(dir, topologyFile)], errs[1] = w.topology(dir, append(slices.Clip(composeFiles), override), entry).YAML(schemaLine)
	contents[written.Replay], errs[2] = w.replay(entry).YAML(schemaLine, written.Advice)
	if err := errors.Join(errs[:]...); err != nil {
		return Written{}, err
	}
	isNew := !exists(dir)
	written.Paths, err = writeNew(dir, contents)
	if err == nil && isNew { // the server reads them as another user, whatever the umask
		err = errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Join(dir, topologyFile), 0o644))
	}
	return written, err
}

// pathFrom writes a path as seen from a folder, with no dollar sign left to be taken for a variable.
func pathFrom(dir, path string) string {
	dir, _ = filepath.Abs(dir)
	path, _ = filepath.Abs(path)
	if relative, err := filepath.Rel(dir, path); err == nil {
		path = relative
	}
	if filepath.IsLocal(path) && path != "." {
		path = "./" + path
	}
	return strings.ReplaceAll(filepath.ToSlash(path), "$", "$$")
}

type overrideService struct {
	Image       string                       `key:"image"`
	Command     []string                     `key:"command"`
	Volumes     []string                     `key:"volumes"`
	Ports       []string                     `key:"ports"`
	Networks    []string                     `key:"networks"`
	DNSOptions  []string                     `key:"dns_opt"`
	DNSSearch   string                       `key:"dns_search"`
	Environment map[string]string            `key:"environment"`
	Links       []string                     `key:"links"`
	DependsOn   map[string]map[string]string `key:"depends_on"`
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func (w *wiring) override(topologyDir string, entry entry) *conf.Node {
	services := map[string]overrideService{}
	var networks []string
	for _, e := range w.edges {
		if e.links == nil {
			continue
		}
		networks = append(networks, w.sharedNetworks(e.caller, e.callee)...)
		caller := services[e.caller]
		caller.Environment, caller.DependsOn = w.variables[e.caller], map[string]map[string]string{server: {"condition": "service_healthy"}}
		for _, m := range e.mentions {
			if e.aliased {
				caller.Links = sortedSet(append(caller.Links, server+":"+m.host))
			}
		}
		services[e.caller] = caller
	}
	if !slices.ContainsFunc(networks, func(name string) bool { return !w.Networks[name].Internal }) {
		networks = append(networks, "default") // the API cannot be published from an internal one
	}
	if entry.unpublished {
		front := services[entry.service]
		front.Ports = []string{"127.0.0.1::" + entry.port}
		services[entry.service] = front
	}
	services[server] = overrideService{
		Image:   "${FAULTPROXY_IMAGE:-faultproxy}",
		Command: []string{"serve", "--host", "0.0.0.0", "--no-auth", "--links-only", "--config", "/faults/" + topologyFile},
		Volumes: []string{topologyDir + ":/faults:ro"}, Ports: []string{"127.0.0.1::" + apiPort},
		Networks: sortedSet(networks), DNSOptions: []string{"ndots:1"}, DNSSearch: ".",
	}
	return conf.Encode(map[string]map[string]overrideService{"services": services})
}

type (
	topologyKeys struct {
		Compose  composeKeys           `key:"compose"`
		Services map[string]*conf.Node `key:"services"`
		Links    map[string]linkKeys   `key:"links"`
		Setup    []step                `key:"setup"`
	}
	composeKeys struct {
		Files []string          `key:"file,short"`
		Env   map[string]string `key:"env"`
	}
	linkKeys struct {
		Listen   string `key:"listen"`
		Upstream string `key:"upstream"`
	}
)

func (w *wiring) topology(dir string, composeFiles []string, entry entry) *conf.Node {
	t := topologyKeys{Services: map[string]*conf.Node{}, Links: map[string]linkKeys{}}
	for _, file := range composeFiles {
		t.Compose.Files = append(t.Compose.Files, pathFrom(dir, file))
	}
	if len(w.DisabledServices) > 0 { // a run would start every profile
		t.Compose.Env = map[string]string{"COMPOSE_PROFILES": strings.Join(w.Profiles, ",")}
	}
	for _, l := range w.links {
		t.Links[l.name] = linkKeys{":" + l.listen, strings.TrimPrefix(fmt.Sprintf("%s://%s", l.scheme, net.JoinHostPort(l.callee, l.number)), "tcp://")}
	}
	for _, e := range w.edges {
		for _, name := range []string{e.caller, e.callee} {
			if e.links != nil && w.isOneContainer(name) && (name == e.callee || entry.service == "") {
				t.Services[name] = &conf.Node{Kind: conf.Map}
			}
		}
	}
	if entry.service != "" {
		t.Services[entry.service] = conf.Encode(map[string]*conf.Node{"port": number(entry.port)})
		t.Setup = []step{{HTTP: entry.request(), Eventually: "60s", Expect: entry.healthy()}}
	}
	return conf.Encode(t)
}

func number(text string) *conf.Node { return &conf.Node{Kind: conf.Scalar, Text: text, Plain: true} }
