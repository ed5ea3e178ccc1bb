package conf

import (
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
)

// Found returns what the path gives in doc: one value for a singular path (nil if it is absent),
// and otherwise the list of matches. It builds about so many values at most, and leaves out the rest.
func (p Path) Found(doc Document, most int) *Node {
	matches := &Node{Kind: List}
	search(doc, p.query.Query().Segments(), func(found func(most int) *Node) bool {
		match := found(most)
		matches.Items = append(matches.Items, match)
		most -= match.count()
		return most > 0
	})
	switch {
	case !p.Singular():
		return matches
	case len(matches.Items) == 0:
		return nil
	}
	return matches.Items[0]
}

// search goes down by names and indexes in the text itself. The JSONPath library needs a tree for the
// rest, so it is given a list one element at a time where that comes to the same.
func search(doc Document, segments []*spec.Segment, yield func(found func(most int) *Node) bool) {
	rest := jsonpath.New(spec.Query(true, segments...))
	if strings.Count(rest.String(), "$") == 1 { // no filter looks back at the root
		for len(segments) > 0 && spec.Query(true, segments[0]).Singular() != nil {
			doc, segments = doc.child(segments[0].Selectors()[0]), segments[1:]
			if doc == "" {
				return
			}
		}
		if len(segments) == 0 {
			yield(doc.Tree)
			return
		}
		rest = jsonpath.New(spec.Query(true, segments...))
	}
	wanted := true
	searchTree := func(tree *Node) {
		for _, match := range (Path{query: rest}).Select(tree) {
			wanted = wanted && yield(func(int) *Node { return match })
		}
	}
	if doc.Kind() != List || strings.Count(rest.String(), "$") > 1 || !treatsElementsAlike(segments[0]) {
		doc.WithTree(searchTree)
		return
	}
	for element := range doc.Items {
		element.WithTree(func(tree *Node) { searchTree(&Node{Kind: List, Items: []*Node{tree}}) })
		if !wanted {
			return
		}
	}
}

func treatsElementsAlike(segment *spec.Segment) bool {
	switch segment.Selectors()[0].(type) {
	case spec.Index, spec.SliceSelector:
		return false
	}
	return len(segment.Selectors()) == 1
}

// child returns "" if there is none. It reads a repeated key as JSON decoders do.
func (d Document) child(step spec.Selector) (found Document) {
	switch s := step.(type) {
	case spec.Name:
		for key, value := range d.Members {
			if key == string(s) {
				found = value
			}
		}
	case spec.Index:
		if s < 0 {
			for range d.Items {
				s++
			}
		}
		for item := range d.Items {
			if s == 0 {
				return item
			}
			s--
		}
	}
	return found
}
