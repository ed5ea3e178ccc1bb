package lint

import (
	"net"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

func (l *Linter) checkCompose(file *conf.Node) error {
	services := file.Get("services")
	if len(services.Keys()) == 0 {
		return file.Pos.Errorf("this compose file has no services")
	}
	before := len(l.Findings)
	for _, p := range services.Pairs {
		if mode := p.Value.Get("network_mode"); mode != nil && withDefaults(mode.Text) == "host" {
			l.Findings = append(l.Findings, mode.Pos.Errorf("%s uses the host's network, so whatever it listens on is published", p.Key.Text))
		}
		for _, port := range p.Value.Get("ports").Each() {
			if !onLoopback(port) {
				l.Findings = append(l.Findings, port.Pos.Errorf("%s publishes %s beyond loopback; give it the host address 127.0.0.1", p.Key.Text, port.Flow()))
			}
		}
	}
	if len(l.Findings) == before {
		l.Checked = append(l.Checked, file.Pos.File+": no port is published beyond loopback")
	}
	for _, p := range services.Pairs {
		declared := p.Value.Get("x-faultproxy").Get("production")
		if declared == nil && p.Key.Text != l.Service {
			continue
		}
		names, err := composeVariables(p.Value)
		if err == nil {
			err = l.compare(p.Key.Text, p.Key.Pos, names, declared)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

func composeVariables(service *conf.Node) ([]string, error) {
	environment := service.Get("environment")
	names := environment.Keys()
	if environment != nil {
		for _, item := range environment.Items {
			name, _, _ := strings.Cut(item.Text, "=")
			names = append(names, name)
		}
	}
	for _, file := range service.Get("env_file").Each() {
		path := file
		if file.Kind == conf.Map && file.Get("path") != nil {
			path = file.Get("path")
		}
		if required := file.Get("required"); required != nil && required.Text == "false" && !exists(beside(file.Pos, withDefaults(path.Text))) {
			continue
		}
		more, err := envNames(beside(file.Pos, withDefaults(path.Text)))
		if err != nil {
			return nil, file.Pos.Wrap(err)
		}
		names = append(names, more...)
	}
	return names, nil
}
