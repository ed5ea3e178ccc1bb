package conf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	maxFileSize = 16 << 20
	// With aliases written out:
	maxValues = 2_000_000
	maxText   = 64 << 20
)

// ReadFile parses a YAML or JSON file. An empty file is a Null node.
func ReadFile(path string) (*Node, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads one YAML document, with its aliases and merge keys resolved.
func Parse(file string, data []byte) (*Node, error) {
	root := &Node{Pos: Pos{file, 1, 1}}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil && json.Valid(data) { // YAML lacks a few of JSON's forms, such as surrogate pairs
			return parseJSONFile(file, data)
		} else if err != nil {
			return nil, syntaxError(file, data, err)
		}
		c := converter{file: file, open: map[*yaml.Node]bool{}}
		n, err := c.convert(doc.Content[0])
		switch {
		case err != nil:
			return nil, err
		case n.Kind == Null:
		case root.Kind != Null:
			return nil, n.Pos.Errorf("a second document starts here; a file holds one")
		default:
			root = n
		}
	}
}

func parseJSONFile(file string, data []byte) (*Node, error) {
	if CountValues(data) > maxValues {
		return nil, Pos{File: file}.Errorf("the file holds over %d values", maxValues)
	}
	root, err := ParseJSON(data)
	if err == nil {
		root.placeIn(file)
	}
	return root, err
}

func (n *Node) placeIn(file string) {
	n.Pos.File = file
	for _, item := range n.Items {
		item.placeIn(file)
	}
	for _, p := range n.Pairs {
		p.Key.placeIn(file)
		p.Value.placeIn(file)
	}
}

var (
	quotedText       = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'`)
	variableInBraces = regexp.MustCompile(`\$\{[^}]*\}?`)
)

func syntaxError(file string, data []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Pos{File: file}.Wrap(err)
	}
	pos := Pos{file, load.Mark.Line, load.Mark.Column}
	lines := strings.Split(string(data), "\n")
	if pos.Line < 1 || pos.Line > len(lines) {
		return pos.Errorf("%s", load.Message)
	}
	line := lines[pos.Line-1]
	if name := variableInBraces.FindString(quotedText.ReplaceAllString(line, "")); name != "" && strings.Contains(load.ContextMsg, "flow") {
		return pos.Errorf("inside { } or [ ], YAML takes the braces of %s for its own; put the whole value in quotes", name)
	}
	if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
		return pos.Errorf("this line is indented with a tab; YAML needs spaces")
	}
	if load.ContextMsg != "" && load.ContextMark.Line != pos.Line {
		return pos.Errorf("%s (%s that starts on line %d)", load.Message, load.ContextMsg, load.ContextMark.Line)
	}
	return pos.Errorf("%s", load.Message)
}

type converter struct {
	file         string
	values, text int

	open map[*yaml.Node]bool
}

func (c *converter) convert(y *yaml.Node) (*Node, error) {
	n := &Node{Pos: Pos{c.file, y.Line, y.Column}}
	c.values, c.text = c.values+1, c.text+len(y.Value)
	if c.values > maxValues {
		return nil, n.Pos.Errorf("the file holds over %d values once its aliases are written out", maxValues)
	}
	if c.text > maxText {
		return nil, n.Pos.Errorf("the file holds over %d MiB of text once its aliases are written out", maxText>>20)
	}
	switch y.Kind {
	case yaml.AliasNode:
		if c.open[y.Alias] {
			return nil, n.Pos.Errorf("anchor %q contains itself", y.Value)
		}
		c.open[y.Alias] = true
		defer delete(c.open, y.Alias)
		return c.convert(y.Alias)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			child, err := c.convert(item)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, child)
		}
	case yaml.MappingNode:
		n.Kind = Map
		return n, c.fillMap(n, y.Content)
	default:
		n.Text, n.Plain = y.Value, y.Style == 0
		if y.ShortTag() != "!!null" {
			n.Kind = Scalar
		}
	}
	return n, nil
}

func (c *converter) fillMap(n *Node, content []*yaml.Node) error {
	seen := map[string]Pos{}
	var merged []Pair
	for i := 0; i < len(content); i += 2 {
		key, err := c.convert(content[i])
		if err != nil {
			return err
		}
		value, err := c.convert(content[i+1])
		if err != nil {
			return err
		}
		switch first, repeated := seen[key.Text]; {
		case key.Kind > Scalar:
			return key.Pos.Errorf("a key must be text, not %s", key.Kind)
		case key.Plain && key.Text == "<<":
			for _, source := range value.Each() {
				if source.Kind != Map {
					return key.Pos.Wrap(fmt.Errorf("<< merges maps, not %s", source.Kind))
				}
				merged = append(merged, source.Pairs...)
			}
		case repeated:
			return key.Pos.Errorf("%q is already set on line %d", key.Text, first.Line)
		default:
			seen[key.Text] = key.Pos
			n.Pairs = append(n.Pairs, Pair{key, value})
		}
	}
	for _, p := range merged {
		if _, set := seen[p.Key.Text]; !set {
			seen[p.Key.Text] = p.Key.Pos
			n.Pairs = append(n.Pairs, p)
		}
	}
	return nil
}
