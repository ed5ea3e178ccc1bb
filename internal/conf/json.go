package conf

import (
	"bytes"
	"encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

func needsNoEscape(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' })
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

// exact returns a number's value, or nil if its exponent is too large to work with.
func (n *Node) exact() *big.Rat {
	if _, exponent, _ := strings.Cut(strings.ToLower(n.Text), "e"); len(exponent) > 5 {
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
	if needsNoEscape(text) {
		return append(append(append(b, '"'), text...), '"')
	}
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

// Canonical is a text that just the values which are Equal have in common.
func (n *Node) Canonical() string {
	var parts []string
	switch n.JSONType() {
	case "number":
		if exact := n.exact(); exact != nil {
			return exact.String()
		}
	case "array":
		for _, item := range n.Items {
			parts = append(parts, item.Canonical())
		}
		return "[" + strings.Join(parts, ",") + "]"
	case "object":
		for _, p := range n.Pairs {
			parts = append(parts, strconv.Quote(p.Key.Text)+":"+p.Value.Canonical())
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return n.JSON()
}

// Equal compares two values as JSON: types are strict, and key order is free.
func (n *Node) Equal(other *Node) bool {
	if other == nil || n.JSONType() != other.JSONType() {
		return false
	}
	switch n.JSONType() {
	case "number":
		a, b := n.exact(), other.exact()
		return n.Text == other.Text || a != nil && b != nil && a.Cmp(b) == 0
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
