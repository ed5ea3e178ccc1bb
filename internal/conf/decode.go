package conf

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Decoder fills typed values from nodes. It refuses keys that it does not know.
// A *Node field is left as typed, to be decoded once its variables have values.
type Decoder struct{ Lookup Lookup }

// Decodable is a type that reads itself from a node.
type Decodable interface {
	DecodeNode(d Decoder, n *Node) error
}

// Validator is a type that checks itself once it is decoded.
type Validator interface{ Validate() error }

// Decode fills the value that target points to.
func (d Decoder) Decode(n *Node, target any) error {
	return d.decode(n, reflect.ValueOf(target).Elem())
}

// DecodeFields fills a struct key by key, for a DecodeNode method that has
// dealt with its type's other forms.
func (d Decoder) DecodeFields(n *Node, target any) error {
	return d.decodeStruct(n, reflect.ValueOf(target).Elem())
}

func (d Decoder) decode(n *Node, v reflect.Value) error {
	if err := d.decodeUnchecked(n, v); err != nil {
		return n.Pos.Wrap(err)
	}
	if validator, ok := v.Addr().Interface().(Validator); ok {
		return n.Pos.Wrap(validator.Validate())
	}
	return nil
}

func (d Decoder) decodeUnchecked(n *Node, v reflect.Value) error {
	switch target := v.Addr().Interface().(type) {
	case **Node:
		*target = n
		return nil
	case Decodable:
		return target.DecodeNode(d, n)
	case encoding.TextUnmarshaler:
		text, err := d.Text(n)
		if err != nil {
			return err
		}
		return target.UnmarshalText([]byte(text))
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem())
	case reflect.Struct:
		return d.decodeStruct(n, v)
	case reflect.Map:
		return d.decodeMap(n, v)
	case reflect.Slice:
		items := n.Each()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := d.decode(item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	text, err := d.Text(n)
	if err != nil {
		return err
	}
	return setScalar(v, text)
}

// Text returns a scalar as typed, with its variables put in.
func (d Decoder) Text(n *Node) (string, error) {
	switch {
	case n.Kind == Null && n.Text == "":
		return "", n.Pos.Errorf("a value is missing here")
	case n.Kind > Scalar:
		return "", n.Pos.Errorf("want text here, not %s; quote text that holds \": \" or starts with { or [", n.Kind)
	}
	text, err := d.Expand(n.Text, nil)
	return text, n.Pos.Wrap(err)
}

func setScalar(v reflect.Value, text string) error {
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		duration, err := ParseDuration(text)
		v.SetInt(int64(duration))
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		word := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(text))
		if word < 0 {
			return fmt.Errorf("want true or false, not %q", text)
		}
		v.SetBool(word%2 == 1)
	case v.CanInt():
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil || number < 0 {
			return fmt.Errorf("want a whole number that is not negative, not %q", text)
		}
		v.SetInt(number)
	default:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) {
			return fmt.Errorf("want a number such as 0.5, not %q", text)
		}
		v.SetFloat(number)
	}
	return nil
}

func (d Decoder) decodeMap(n *Node, v reflect.Value) error {
	if n.Kind != Map {
		return fmt.Errorf("want a map here, not %s", n.Kind)
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Pairs)))
	for _, p := range n.Pairs {
		key, err := d.Expand(p.Key.Text, nil)
		if err != nil {
			return p.Key.Pos.Wrap(err)
		}
		value := reflect.New(v.Type().Elem()).Elem()
		if err := d.decode(p.Value, value); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key), value)
	}
	return nil
}

func (d Decoder) decodeStruct(n *Node, v reflect.Value) error {
	fields := Fields(v.Type())
	if pos := v.FieldByName("Pos"); pos.IsValid() {
		pos.Set(reflect.ValueOf(n.Pos))
	}
	if n.Kind != Map {
		long, err := longForm(n, fields)
		if err != nil {
			return err
		}
		n = long
	}
	for _, p := range n.Pairs {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == p.Key.Text })
		switch {
		case strings.HasPrefix(p.Key.Text, "x-"): // a place for anchors
			continue
		case i < 0 && len(fields) == 0:
			return p.Key.Pos.Errorf("there is nothing to set here; write true")
		case i < 0:
			return p.Key.Pos.Wrap(Unknown("key", p.Key.Text, keyNames(fields)))
		case p.Value.Kind == Null && p.Value.Text == "":
			return p.Key.Pos.Errorf("%q has no value", p.Key.Text)
		}
		if err := d.decode(p.Value, v.FieldByIndex(fields[i].index)); err != nil {
			if placed, ok := errors.AsType[*Error](err); ok && placed.Pos.File == "" {
				return fmt.Errorf("%s: %w", p.Key.Text, err) // there is no line to point at
			}
			return err
		}
	}
	for _, f := range fields {
		if f.Required && n.Get(f.Key) == nil {
			return n.Pos.Errorf("%q is required here", f.Key)
		}
	}
	return nil
}

// longForm turns a bare value into the map that it is short for.
func longForm(n *Node, fields []Field) (*Node, error) {
	empty := &Node{Kind: Map, Pos: n.Pos}
	short := slices.IndexFunc(fields, func(f Field) bool { return f.Short })
	takesText := short >= 0 && fields[short].Type.Kind() != reflect.Int64 && fields[short].Type.Kind() != reflect.Int
	switch {
	case n.Plain && strings.EqualFold(n.Text, "true") && !takesText:
		return empty, nil
	case short >= 0:
		return empty.With(fields[short].Key, n), nil
	case len(fields) == 0:
		return nil, n.Pos.Errorf("there is nothing to set here; write true")
	}
	return nil, n.Pos.Errorf("want a map here, not %s; its keys are %s", n.Kind, strings.Join(keyNames(fields), ", "))
}
