package conf

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
)

// Path is an RFC 9535 JSONPath query.
type Path struct {
	text  string
	query *jsonpath.Path
}

// ParsePath compiles a JSONPath.
func ParsePath(text string) (Path, error) {
	query, err := jsonpath.Parse(text)
	if err != nil {
		return Path{}, fmt.Errorf("%q is not a JSONPath such as $.items[0].name: %w", text, err)
	}
	for _, word := range quotedOrLong.FindAllStringSubmatch(text, -1) {
		if number, _ := strconv.ParseFloat(word[1], 64); number >= 1<<53 {
			return Path{}, fmt.Errorf("a filter cannot compare %s exactly, nor any number from 2^53 up; select the numbers, and check their list", word[1])
		}
	}
	return Path{text, query}, nil
}

var quotedOrLong = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\w.](\d{16,})`)

func (p Path) String() string { return p.text }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// Singular reports whether the path can select one value at most.
func (p Path) Singular() bool { return p.query.Query().Singular() != nil }

// decoded is n as encoding/json would give it, which is what the JSONPath library reads.
func (n *Node) decoded() any {
	switch n.JSONType() {
	case "boolean":
		return strings.EqualFold(n.Text, "true")
	case "number":
		return json.Number(n.Text)
	case "string":
		return n.Text
	case "array":
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.decoded()
		}
		return items
	case "object":
		members := make(map[string]any, len(n.Pairs))
		for _, p := range n.Pairs {
			members[p.Key.Text] = p.Value.decoded()
		}
		return members
	}
	return nil
}

// PathValue pairs a path with a value, as in `$.cause: not_registered`.
type PathValue struct {
	Path  Path
	Value *Node
	Pos   Pos
}

// PathValues is a map from JSONPath to JSON value, in the order written.
type PathValues []PathValue

// DecodeNode implements Decodable.
func (pv *PathValues) DecodeNode(d Decoder, n *Node) error {
	if n.Kind != Map || len(n.Pairs) == 0 {
		return n.Pos.Errorf("want a map from JSONPath to value, such as $.name: alpha")
	}
	*pv = nil
	for _, p := range n.Pairs {
		item := PathValue{Pos: p.Key.Pos}
		if err := d.Decode(p.Key, &item.Path); err != nil {
			return err
		}
		var err error
		item.Value, err = d.Resolve(p.Value)
		if err != nil {
			return err
		}
		*pv = append(*pv, item)
	}
	return nil
}

// EncodeNode implements Encodable.
func (pv PathValues) EncodeNode() *Node {
	n := &Node{Kind: Map}
	for _, item := range pv {
		n.Pairs = append(n.Pairs, Pair{String(item.Path.text), item.Value})
	}
	return n
}

// Found is Path.Found, as far as it takes to tell that from the wanted value and to show how it differs.
func (pv PathValue) Found(doc Document) *Node {
	const toShow = 1000
	return pv.Path.Found(doc, pv.Value.count()+toShow)
}

// Holds reports whether found, the result of Found, is the wanted value.
// A path with wildcards holds if its list of matches is, or its only match is.
func (pv PathValue) Holds(found *Node) bool {
	wantsNone := pv.Value.Kind == List && len(pv.Value.Items) == 0
	return pv.Value.Equal(found) || !wantsNone && !pv.Path.Singular() && len(found.Items) == 1 && pv.Value.Equal(found.Items[0])
}
