package conf

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Encodable is a type that writes itself as a node.
type Encodable interface{ EncodeNode() *Node }

// Encode is the inverse of Decode. It leaves out zero fields, and picks a
// struct's short form where there is one.
func Encode(value any) *Node { return encode(reflect.ValueOf(value)) }

// EncodeFields writes a struct key by key.
func EncodeFields(value any) *Node {
	v := reflect.Indirect(reflect.ValueOf(value))
	n := &Node{Kind: Map}
	for _, f := range Fields(v.Type()) {
		if field := v.FieldByIndex(f.index); f.Required || !field.IsZero() {
			n.Pairs = append(n.Pairs, Pair{String(f.Key), encode(field)})
		}
	}
	return n
}

func encode(v reflect.Value) *Node {
	switch value := v.Interface().(type) {
	case *Node:
		return value
	case Encodable:
		return value.EncodeNode()
	case time.Duration:
		return String(FormatDuration(value))
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // ours cannot fail
		return String(string(text))
	}
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem())
	case reflect.String:
		return String(v.String())
	case reflect.Slice:
		n := &Node{Kind: List}
		for i := range v.Len() {
			n.Items = append(n.Items, encode(v.Index(i)))
		}
		return n
	case reflect.Map:
		values := map[string]*Node{}
		for key, value := range v.Seq2() {
			values[key.String()] = encode(value)
		}
		n := &Node{Kind: Map}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			n.Pairs = append(n.Pairs, Pair{String(key), values[key]})
		}
		return n
	case reflect.Struct:
		return shortForm(EncodeFields(v.Interface()), Fields(v.Type()))
	}
	return &Node{Kind: Scalar, Text: fmt.Sprint(v.Interface()), Plain: true}
}

func shortForm(n *Node, fields []Field) *Node {
	short := slices.IndexFunc(fields, func(f Field) bool { return f.Short })
	switch {
	case len(n.Pairs) == 1 && short >= 0 && fields[short].Key == n.Pairs[0].Key.Text && n.Pairs[0].Value.Kind != Map:
		return n.Pairs[0].Value
	case len(n.Pairs) == 0 && (short < 0 || fields[short].Type.Kind() == reflect.Int64):
		return &Node{Kind: Scalar, Text: "true", Plain: true}
	}
	return n
}

var (
	safeUnquoted = regexp.MustCompile(`^([A-Za-z/]|\d+(\.\d+)?[A-Za-z%])([\w ./*%-]*[\w/*%])?$`)
	yamlKeyword  = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|0[xob].*|[\d.]+e-?\d+)$`)
)

// Flow renders n as YAML on one line.
func (n *Node) Flow() string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, item.Flow())
	}
	for _, p := range n.Pairs {
		parts = append(parts, p.Key.Flow()+": "+p.Value.Flow())
	}
	switch {
	case n.Kind == List:
		return "[" + strings.Join(parts, ", ") + "]"
	case n.Kind == Map:
		return "{" + strings.Join(parts, ", ") + "}"
	case n.Kind == Scalar && isSafeUnquoted(n.Text):
		return n.Text
	}
	return n.JSON()
}

func isSafeUnquoted(text string) bool {
	return safeUnquoted.MatchString(text) && !yamlKeyword.MatchString(text)
}
