// Package lint checks files without starting anything.
// It never shows a variable's value.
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
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Linter checks replays, topologies and compose files.
type Linter struct {
	Loader *replayfile.Loader
	// Service and Production, if set, ask for a comparison that the files do not declare.
	Service    string
	Production topology.Production

	// Checked says what was looked at, and Findings what is wrong in files that are valid.
	Checked  []string
	Findings []error

	seen     map[*topology.Topology]bool
	listed   map[string]bool                // the files that Check's paths name, by absolute path
	composed map[string]bool                // the lists of compose files that have been checked
	tags     map[string]map[conf.Pos]string // the YAML tags of each compose file
	asked    bool                           // the comparison with Production has been made
}

var composeName = regexp.MustCompile(`(?i)^(docker-compose|compose\.).*ya?ml$`)

// Check goes through files and folders. An error means that a file is not valid.
func (l *Linter) Check(paths []string) error {
	l.seen, l.composed = map[*topology.Topology]bool{}, map[string]bool{}
	l.listed, l.tags = map[string]bool{}, map[string]map[conf.Pos]string{}
	var files []string
	var errs []error
	for _, path := range paths {
		found, err := filesIn(path)
		files, errs = append(files, found...), append(errs, err)
	}
	for _, file := range files {
		l.listed[absolute(file)] = true
	}
	for _, file := range files {
		errs = appendNew(errs, l.checkFile(file))
	}
	if err := errors.Join(errs...); err != nil || l.Production.EnvFile == "" || l.asked {
		return Conceal(err, l.Loader.Env)
	}
	return fmt.Errorf("no file has a service %q to compare with %s", l.Service, l.Production.EnvFile)
}

// filesIn lists the topologies, compose files and replays that a path names.
func filesIn(path string) ([]string, error) {
	found, err := replayfile.List(path, func(file string) bool {
		return composeName.MatchString(filepath.Base(file)) || replayfile.IsTopologyName(file)
	})
	if info, statErr := os.Stat(path); err != nil || statErr == nil && !info.IsDir() {
		return found, err
	}
	replays, err := replayfile.Find([]string{path})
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
	case !isReplay && !replayfile.IsTopologyName(file) && (looksLikeCompose(node) || composeName.MatchString(filepath.Base(file))):
		return l.checkWithOverride(node)
	case !isReplay && (replayfile.IsTopologyName(file) || node.Kind == conf.Map && len(other.Pairs) == 0):
		top, err = l.Loader.LoadTopology(file)
		if err != nil {
			return err
		}
		l.Checked = append(l.Checked, file+": a valid topology")
	case node.Get("probe") != nil && node.Get("cases") == nil && node.Get("steps") == nil:
		r, err := l.Loader.LoadFile(file)
		if err != nil {
			return err
		}
		top, l.Checked = r.Topology, append(l.Checked, file+": a valid probe for a sweep, with no cases")
	default:
		replays, err := l.Loader.Load([]string{file})
		if err != nil {
			return err
		}
		// A variant differs on purpose, so production is compared with what it changes.
		top = replays[0].Topology
		if len(top.Variants) > 0 && top.Path != file {
			top, err = l.Loader.LoadTopology(top.Path)
			if err != nil {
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
	var found []error
	for _, variable := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(has, real)))) {
		switch _, deliberate := production.Deliberate[variable]; {
		case deliberate || service.IsBaseVariable(variable) && !slices.Contains(has, variable):
		case !slices.Contains(has, variable):
			found = append(found, at.Errorf("drift: %s lacks %s, which %s sets; set it, or list it as deliberate", name, variable, production.EnvFile))
		case !slices.Contains(real, variable):
			found = append(found, at.Errorf("drift: %s has %s, which %s lacks; remove it, or list it as deliberate", name, variable, production.EnvFile))
		}
	}
	l.Findings = appendNew(l.Findings, found...)
	if len(found) == 0 {
		l.passed(fmt.Sprintf("%s: %s has the variables of %s", at.File, name, production.EnvFile))
	}
	return nil
}

func (l *Linter) passed(line string) {
	if !slices.Contains(l.Checked, line) {
		l.Checked = append(l.Checked, line)
	}
}

// appendNew leaves out repeats, since a file may be reached in several ways.
func appendNew(errs []error, more ...error) []error {
	for _, err := range more {
		if err != nil && !slices.ContainsFunc(errs, func(e error) bool { return fmt.Sprint(e) == err.Error() }) {
			errs = append(errs, err)
		}
	}
	return errs
}

func absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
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
