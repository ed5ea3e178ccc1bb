// Package lint checks files without starting anything. It never shows a variable's value.
package lint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Linter checks replays, topologies and compose files.
type Linter struct {
	Loader *replay.Loader
	// Service and Production, if set, ask for a comparison that the files do not declare.
	Service    string
	Production topology.Production

	// Checked says what was looked at, and Findings what is wrong in files that are valid.
	Checked  []string
	Findings []error

	seen     map[*topology.Topology]bool
	composed map[string]bool // compose files, by absolute path
	asked    bool            // the comparison with Production has been made
}

var composeName = regexp.MustCompile(`(?i)^(docker-compose|compose\.).*ya?ml$`)

// Check goes through files and folders. An error means that a file is not valid.
func (l *Linter) Check(paths []string) error {
	l.seen, l.composed = map[*topology.Topology]bool{}, map[string]bool{}
	var errs []error
	for _, path := range paths {
		files, err := filesIn(path)
		errs = append(errs, err)
		for _, file := range files {
			if err := l.checkFile(file); err != nil && !slices.ContainsFunc(errs, func(e error) bool { return fmt.Sprint(e) == err.Error() }) {
				errs = append(errs, err)
			}
		}
	}
	if err := errors.Join(errs...); err != nil || l.Production.EnvFile == "" || l.asked {
		return Conceal(err, l.Loader.Env)
	}
	return fmt.Errorf("no file has a service %q to compare with %s", l.Service, l.Production.EnvFile)
}

// filesIn lists the topologies, compose files and replays that a path names.
func filesIn(path string) ([]string, error) {
	found, err := replay.List(path, func(file string) bool {
		return composeName.MatchString(filepath.Base(file)) || replay.IsTopologyName(file)
	})
	if info, statErr := os.Stat(path); err != nil || statErr == nil && !info.IsDir() {
		return found, err
	}
	replays, err := replay.Find([]string{path})
	if len(found) > 0 {
		err = nil // there need be no replay
	}
	return append(found, slices.DeleteFunc(replays, func(file string) bool { return slices.Contains(found, file) })...), err
}

func (l *Linter) checkFile(file string) error {
	node, err := conf.ReadFile(file)
	if err != nil {
		return err
	}
	isReplay := node.Get("cases") != nil || node.Get("steps") != nil || node.Get("probe") != nil
	var top *topology.Topology
	switch _, other := node.Split(conf.KeysOf[topology.File]()...); {
	case !isReplay && !replay.IsTopologyName(file) && (looksLikeCompose(node) || composeName.MatchString(filepath.Base(file))):
		return l.checkCompose(node)
	case !isReplay && (replay.IsTopologyName(file) || node.Kind == conf.Map && len(other.Pairs) == 0):
		if top, err = l.Loader.LoadTopology(file); err != nil {
			return err
		}
		l.Checked = append(l.Checked, file+": a valid topology")
	default:
		replays, err := l.Loader.Load([]string{file})
		if err != nil {
			return err
		}
		// A variant differs on purpose, so production is compared with what it changes.
		if top = replays[0].Topology; len(top.Variants) > 0 && top.Path != file {
			if top, err = l.Loader.LoadTopology(top.Path); err != nil {
				return err
			}
		}
		l.Checked = append(l.Checked, fmt.Sprintf("%s: a valid replay", file))
	}
	return l.checkTopology(top)
}

func (l *Linter) checkTopology(top *topology.Topology) error {
	if l.seen[top] {
		return nil
	}
	l.seen[top] = true
	for _, name := range top.Services.Keys() {
		node := top.Services.Get(name)
		has := slices.Clone(top.Inherit)
		for _, inherited := range node.Get("inherit").Each() {
			has = append(has, inherited.Text)
		}
		for _, variable := range node.Get("env").Keys() {
			if node.Get("env").Get(variable).Kind != conf.Null {
				has = append(has, variable)
			}
		}
		if err := l.compare(name, node.Pos, has, node.Get("production")); err != nil {
			return err
		}
	}
	return nil
}

// compare finds drift between the names that a service has and those of production.
func (l *Linter) compare(name string, at conf.Pos, has []string, declared *conf.Node) error {
	var production topology.Production
	if declared != nil {
		if err := (conf.Decoder{}).Decode(declared, &production); err != nil {
			return err
		}
		production.EnvFile = beside(production.Pos, production.EnvFile)
	}
	if l.Production.EnvFile != "" && name == l.Service {
		deliberate := map[string]string{}
		maps.Copy(deliberate, l.Production.Deliberate)
		maps.Copy(deliberate, production.Deliberate)
		production, l.asked = topology.Production{EnvFile: l.Production.EnvFile, Deliberate: deliberate}, true
	}
	if production.EnvFile == "" {
		return nil
	}
	real, err := envNames(production.EnvFile)
	if err == nil && len(real) == 0 {
		err = fmt.Errorf("%s names no variable, so there is nothing to compare", production.EnvFile)
	}
	if err != nil {
		return production.Pos.Wrap(err)
	}
	before := len(l.Findings)
	for _, variable := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(has, real)))) {
		switch _, deliberate := production.Deliberate[variable]; {
		case deliberate || service.IsBaseVariable(variable) && !slices.Contains(has, variable):
		case !slices.Contains(has, variable):
			l.Findings = append(l.Findings, at.Errorf("drift: %s lacks %s, which %s sets; set it, or list it as deliberate", name, variable, production.EnvFile))
		case !slices.Contains(real, variable):
			l.Findings = append(l.Findings, at.Errorf("drift: %s has %s, which %s lacks; remove it, or list it as deliberate", name, variable, production.EnvFile))
		}
	}
	if len(l.Findings) == before {
		l.Checked = append(l.Checked, fmt.Sprintf("%s: %s has the variables of %s", at.File, name, production.EnvFile))
	}
	return nil
}

func beside(at conf.Pos, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(at.File), path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
