package conf

import (
	"fmt"
	"strings"
)

// Lookup gives the value of ${name}, or says why there is none.
type Lookup func(name string) (*Node, error)

// AsText is how a value reads inside other text.
func (n *Node) AsText() string {
	if n.Kind == Scalar {
		return n.Text
	}
	return n.JSON()
}

// Expand puts values in place of each ${name}, passing them through quote if
// that is not nil. Without a Lookup, text is taken literally.
func (d Decoder) Expand(text string, quote func(string) string) (string, error) {
	if d.Lookup == nil || !strings.Contains(text, "$") {
		return text, nil
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		switch {
		case !found:
			return out.String(), nil
		case strings.HasPrefix(after, "{"):
			name, rest, closed := strings.Cut(after[1:], "}")
			if !closed {
				return "", fmt.Errorf("${%s has no closing }; write $$ for a dollar sign", name)
			}
			value, err := d.Lookup(name)
			if err != nil {
				return "", err
			}
			if quote != nil {
				out.WriteString(quote(value.AsText()))
			} else {
				out.WriteString(value.AsText())
			}
			text = rest
		default:
			out.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
		}
	}
}

// Resolve returns n with every variable put in. An unquoted value that is one
// variable and nothing else takes that variable's JSON type.
func (d Decoder) Resolve(n *Node) (*Node, error) {
	if d.Lookup == nil {
		return n, nil
	}
	out := &Node{Kind: n.Kind, Pos: n.Pos}
	if name, ok := strings.CutPrefix(n.Text, "${"); ok && n.Plain && strings.Index(name, "}") == len(name)-1 && name != "" {
		value, err := d.Lookup(name[:len(name)-1])
		if err != nil {
			return nil, n.Pos.Wrap(err)
		}
		*out = *value
		out.Pos = n.Pos
		return out, nil
	}
	var err error
	out.Text, err = d.Expand(n.Text, nil)
	if err != nil {
		return nil, n.Pos.Wrap(err)
	}
	out.Plain = n.Plain && out.Text == n.Text
	for _, item := range n.Items {
		item, err = d.Resolve(item)
		if err != nil {
			return nil, err
		}
		out.Items = append(out.Items, item)
	}
	for _, p := range n.Pairs {
		p.Key, err = d.Resolve(p.Key)
		if err != nil {
			return nil, err
		}
		p.Value, err = d.Resolve(p.Value)
		if err != nil {
			return nil, err
		}
		out.Pairs = append(out.Pairs, p)
	}
	return out, nil
}

// Value is any JSON value, with its variables put in.
type Value struct{ *Node }

// DecodeNode implements Decodable.
func (v *Value) DecodeNode(d Decoder, n *Node) (err error) {
	v.Node, err = d.Resolve(n)
	return err
}

// EncodeNode implements Encodable.
func (v Value) EncodeNode() *Node { return v.Node }
