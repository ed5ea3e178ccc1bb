package checks

import (
	"cmp"
	"slices"
	"strconv"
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
	s.Node = n
	if slices.Contains(typesOf(n), "any") {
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
func judgeShape(f *findings, shape *conf.Node, value conf.Document, path string) {
	const toShow = 200
	depart := func(wanted string) {
		shown := value.Tree(toShow)
		f.add(shape.Pos, path+wanted, "it is "+shown.JSON()+" ("+shown.JSONType()+")")
	}
	switch {
	case len(*f) >= mostDepartures:
	case shape.Kind <= conf.Scalar:
		got := value.Tree(1).JSONType()
		if !slices.ContainsFunc(typesOf(shape), func(name string) bool {
			return name == got || name == "any" || name == "integer" && got == "number" && !strings.ContainsAny(string(value), ".eE")
		}) {
			depart(" to be " + shape.Text)
		}
	case shape.Kind != value.Kind():
		depart(" to be an " + shape.JSONType())
	case shape.Kind == conf.Map:
		judgeKeys(f, shape, value, path)
	default:
		count := 0
		for item := range value.Items {
			if len(shape.Items) == 0 {
				f.add(shape.Pos, path+" to be empty", "it is "+value.Tree(toShow).JSON())
				return
			}
			judgeShape(f, shape.Items[0], item, path+"["+strconv.Itoa(count)+"]")
			count++
		}
		if count == 0 && len(shape.Items) > 0 {
			f.add(shape.Pos, path+" to have elements whose shape can be checked", "it is empty")
		}
	}
}

func judgeKeys(f *findings, shape *conf.Node, value conf.Document, path string) {
	missing := slices.DeleteFunc(slices.Clone(shape.Pairs), func(p conf.Pair) bool { return p.Key.Text == "*" || strings.HasSuffix(p.Key.Text, "?") })
	for key := range value.Members {
		missing = slices.DeleteFunc(missing, func(p conf.Pair) bool { return p.Key.Text == key })
	}
	for _, p := range missing {
		f.add(p.Key.Pos, path+"."+p.Key.Text, "it is missing")
	}
	for key, member := range value.Members {
		if own := cmp.Or(shape.Get(key), shape.Get(key+"?"), shape.Get("*")); own != nil {
			judgeShape(f, own, member, path+"."+key)
		} else if len(*f) < mostDepartures {
			f.add(shape.Pos, "only the listed keys in "+path, "it also has "+key)
		}
	}
}
