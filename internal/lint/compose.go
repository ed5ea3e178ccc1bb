package lint

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/sirupsen/logrus"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// compose-go logs each unset variable to logrus's global logger. Its option to stop that misses nested ones.
func init() { logrus.SetOutput(io.Discard) }

// looksLikeCompose tells a compose file of any name from a topology, whose services have run.
func looksLikeCompose(file *conf.Node) bool {
	anyHas := func(keys ...string) bool {
		return slices.ContainsFunc(file.Get("services").Keys(), func(name string) bool {
			found, _ := file.Get("services").Get(name).Split(keys...)
			return len(found.Pairs) > 0
		})
	}
	return file.Get("include") != nil || anyHas("image", "ports", "environment", "env_file", "network_mode", "extends") && !anyHas("run")
}

// checkWithOverride checks a file. If it is half of the pair that `docker compose` merges
// by default, and the other half is being checked too, it checks the two as one.
func (l *Linter) checkWithOverride(file *conf.Node) error {
	var pair []string
	for _, names := range [][]string{cli.DefaultFileNames, cli.DefaultOverrideFileNames} {
		i := slices.IndexFunc(names, func(name string) bool { return exists(beside(file.Pos, name)) })
		if i >= 0 && l.listed[absolute(beside(file.Pos, names[i]))] {
			pair = append(pair, beside(file.Pos, names[i]))
		}
	}
	own := slices.Index(pair, filepath.Clean(file.Pos.File))
	if len(pair) < 2 || own < 0 {
		return l.checkCompose(file)
	}
	other, err := conf.ReadFile(pair[1-own])
	if err != nil {
		return l.checkCompose(file) // the other file's own check reports the error
	}
	return l.checkCompose(slices.Insert([]*conf.Node{other}, own, file)...)
}

// checkCompose checks a file, with the overrides that follow it.
func (l *Linter) checkCompose(files ...*conf.Node) error {
	key := ""
	for _, file := range files {
		key += absolute(file.Pos.File) + "\x00"
	}
	if l.composed[key] {
		return nil
	}
	l.composed[key] = true
	var errs []error
	for _, file := range files {
		errs = appendNew(errs, l.checkServices(file, files))
	}
	return errors.Join(errs...)
}

// checkServices checks what file contributes to the merge of files, and what it includes.
func (l *Linter) checkServices(file *conf.Node, files []*conf.Node) error {
	services, included := file.Get("services"), entries(file.Get("include"))
	if len(services.Keys())+len(included) == 0 {
		return file.Pos.Errorf("this compose file has no services")
	}
	exposed := false
	for _, name := range services.Keys() {
		service, err := l.merge(name, files)
		if err != nil {
			return err
		}
		found, err := exposures(name, service.layers[file], service.kept)
		if err != nil {
			return err
		}
		l.Findings, exposed = appendNew(l.Findings, found...), exposed || len(found) > 0
		if file == service.owner {
			if err := l.compareCompose(name, service); err != nil {
				return err
			}
		}
	}
	if !exposed {
		l.passed(file.Pos.File + ": no port is published beyond loopback")
	}
	for _, include := range included {
		var others []*conf.Node
		for _, path := range pathOf(include).Each() {
			other, err := readBeside(path)
			if err != nil {
				return err
			}
			others = append(others, other)
		}
		if err := l.checkCompose(others...); err != nil {
			return err
		}
	}
	return nil
}

// withBases returns a service, followed by each that it extends.
func withBases(file, service *conf.Node, layers []*conf.Node) (_ []*conf.Node, err error) {
	if slices.ContainsFunc(layers, func(n *conf.Node) bool { return n.Pos == service.Pos }) {
		return nil, service.Pos.Errorf("this service extends itself")
	}
	layers = append(layers, service)
	extends := service.Get("extends")
	if extends == nil {
		return layers, nil
	}
	if path := extends.Get("file"); path != nil {
		file, err = readBeside(path)
		if err != nil {
			return nil, err
		}
	}
	name := extends.Text
	if named := extends.Get("service"); named != nil {
		name = named.Text
	}
	base := file.Get("services").Get(name)
	if base == nil {
		return nil, extends.Pos.Wrap(conf.Unknown("service", name, file.Get("services").Keys()))
	}
	return withBases(file, base, layers)
}

func exposures(name string, layers []*conf.Node, kept map[*conf.Node]bool) (found []error, err error) {
	for _, service := range layers {
		if mode := service.Get("network_mode"); kept[mode] {
			text, err := withDefaults(mode)
			if err != nil {
				return nil, err
			}
			if text == "host" {
				found = append(found, mode.Pos.Errorf("%s uses the host's network, so whatever it listens on is published", name))
			}
		}
		for _, port := range entries(service.Get("ports")) {
			if !kept[port] {
				continue
			}
			host, err := hostOf(port)
			if err != nil {
				return nil, err
			}
			if !net.ParseIP(strings.Trim(host, "[]")).IsLoopback() {
				found = append(found, port.Pos.Errorf("%s publishes %s beyond loopback; give it the host address 127.0.0.1", name, port.Flow()))
			}
		}
	}
	return found, nil
}

// entries is the items of a list that may be left empty, or be `!reset null`.
func entries(list *conf.Node) []*conf.Node {
	if list == nil || list.Kind == conf.Null || list.Text == "null" {
		return nil
	}
	return list.Each()
}

// pathOf reads an entry that is a path, or a map with one.
func pathOf(entry *conf.Node) *conf.Node {
	if path := entry.Get("path"); path != nil {
		return path
	}
	return entry
}

func readBeside(path *conf.Node) (*conf.Node, error) {
	text, err := withDefaults(path)
	if err != nil {
		return nil, err
	}
	file, err := conf.ReadFile(beside(path.Pos, text))
	return file, path.Pos.Wrap(err)
}

// withDefaults reads a value as Compose would with no variable set, except that a required variable is blank.
func withDefaults(value *conf.Node) (string, error) {
	const blank = "\x00" // ${NAME:?} refuses an empty value
	required := map[string]string{}
	for {
		text, err := template.Substitute(value.Text, func(name string) (string, bool) {
			text, set := required[name]
			return text, set
		})
		if err == nil {
			return strings.ReplaceAll(text, blank, ""), nil
		}
		missing, ok := errors.AsType[*template.MissingRequiredError](err)
		if !ok || required[missing.Variable] != "" { // compose-go's own error quotes the value
			return "", value.Pos.Errorf("want ${NAME} or ${NAME:-default} here, or $$ for a dollar sign")
		}
		required[missing.Variable] = blank
	}
}

// hostOf returns the address that a port is published on, if it has one.
func hostOf(port *conf.Node) (string, error) {
	if ip := port.Get("host_ip"); ip != nil {
		return withDefaults(ip)
	}
	text, err := withDefaults(port)
	parts := strings.Split(text, ":")
	return strings.Join(parts[:max(0, len(parts)-2)], ":"), err
}

func (l *Linter) compareCompose(name string, service *mergedService) error {
	var settings struct {
		Production *conf.Node `key:"production,required"`
	}
	if node := service.layers[service.owner][0].Get("x-faultproxy"); service.kept[node] {
		if err := (conf.Decoder{}).Decode(node, &settings); err != nil {
			return err
		}
	} else if name != l.Service {
		return nil
	}
	var names []string
	for _, layer := range service.all {
		own, err := composeVariables(layer, service.kept)
		if err != nil {
			return err
		}
		names = append(names, own...)
	}
	key, _ := service.owner.Get("services").Split(name)
	return l.compare(name, key.Pairs[0].Key.Pos, names, settings.Production)
}

func composeVariables(service *conf.Node, kept map[*conf.Node]bool) (names []string, err error) {
	var variables []*conf.Node
	if environment := service.Get("environment"); environment != nil {
		variables = slices.Clone(environment.Items)
		for _, p := range environment.Pairs {
			variables = append(variables, p.Key)
		}
	}
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable.Text, "=")
		if !variableName.MatchString(name) { // it may hold the value
			return nil, variable.Pos.Errorf("want NAME=value in a list, or NAME: value in a map")
		}
		if kept[variable] {
			names = append(names, name)
		}
	}
	for _, file := range entries(service.Get("env_file")) {
		if !kept[file] {
			continue
		}
		text, err := withDefaults(pathOf(file))
		if err != nil {
			return nil, err
		}
		path := beside(file.Pos, text)
		if required := file.Get("required"); required != nil && strings.EqualFold(required.Text, "false") && !exists(path) {
			continue
		}
		more, err := envNames(path)
		if err != nil {
			return nil, file.Pos.Wrap(err)
		}
		names = append(names, more...)
	}
	return names, nil
}
