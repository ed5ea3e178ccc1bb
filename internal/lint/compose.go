package lint

import (
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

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

func (l *Linter) checkCompose(file *conf.Node) error {
	absolute, _ := filepath.Abs(file.Pos.File)
	if l.composed[absolute] {
		return nil
	}
	l.composed[absolute] = true
	services, included := file.Get("services"), entries(file.Get("include"))
	if len(services.Keys())+len(included) == 0 {
		return file.Pos.Errorf("this compose file has no services")
	}
	exposed := false
	for i, name := range services.Keys() {
		layers, err := withBases(file, services.Get(name), nil)
		if err != nil {
			return err
		}
		found := exposures(name, layers)
		l.Findings, exposed = append(l.Findings, found...), exposed || len(found) > 0
		if err := l.compareCompose(services.Pairs[i].Key, layers); err != nil {
			return err
		}
	}
	if !exposed {
		l.Checked = append(l.Checked, file.Pos.File+": no port is published beyond loopback")
	}
	for _, include := range included {
		for _, path := range pathOf(include).Each() {
			other, err := readBeside(path)
			if err == nil {
				err = l.checkCompose(other)
			}
			if err != nil {
				return err
			}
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
		if file, err = readBeside(path); err != nil {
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

func exposures(name string, layers []*conf.Node) (found []error) {
	for _, service := range layers {
		if mode := service.Get("network_mode"); mode != nil && withDefaults(mode.Text) == "host" {
			found = append(found, mode.Pos.Errorf("%s uses the host's network, so whatever it listens on is published", name))
		}
		for _, port := range entries(service.Get("ports")) {
			if !onLoopback(port) {
				found = append(found, port.Pos.Errorf("%s publishes %s beyond loopback; give it the host address 127.0.0.1", name, port.Flow()))
			}
		}
	}
	return found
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
	file, err := conf.ReadFile(beside(path.Pos, withDefaults(path.Text)))
	return file, path.Pos.Wrap(err)
}

var interpolation = regexp.MustCompile(`\$\{\w+(?::?-([^}]*)|[^}]*)\}|\$\w+`)

// withDefaults reads text as Compose would with no variable set.
func withDefaults(text string) string { return interpolation.ReplaceAllString(text, "$1") }

func onLoopback(port *conf.Node) bool {
	host := ""
	if ip := port.Get("host_ip"); ip != nil {
		host = withDefaults(ip.Text)
	} else if parts := strings.Split(withDefaults(port.Text), ":"); len(parts) > 2 {
		host = strings.Join(parts[:len(parts)-2], ":")
	}
	return net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

func (l *Linter) compareCompose(name *conf.Node, layers []*conf.Node) error {
	var settings struct {
		Production *conf.Node `key:"production,required"`
	}
	if node := layers[0].Get("x-faultproxy"); node != nil {
		if err := (conf.Decoder{}).Decode(node, &settings); err != nil {
			return err
		}
	} else if name.Text != l.Service {
		return nil
	}
	var names []string
	for _, service := range layers {
		own, err := composeVariables(service)
		if err != nil {
			return err
		}
		names = append(names, own...)
	}
	return l.compare(name.Text, name.Pos, names, settings.Production)
}

func composeVariables(service *conf.Node) (names []string, err error) {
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
		names = append(names, name)
	}
	for _, file := range entries(service.Get("env_file")) {
		path := beside(file.Pos, withDefaults(pathOf(file).Text))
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
