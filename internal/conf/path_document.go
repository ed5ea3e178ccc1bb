package conf

import (
	"math"
	"slices"
	"strings"

	"github.com/theory/jsonpath/spec"
)

// Found returns what the path gives in doc: one value for a singular path (nil if it is absent),
// and otherwise the list of matches. It builds about so many values at most, and leaves out the rest.
func (p Path) Found(doc Document, most int) *Node {
	matches := &Node{Kind: List}
	for _, at := range locate(doc, p.query.Query().Segments(), most) {
		if most > 0 {
			match := doc[at.start:at.end].Tree(most)
			matches.Items, most = append(matches.Items, match), most-match.count()
		}
	}
	switch {
	case !p.Singular():
		return matches
	case len(matches.Items) == 0:
		return nil
	}
	return matches.Items[0]
}

// place is where a value stands in a document's text. In a map, its key starts at entry.
type place struct{ entry, start, end int }

// locate finds the first so many matches, or more, in the order of their indexes and keys.
// It reads the text once, since the JSONPath library needs a tree. That is asked only about filters.
func locate(doc Document, segments []*spec.Segment, most int) []place {
	if len(segments) == 0 {
		return []place{{end: len(doc)}}
	}
	s := &search{jsonReader: jsonReader{text: string(doc)}, segments: segments, most: most}
	s.ways = append(make([]int, 0, 64), make([]int, len(segments)+1)...)
	s.ways[0] = 1
	for _, segment := range segments {
		for _, selector := range segment.Selectors() {
			filter, isFilter := selector.(*spec.FilterSelector)
			s.filters = s.filters || isFilter
			if isFilter && s.root == nil && strings.Contains(filter.String(), "$") {
				doc.WithTree(func(tree *Node) { s.root = tree.decoded() })
			}
		}
	}
	s.visit(0)
	return s.found
}

type search struct {
	jsonReader
	segments []*spec.Segment
	most     int
	filters  bool // the path has some
	root     any  // the whole document, if one of them looks back at it

	// ways has a row for each value that is being read, the innermost last.
	// A row's nth number is how many ways the first n segments lead to that value.
	ways    []int
	members []member // of the maps that are being read
	found   []place
}

// member is an entry of a map, with its part of what was found.
type member struct {
	key      string
	from, to int
}

// child names the value that is next. key is for a map's, and the others are for a list's.
type child struct {
	key           string
	index, length int // index is -1 in a map
}

func (s *search) row() []int { return s.ways[len(s.ways)-len(s.segments)-1:] }

// visit reads the next value, and takes its row off.
func (s *search) visit(entry int) {
	first, row, own := s.next(), s.row(), len(s.found)
	matches := row[len(s.segments)]
	for range matches {
		s.found = append(s.found, place{entry, s.at, 0})
	}
	switch goesOn := slices.ContainsFunc(row[:len(s.segments)], isSome); {
	case goesOn && first == '[':
		s.visitList()
	case goesOn && first == '{':
		s.visitMap()
	default:
		s.skip()
	}
	for i := range matches {
		s.found[own+i].end = s.at
	}
	s.ways = s.ways[:len(s.ways)-len(row)]
}

func isSome(count int) bool { return count > 0 }

func (s *search) visitList() {
	item, before := child{length: math.MaxInt}, len(s.found)
	if s.countsFromTheEnd() {
		item.length = 0
		for range Document(s.text[s.at:]).Items {
			item.length++
		}
	}
	last := s.lastIndex()
	for s.at++; s.next() != ']' && item.index <= last && len(s.found)-before < s.most; item.index++ {
		if s.enter(item) {
			s.visit(s.at)
		} else {
			s.skip()
		}
	}
	s.takeToDepthZero(1)
}

// lastIndex is the furthest that the path can reach in the list that is being read.
func (s *search) lastIndex() int {
	last := -1
	for i, segment := range s.segments {
		for _, selector := range segment.Selectors() {
			index, isIndex := selector.(spec.Index)
			if s.row()[i] > 0 && (!isIndex || index < 0 || segment.IsDescendant()) {
				return math.MaxInt
			} else if s.row()[i] > 0 {
				last = max(last, int(index))
			}
		}
	}
	return last
}

func (s *search) countsFromTheEnd() bool {
	for i, segment := range s.segments {
		for _, selector := range segment.Selectors() {
			index, _ := selector.(spec.Index)
			if _, isSlice := selector.(spec.SliceSelector); s.row()[i] > 0 && (isSlice || index < 0) {
				return true
			}
		}
	}
	return false
}

func (s *search) visitMap() {
	outer, before := len(s.members), len(s.found)
	for s.at++; s.next() != '}'; {
		entry, from := s.at, len(s.found)
		key := s.quoted()
		entered := s.enter(child{key: key, index: -1})
		if entered {
			s.visit(entry)
		} else {
			s.skip()
		}
		if len(s.found) > before && (entered || s.filters) { // or else it cannot take the place of one that matched
			s.members = append(s.members, member{key, from, len(s.found)})
		}
	}
	s.at++
	if own := s.members[outer:]; len(own) > 1 {
		s.sortFound(own, before)
	}
	s.members = s.members[:outer]
}

// sortFound orders a map's matches by key. Of a repeated key it keeps the last, as JSON decoders do.
func (s *search) sortFound(members []member, from int) {
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	unsorted := len(s.found)
	for i, m := range members {
		if i+1 == len(members) || members[i+1].key != m.key {
			s.found = append(s.found, s.found[m.from:m.to]...)
		}
	}
	s.found = slices.Delete(s.found, from, unsorted)
}

// enter adds a row for the next value, unless the path does not lead there.
func (s *search) enter(c child) bool {
	parent, picked, reached := s.row(), 0, false
	for i, segment := range s.segments {
		ways := picked
		if segment.IsDescendant() {
			ways += parent[i]
		}
		s.ways, picked, reached = append(s.ways, ways), 0, reached || ways > 0
		for _, selector := range segment.Selectors() {
			if parent[i] > 0 && s.selects(selector, c) {
				picked += parent[i]
			}
		}
	}
	s.ways = append(s.ways, picked)
	if !reached && picked == 0 {
		s.ways = s.ways[:len(s.ways)-len(parent)]
		return false
	}
	return true
}

func (s *search) selects(selector spec.Selector, c child) (selected bool) {
	switch by := selector.(type) {
	case spec.Name:
		return c.index < 0 && c.key == string(by)
	case spec.Index:
		return c.index >= 0 && (c.index == int(by) || c.index == c.length+int(by) && by < 0)
	case spec.SliceSelector:
		lower, upper := by.Bounds(c.length)
		if by.Step() > 0 {
			return lower <= c.index && c.index < upper && (c.index-lower)%by.Step() == 0
		}
		return c.index >= 0 && lower < c.index && c.index <= upper && (upper-c.index)%by.Step() == 0
	case *spec.FilterSelector:
		ahead := s.jsonReader
		ahead.skip().WithTree(func(tree *Node) { selected = by.Eval(tree.decoded(), s.root) })
		return selected
	}
	return true // a wildcard
}
