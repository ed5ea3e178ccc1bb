// Package conf reads the YAML or JSON that users write.
// It keeps each value's text and position, so that decoding is strict and errors point at a line.
package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Pos is a place in a file. A struct field of this type is filled on decoding.
type Pos struct {
	File      string
	Line, Col int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// Errorf returns an error at p.
func (p Pos) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

// Wrap places err at p, unless it is nil or has a place already.
func (p Pos) Wrap(err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	return &Error{p, err}
}

// Error is a mistake in the user's input.
type Error struct {
	Pos Pos
	Err error
}

func (e *Error) Error() string {
	if e.Pos.File == "" {
		return e.Err.Error()
	}
	return e.Pos.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Kind is the form of a Node.
type Kind int

// The forms of a Node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string { return [...]string{"nothing", "text", "a list", "a map"}[k] }

// Node is one value as it was typed. Nodes are never changed once built.
type Node struct {
	Kind  Kind
	Pos   Pos
	Text  string
	Plain bool // unquoted, so it may be a number or a boolean
	Items []*Node
	Pairs []Pair
}

// Pair is one entry of a map.
type Pair struct{ Key, Value *Node }

// String returns a node that is text whatever it looks like.
func String(text string) *Node { return &Node{Kind: Scalar, Text: text} }

// Get returns the value of a map's key, or nil.
func (n *Node) Get(key string) *Node {
	if n != nil {
		for _, p := range n.Pairs {
			if p.Key.Text == key {
				return p.Value
			}
		}
	}
	return nil
}

// With returns the map n with key set. A nil n is an empty map, in value's place.
func (n *Node) With(key string, value *Node) *Node {
	out := Node{Kind: Map, Pos: value.Pos}
	if n != nil {
		out = *n
	}
	out.Pairs = slices.Clone(out.Pairs)
	if i := slices.IndexFunc(out.Pairs, func(p Pair) bool { return p.Key.Text == key }); i >= 0 {
		out.Pairs[i].Value = value
	} else {
		out.Pairs = append(out.Pairs, Pair{&Node{Kind: Scalar, Text: key, Pos: value.Pos}, value})
	}
	return &out
}

// Split divides a map into the entries with one of the keys and the rest.
func (n *Node) Split(keys ...string) (named, rest *Node) {
	named, rest = &Node{Kind: Map, Pos: n.Pos}, &Node{Kind: Map, Pos: n.Pos}
	for _, p := range n.Pairs {
		if slices.Contains(keys, p.Key.Text) {
			named.Pairs = append(named.Pairs, p)
		} else {
			rest.Pairs = append(rest.Pairs, p)
		}
	}
	return named, rest
}

// Keys returns a map's keys in the order written.
func (n *Node) Keys() []string {
	if n == nil {
		return nil
	}
	keys := make([]string, len(n.Pairs))
	for i, p := range n.Pairs {
		keys[i] = p.Key.Text
	}
	return keys
}

// Each returns a list's items, or n alone: one value stands for a list of one.
func (n *Node) Each() []*Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == List:
		return n.Items
	}
	return []*Node{n}
}

// Merge lays over on base: maps merge deeply, null unsets, the rest replaces.
func Merge(base, over *Node) *Node {
	if over.Kind != Map {
		return over
	}
	if base == nil || base.Kind != Map {
		base = &Node{Kind: Map, Pos: over.Pos}
	}
	out := &Node{Kind: Map, Pos: base.Pos}
	for _, p := range base.Pairs {
		if value := over.Get(p.Key.Text); value == nil {
			out.Pairs = append(out.Pairs, p)
		} else if value.Kind != Null {
			out.Pairs = append(out.Pairs, Pair{p.Key, Merge(p.Value, value)})
		}
	}
	for _, p := range over.Pairs {
		if base.Get(p.Key.Text) == nil && p.Value.Kind != Null {
			out.Pairs = append(out.Pairs, p)
		}
	}
	return out
}

// Unknown reports a name that is not among known, and offers the nearest.
func Unknown(what, name string, known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	best, distance := "", len(name)/3+2
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(k)); d < distance {
			best, distance = k, d
		}
	}
	const mostListed = 40
	switch {
	case best != "":
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, name, best)
	case len(known) == 0:
		return fmt.Errorf("unknown %s %q; none is defined", what, name)
	case len(known) > mostListed:
		known = append(known[:mostListed], "...")
	}
	return fmt.Errorf("unknown %s %q; choose from %s", what, name, strings.Join(known, ", "))
}

// count is how many values n has, itself included.
func (n *Node) count() int {
	count := 1
	for _, item := range n.Items {
		count += item.count()
	}
	for _, p := range n.Pairs {
		count += p.Value.count()
	}
	return count
}

// Size is about how much memory n takes.
func (n *Node) Size() int {
	const overhead = 120
	size := overhead + len(n.Text)
	for _, item := range n.Items {
		size += item.Size()
	}
	for _, p := range n.Pairs {
		size += p.Key.Size() + p.Value.Size()
	}
	return size
}
