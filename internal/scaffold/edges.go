package scaffold

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// edge is one service's calls to another.
type edge struct {
	caller, callee string
	mentions       []mention

	links   []*link
	aliased bool   // the callee's name leads to the server, and no variable changes
	skipped string // why it has no link
}

// edges finds who calls whom. A service that is only depended on is taken to be called by a name in the code.
func (s *stack) edges() (edges []*edge) {
	for _, caller := range s.ServiceNames() {
		service := s.Services[caller]
		byCallee := map[string][]mention{}
		for _, m := range s.mentionsBy(service) {
			byCallee[s.hosts[m.host]] = append(byCallee[s.hosts[m.host]], m)
		}
		for callee := range service.DependsOn {
			if s.hosts[callee] != "" && byCallee[callee] == nil && !s.runsOnce(callee) {
				byCallee[callee] = []mention{s.completed(mention{host: callee, where: "depends_on"}, "")}
			}
		}
		for _, callee := range slices.Sorted(maps.Keys(byCallee)) {
			if callee != caller && s.sharedNetworks(caller, callee) != nil {
				edges = append(edges, &edge{caller: caller, callee: callee, mentions: byCallee[callee]})
			}
		}
	}
	return edges
}

func (s *stack) mentionsBy(service types.ServiceConfig) (found []mention) {
	values := service.Environment.ToMapping()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		found = append(found, s.mentionsInVariable(name, values)...)
	}
	found = append(found, s.mentionsIn(strings.Join(slices.Concat(service.Entrypoint, service.Command), " "), "its command")...)
	var roots []string
	for _, volume := range service.Volumes {
		if volume.Type == types.VolumeTypeBind {
			roots = append(roots, volume.Source)
		}
	}
	for _, used := range service.Configs {
		config := s.Configs[used.Source]
		roots, found = append(roots, config.File), append(found, s.mentionsIn(config.Content, "the config "+used.Source)...)
	}
	if service.Build != nil {
		roots = append(roots, service.Build.Context)
	}
	for _, root := range roots {
		for _, path := range s.configFiles(root) {
			text, _ := os.ReadFile(filepath.Join(s.WorkingDir, path)) // one that cannot be read names nothing
			found = append(found, s.mentionsIn(string(text), path)...)
		}
	}
	return found
}

var (
	configName = regexp.MustCompile(`(?i)\.(conf|cfg|ini|toml|ya?ml|json|properties|xml|vcl|template)$|^Caddyfile$`)
	otherFiles = regexp.MustCompile(`^\.|^(docker-)?compose[.-]|^faultproxy|^(node_modules|vendor|venv|target|dist|tests?|testdata|docs)$`)
)

// configFiles lists the settings at a path inside the project, relative to it.
func (s *stack) configFiles(root string) (paths []string) {
	const mostEntries, largest = 5000, 256 << 10
	seen := 0
	if inside, err := filepath.Rel(s.WorkingDir, root); err != nil || !filepath.IsLocal(inside) {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		seen++
		switch {
		case seen > mostEntries:
			return filepath.SkipAll
		case err != nil:
		case path != root && otherFiles.MatchString(entry.Name()):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case path == root || configName.MatchString(entry.Name()):
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= largest {
				relative, _ := filepath.Rel(s.WorkingDir, path)
				paths = append(paths, relative)
			}
		}
		return nil
	})
	return paths
}

// ports lists those that the caller uses, each once.
func (e *edge) ports() []port {
	schemes := map[string]string{}
	for _, m := range e.mentions {
		schemes[m.number] = cmp.Or(schemes[m.number], m.scheme)
		if m.overTLS {
			schemes[m.number] = "tcp"
		}
	}
	var ports []port
	for _, number := range slices.Sorted(maps.Keys(schemes)) {
		if number != "" {
			ports = append(ports, port{number, cmp.Or(schemes[number], "tcp")})
		}
	}
	return ports
}

// evidence says where the edge was found.
func (e *edge) evidence() string {
	var places []string
	for _, m := range e.mentions {
		if !slices.Contains(places, m.where) {
			places = append(places, m.where)
		}
	}
	return strings.Join(places[:min(len(places), 3)], ", ")
}
