package conf

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"
)

// Document is valid JSON as text. It is read in place, since a tree of nodes takes some 35 times the memory.
// It is walked here because json.Decoder, the one reader that keeps the order of keys, takes a microsecond for each token.
type Document string

// ParseDocument checks that data is one JSON value. The document shares data, which must not change while that is in use.
func ParseDocument(data []byte) (Document, error) {
	// This takes what encoding/json does, twice as fast. It also bounds the depth that readers recurse to.
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return "", json.Unmarshal(data, new(json.RawMessage))
	}
	return borrow(bytes.TrimSpace(data)), nil
}

func borrow(data []byte) Document { return Document(unsafe.String(unsafe.SliceData(data), len(data))) }

// ParseJSON reads one JSON value, keeping the order of keys and the digits of numbers.
func ParseJSON(data []byte) (*Node, error) {
	doc, err := ParseDocument(bytes.Clone(data))
	if err != nil {
		return nil, err
	}
	return doc.Tree(math.MaxInt), nil
}

// Tree returns the document as nodes, as far as its first so many values.
func (d Document) Tree(most int) *Node { return (&jsonReader{text: string(d), values: most}).value() }

// largeTrees lets large documents become trees only a few at a time, by their size as text.
var largeTrees = semaphore.NewWeighted(mostTreeText)

const mostTreeText = 8 << 20

// WithTree lends use the whole document as nodes.
func (d Document) WithTree(use func(*Node)) {
	const small = 64 << 10
	if size := int64(min(len(d), mostTreeText)); size > small {
		_ = largeTrees.Acquire(context.Background(), size) // those who have it wait for nothing else
		defer largeTrees.Release(size)
	}
	use(d.Tree(math.MaxInt))
}

// Kind is the form of the document's value.
func (d Document) Kind() Kind {
	switch d[0] {
	case '[':
		return List
	case '{':
		return Map
	case 'n':
		return Null
	}
	return Scalar
}

// Items yields the elements of a list, and nothing for any other value.
func (d Document) Items(yield func(Document) bool) {
	for r := (jsonReader{text: string(d), at: 1}); d.Kind() == List && r.next() != ']'; {
		if !yield(r.skip()) {
			return
		}
	}
}

// Members yields the keys and values of a map, and nothing for any other value.
func (d Document) Members(yield func(string, Document) bool) {
	for r := (jsonReader{text: string(d), at: 1}); d.Kind() == Map && r.next() != '}'; {
		if !yield(r.quoted(), r.skip()) {
			return
		}
	}
}

// CountValues is about how many values JSON has, or would have if it were valid.
func CountValues(data []byte) (values int) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values
}

type jsonReader struct {
	text   string
	at     int
	values int // that may still be built
}

// next skips to the next value or closing bracket.
func (r *jsonReader) next() byte {
	for r.text[r.at] <= ' ' || r.text[r.at] == ',' || r.text[r.at] == ':' {
		r.at++
	}
	return r.text[r.at]
}

func (r *jsonReader) takeUpTo(end int) (taken string) {
	taken, r.at = r.text[r.at:end], end
	return taken
}

func (r *jsonReader) value() *Node {
	r.values--
	n := new(Node)
	switch r.next() {
	case '"':
		n.Kind, n.Text = Scalar, r.quoted()
	case '[':
		n.Kind = List
		for r.at++; r.hasMore(']'); {
			n.Items = append(n.Items, r.value())
		}
	case '{':
		n.Kind = Map
		for r.at++; r.hasMore('}'); {
			n.Pairs = append(n.Pairs, Pair{String(r.quoted()), r.value()})
		}
	default:
		if word := r.skip(); word != "null" {
			n.Kind, n.Text, n.Plain = Scalar, string(word), true
		}
	}
	return n
}

// hasMore reports whether there is another element to build. It takes the bracket that says that there is not.
func (r *jsonReader) hasMore(closing byte) bool {
	if r.values <= 0 {
		return false
	}
	if r.next() == closing {
		r.at++
		return false
	}
	return true
}

// skip takes the next value whole.
func (r *jsonReader) skip() Document {
	first, text, end := r.next(), r.text, r.at
	if first != '"' && first != '[' && first != '{' {
		for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}' {
			end++
		}
		return Document(r.takeUpTo(end))
	}
	return r.takeToDepthZero(0)
}

// takeToDepthZero reads on until it is outside so many lists and maps, and outside any that it meets.
func (r *jsonReader) takeToDepthZero(depth int) Document {
	for text, end := r.text, r.at; ; end++ {
		switch text[end] {
		case '"':
			end = closingQuote(text, end)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth == 0 {
			return Document(r.takeUpTo(end + 1))
		}
	}
}

func closingQuote(text string, opening int) int {
	end := opening + 1
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return end
}

func (r *jsonReader) quoted() string {
	quoted := r.takeUpTo(closingQuote(r.text, r.at) + 1)
	if text := quoted[1 : len(quoted)-1]; !strings.Contains(text, `\`) && utf8.ValidString(text) {
		return text
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it is valid
	return text
}
