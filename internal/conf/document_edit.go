package conf

import (
	"bytes"
	"math"
	"slices"

	"github.com/theory/jsonpath/spec"
)

// splice puts text in the place of a part of a document. With none, it takes a whole entry out.
type splice struct {
	start, end int
	text       string
}

// Set gives a value to all that the path selects. A missing last name is added.
func (d Document) Set(p Path, value *Node) Document {
	var splices []splice
	text, size := value.JSON(), value.count()
	replace := func(at place) {
		if old := d[at.start:at.end]; string(old) != text && old.Tree(size+1).JSON() != text {
			splices = append(splices, splice{at.start, at.end, text})
		}
	}
	segments, name, named := p.parent()
	entry := String(name).JSON() + ":" + text
	for _, at := range locate(d, segments, math.MaxInt) {
		if !named {
			replace(at)
		} else if d[at.start] != '{' {
			continue
		} else if old, others := d.member(at, name); old.end > 0 {
			replace(old)
		} else if others {
			splices = append(splices, splice{at.end - 1, at.end - 1, "," + entry})
		} else {
			splices = append(splices, splice{at.end - 1, at.end - 1, entry})
		}
	}
	return d.spliced(splices)
}

// parent takes off the last segment, if that is one member's name.
func (p Path) parent() (segments []*spec.Segment, name string, named bool) {
	segments = p.query.Query().Segments()
	if len(segments) == 0 {
		return nil, "", false
	}
	last := segments[len(segments)-1]
	member, isName := last.Selectors()[0].(spec.Name)
	if !isName || last.IsDescendant() || len(last.Selectors()) > 1 {
		return segments, "", false
	}
	return segments[:len(segments)-1], string(member), true
}

// member finds the last value of a name in a map, and reports whether that has any entries.
func (d Document) member(in place, name string) (found place, hasEntries bool) {
	for r := (jsonReader{text: string(d), at: in.start + 1}); r.next() != '}'; hasEntries = true {
		if key, value := r.quoted(), r.skip(); key == name {
			found = place{start: r.at - len(value), end: r.at}
		}
	}
	return found, hasEntries
}

// Remove takes out all that the path selects. Without its root a document is null.
func (d Document) Remove(p Path) Document {
	found := locate(d, p.query.Query().Segments(), math.MaxInt)
	splices := make([]splice, len(found))
	for i, at := range found {
		if at.start == 0 {
			return "null"
		}
		splices[i] = splice{start: at.entry, end: at.end}
	}
	return d.spliced(splices)
}

// spliced returns compact text, unless there is nothing to do. A splice within another is left out.
func (d Document) spliced(splices []splice) Document {
	if len(splices) == 0 {
		return d
	}
	slices.SortFunc(splices, func(a, b splice) int { return a.start - b.start })
	splices = slices.Compact(splices) // a path may select a value twice
	size := len(d)
	for _, s := range splices {
		size += len(s.text)
	}
	out, r := make([]byte, 0, size), jsonReader{text: string(d)}
	for _, s := range splices {
		if s.start < r.at {
			continue
		}
		out, r.at = append(appendCompact(out, r.text[r.at:s.start]), s.text...), s.end
		if s.text != "" {
			continue
		}
		if c := r.next(); c == ']' || c == '}' { // it has passed any comma that follows
			out = bytes.TrimSuffix(out, []byte{','})
		}
	}
	return borrow(appendCompact(out, r.text[r.at:]))
}

// appendCompact leaves out the space between tokens.
func appendCompact(out []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			i = closingQuote(text, i)
		} else if text[i] <= ' ' {
			out, start = append(out, text[start:i]...), i+1
		}
	}
	return append(out, text[start:]...)
}
