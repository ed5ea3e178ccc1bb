package lint

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// mergedService is a service as written in a list of files, and what is left of it once they are merged.
type mergedService struct {
	layers map[*conf.Node][]*conf.Node // for each file, the service and those that it extends
	all    []*conf.Node                // the layers of every file
	kept   map[*conf.Node]bool         // the ports, variables and other entries that the merge keeps
	owner  *conf.Node                  // the file whose x-faultproxy applies, or else the first with the service
}

// merge asks compose-go which entries of a service survive extends and overrides.
//
// compose-go keeps no positions, quotes values in its errors, and refuses a port whose variable is unset. So it
// merges an outline of the files, where a number stands for each entry. It sees no value, and no path to open.
func (l *Linter) merge(name string, files []*conf.Node) (*mergedService, error) {
	service := &mergedService{layers: map[*conf.Node][]*conf.Node{}, kept: map[*conf.Node]bool{}}
	o := outline{tags: l.tags}
	var details types.ConfigDetails
	for i, file := range files {
		if own := file.Get("services").Get(name); own != nil {
			layers, err := withBases(file, own, nil)
			if err != nil {
				return nil, err
			}
			service.layers[file], service.all = layers, append(service.all, layers...)
		}
		content, err := yaml.Marshal(o.file(i, file, service.layers[file]))
		if err != nil {
			return nil, file.Pos.Wrap(err)
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file.Pos.File, Content: content})
	}
	project, err := loader.LoadWithContext(context.Background(), details, func(options *loader.Options) {
		options.SetProjectName("lint", true)
		options.SkipValidation, options.SkipConsistencyCheck, options.SkipNormalization = true, true, true
		options.SkipInterpolation, options.SkipResolveEnvironment, options.SkipResolveLabels = true, true, true
		options.SkipInclude, options.ResolvePaths = true, false
	})
	if err != nil {
		return nil, service.all[0].Pos.Errorf("cannot merge %s: %w", name, err)
	}
	for _, number := range numbersIn(project.Services[outlined]) {
		if i, err := strconv.Atoi(number); err == nil {
			service.kept[o.entries[i]] = true
		}
	}
	for _, file := range files {
		if layers := service.layers[file]; layers != nil && (service.owner == nil || service.kept[layers[0].Get("x-faultproxy")]) {
			service.owner = file
		}
	}
	return service, nil
}

// outlined is the service's name in an outline.
const outlined = "service"

func numbersIn(service types.ServiceConfig) []string {
	numbers := []string{service.NetworkMode, fmt.Sprint(service.Extensions["x-faultproxy"])}
	for _, port := range service.Ports {
		numbers = append(numbers, port.Name)
	}
	for _, file := range service.EnvFiles {
		numbers = append(numbers, file.Path)
	}
	for _, value := range service.Environment {
		if value != nil {
			numbers = append(numbers, *value)
		}
	}
	return numbers
}

// outline writes the shape and tags of a service, and numbers its entries.
type outline struct {
	entries []*conf.Node
	tags    map[string]map[conf.Pos]string
}

func (o *outline) file(index int, file *conf.Node, layers []*conf.Node) *yaml.Node {
	services, name := o.tagged(file.Get("services"), yamlMap()), outlined
	for i, layer := range layers {
		service := o.service(layer)
		if node := layer.Get("x-faultproxy"); node != nil && i == 0 { // extends does not pass it on
			put(service, "x-faultproxy", o.tagged(node, o.number(node)))
		}
		base := fmt.Sprintf("base-%d-%d", index, i)
		if i < len(layers)-1 {
			put(service, "extends", yamlText(base))
		}
		if i == 0 {
			service = o.tagged(layer, service)
		}
		put(services, name, service)
		name = base
	}
	// The name keeps the project from being empty when every service is reset.
	return yamlMap(yamlText("name"), yamlText("lint"), yamlText("services"), services)
}

func (o *outline) service(layer *conf.Node) *yaml.Node {
	service := yamlMap()
	if mode := layer.Get("network_mode"); mode != nil && mode.Kind != conf.Null {
		put(service, "network_mode", o.tagged(mode, o.number(mode)))
	}
	ports, files := yamlList(), yamlList()
	for _, port := range entries(layer.Get("ports")) {
		number := o.number(port)
		target := &yaml.Node{Kind: yaml.ScalarNode, Value: number.Value} // Compose tells ports apart by target
		ports.Content = append(ports.Content, o.tagged(port, yamlMap(yamlText("name"), number, yamlText("target"), target)))
	}
	for _, file := range entries(layer.Get("env_file")) {
		files.Content = append(files.Content, o.tagged(file, o.number(file)))
	}
	put(service, "ports", o.tagged(layer.Get("ports"), ports))
	put(service, "env_file", o.tagged(layer.Get("env_file"), files))
	if environment := layer.Get("environment"); environment != nil {
		put(service, "environment", o.tagged(environment, o.environment(environment)))
	}
	return service
}

// environment stays a list or a map, since Compose can reset a single variable only in a map.
func (o *outline) environment(node *conf.Node) *yaml.Node {
	if node.Kind == conf.List {
		list := yamlList()
		for _, item := range node.Items {
			if name, _, _ := strings.Cut(item.Text, "="); variableName.MatchString(name) {
				list.Content = append(list.Content, o.tagged(item, yamlText(name+"="+o.number(item).Value)))
			}
		}
		return list
	}
	var names []string
	variables := yamlMap()
	for _, p := range node.Pairs {
		if name, _, _ := strings.Cut(p.Key.Text, "="); variableName.MatchString(name) && !slices.Contains(names, name) {
			names = append(names, name)
			put(variables, name, o.tagged(p.Value, o.number(p.Key)))
		}
	}
	return variables
}

func (o *outline) number(entry *conf.Node) *yaml.Node {
	o.entries = append(o.entries, entry)
	return yamlText(strconv.Itoa(len(o.entries) - 1))
}

// tagged gives out the !reset or !override of source, if it has one.
func (o *outline) tagged(source *conf.Node, out *yaml.Node) *yaml.Node {
	if source == nil {
		return out
	}
	path := source.Pos.File
	if o.tags[path] == nil {
		o.tags[path] = readTags(path)
	}
	if tag := o.tags[path][source.Pos]; tag != "" {
		out.Tag = tag
	}
	return out
}

// readTags finds the tags that conf leaves out. conf has accepted the file, so one that is not YAML is JSON, and has none.
func readTags(path string) map[conf.Pos]string {
	tags := map[conf.Pos]string{}
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		if node.Tag == "!reset" || node.Tag == "!override" {
			tags[conf.Pos{File: path, Line: node.Line, Col: node.Column}] = node.Tag
		}
		for _, child := range node.Content {
			walk(child)
		}
	}
	data, _ := conf.ReadBytes(path)
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return tags
		}
		walk(&document)
	}
}

func yamlText(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}

func yamlList() *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode} }

func yamlMap(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func put(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, yamlText(key), value)
}
