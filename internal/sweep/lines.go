package sweep

import (
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// linesOf splits an output into the units that are compared: its lines, or for
// JSON its values, each with the names that lead to it.
func linesOf(text string) (lines []string) {
	if doc := documentIn(text); doc != nil {
		return flatten(nil, "", doc)
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if doc := documentIn(line); doc != nil {
			lines = flatten(lines, "", doc)
		} else if trimmed := strings.TrimSpace(line); trimmed != "" {
			lines = append(lines, trimmed)
		}
	}
	return lines
}

// documentIn returns nil unless text is a JSON map or list.
func documentIn(text string) *conf.Node {
	if text = strings.TrimSpace(text); text == "" || text[0] != '{' && text[0] != '[' {
		return nil
	}
	doc, err := conf.ParseJSON([]byte(text))
	if err != nil {
		return nil
	}
	return doc
}

func flatten(lines []string, path string, n *conf.Node) []string {
	if len(n.Items)+len(n.Pairs) == 0 {
		return append(lines, strings.TrimPrefix(path+": ", ": ")+n.JSON())
	}
	for _, item := range n.Items {
		lines = flatten(lines, path, item)
	}
	for _, p := range n.Pairs {
		lines = flatten(lines, strings.TrimPrefix(path+"."+p.Key.Text, "."), p.Value)
	}
	return lines
}

// without returns the lines that other lacks. A line that both have several times is taken out as often as other has it.
func without(lines, other []string) (own []string) {
	left := make(map[string]int, len(other))
	for _, line := range other {
		left[line]++
	}
	for _, line := range lines {
		if left[line] > 0 {
			left[line]--
		} else {
			own = append(own, line)
		}
	}
	return own
}
