package conf

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,4})?$`)

// ParseJSON reads one JSON value, keeping the order of keys and the digits of numbers.
func ParseJSON(data []byte) (*Node, error) {
	// Unmarshal words the errors, and bounds the depth that readJSON recurses to.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return readJSON(decoder)
}

func readJSON(decoder *json.Decoder) (*Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch t := token.(type) {
	case string:
		return String(t), nil
	case json.Number:
		return &Node{Kind: Scalar, Text: t.String(), Plain: true}, nil
	case bool:
		return &Node{Kind: Scalar, Text: strconv.FormatBool(t), Plain: true}, nil
	case nil:
		return &Node{}, nil
	}
	n := &Node{Kind: List}
	for decoder.More() {
		item, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	if token == json.Delim('{') {
		for pair := range slices.Chunk(n.Items, 2) {
			n.Pairs = append(n.Pairs, Pair{pair[0], pair[1]})
		}
		n.Kind, n.Items = Map, nil
	}
	if _, err := decoder.Token(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return n, nil
}

// JSONType names the type that n has in JSON.
func (n *Node) JSONType() string {
	switch {
	case n.Kind != Scalar:
		return [...]string{Null: "null", List: "array", Map: "object"}[n.Kind]
	case !n.Plain:
	case strings.EqualFold(n.Text, "true"), strings.EqualFold(n.Text, "false"):
		return "boolean"
	case jsonNumber.MatchString(n.Text):
		return "number"
	}
	return "string"
}

// Number returns n's exact value, or nil if it is not a number.
func (n *Node) Number() *big.Rat {
	if n.JSONType() != "number" {
		return nil
	}
	value, _ := new(big.Rat).SetString(n.Text)
	return value
}

// JSON renders n as compact JSON.
func (n *Node) JSON() string { return string(n.appendJSON(nil)) }

func (n *Node) appendJSON(b []byte) []byte {
	switch n.JSONType() {
	case "null":
		return append(b, "null"...)
	case "boolean":
		return append(b, strings.ToLower(n.Text)...)
	case "number":
		return append(b, n.Text...)
	case "string":
		return appendQuoted(b, n.Text)
	case "array":
		b = append(b, '[')
		for _, item := range n.Items {
			b = append(item.appendJSON(b), ',')
		}
		return append(bytes.TrimSuffix(b, []byte{','}), ']')
	}
	b = append(b, '{')
	for _, p := range n.Pairs {
		b = append(appendQuoted(b, p.Key.Text), ':')
		b = append(p.Value.appendJSON(b), ',')
	}
	return append(bytes.TrimSuffix(b, []byte{','}), '}')
}

func appendQuoted(b []byte, text string) []byte {
	out := bytes.NewBuffer(b)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return out.Bytes()[:out.Len()-1]
}

// MarshalJSON implements json.Marshaler.
func (n *Node) MarshalJSON() ([]byte, error) { return n.appendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (n *Node) UnmarshalJSON(data []byte) error {
	parsed, err := ParseJSON(data)
	if err == nil {
		*n = *parsed
	}
	return err
}

// Equal compares two values as JSON: types are strict, and key order is free.
func (n *Node) Equal(other *Node) bool {
	if other == nil || n.JSONType() != other.JSONType() {
		return false
	}
	switch n.JSONType() {
	case "number":
		return n.Number().Cmp(other.Number()) == 0
	case "string":
		return n.Text == other.Text
	case "array":
		return slices.EqualFunc(n.Items, other.Items, (*Node).Equal)
	case "object":
		return len(n.Pairs) == len(other.Pairs) &&
			!slices.ContainsFunc(n.Pairs, func(p Pair) bool { return !p.Value.Equal(other.Get(p.Key.Text)) })
	}
	return n.JSON() == other.JSON()
}
