package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Shape is the form that a JSON value must have: a type's name (or several,
// as in string|null), [SHAPE] for a list of one or more, [] for an empty list,
// or a map of exactly these keys. A key that ends in ? may be absent, and the
// key * stands for all others.
type Shape struct{ *conf.Node }

var shapeTypes = []string{"string", "number", "integer", "boolean", "null", "array", "object", "any"}

// DecodeNode implements conf.Decodable.
func (s *Shape) DecodeNode(_ conf.Decoder, n *conf.Node) error {
	if s.Node = n; slices.Contains(typesOf(n), "any") {
		return n.Pos.Errorf("any value has this shape, so it checks nothing")
	}
	return checkShape(n)
}

func typesOf(shape *conf.Node) []string {
	return strings.Split(strings.ReplaceAll(shape.Text, " ", ""), "|")
}

func checkShape(n *conf.Node) error {
	children := n.Items
	for _, p := range n.Pairs {
		children = append(children, p.Value)
	}
	if len(n.Items) > 1 {
		return n.Pos.Errorf("a list's shape is [SHAPE], which every element must have")
	}
	for _, name := range typesOf(n) {
		if n.Kind <= conf.Scalar && !slices.Contains(shapeTypes, name) {
			return n.Pos.Wrap(conf.Unknown("type", name, shapeTypes))
		}
	}
	for _, child := range children {
		if err := checkShape(child); err != nil {
			return err
		}
	}
	return nil
}

// mostDepartures is how many are reported for one value.
const mostDepartures = 10

// judgeShape adds a finding for each place where value departs from shape.
func judgeShape(f *findings, shape, value *conf.Node, path string) {
	if len(*f) >= mostDepartures {
		return
	}
	got := value.JSONType()
	switch {
	case shape.Kind <= conf.Scalar:
		if !slices.ContainsFunc(typesOf(shape), func(name string) bool {
			return name == got || name == "any" || name == "integer" && got == "number" && !strings.ContainsAny(value.Text, ".eE")
		}) {
			f.add(shape.Pos, path+" to be "+shape.Text, "it is "+value.JSON()+" ("+got+")")
		}
	case shape.Kind != value.Kind:
		f.add(shape.Pos, path+" to be an "+shape.JSONType(), "it is "+value.JSON()+" ("+got+")")
	case shape.Kind == conf.Map:
		judgeKeys(f, shape, value, path)
	case len(shape.Items) == 0 && len(value.Items) > 0:
		f.add(shape.Pos, path+" to be empty", "it is "+value.JSON())
	case len(shape.Items) > 0 && len(value.Items) == 0:
		f.add(shape.Pos, path+" to have elements whose shape can be checked", "it is empty")
	default:
		for i, item := range value.Items {
			judgeShape(f, shape.Items[0], item, fmt.Sprintf("%s[%d]", path, i))
		}
	}
}

func judgeKeys(f *findings, shape, value *conf.Node, path string) {
	for _, p := range shape.Pairs {
		if key := p.Key.Text; key != "*" && !strings.HasSuffix(key, "?") && value.Get(key) == nil {
			f.add(p.Key.Pos, path+"."+key, "it is missing")
		}
	}
	for _, p := range value.Pairs {
		key := p.Key.Text
		if i := slices.IndexFunc([]string{key, key + "?", "*"}, func(k string) bool { return shape.Get(k) != nil }); i < 0 {
			f.add(shape.Pos, "only the listed keys in "+path, "it also has "+key)
		} else {
			judgeShape(f, shape.Get([]string{key, key + "?", "*"}[i]), p.Value, path+"."+key)
		}
	}
}
