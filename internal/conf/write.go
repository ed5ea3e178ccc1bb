package conf

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// YAML writes the node as a file for people to edit, under lines of comment.
func (n *Node) YAML(comment ...string) ([]byte, error) {
	root := n.forEncoder(0)
	root.HeadComment = strings.Join(comment, "\n")
	return yaml.Dump(root, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}

// forEncoder keeps what is deep and simple on one line.
func (n *Node) forEncoder(depth int) *yaml.Node {
	switch {
	case n.Kind == Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case n.Kind == Scalar && (n.JSONType() != "string" || isSafeUnquoted(n.Text)):
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	case n.Kind == Scalar:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToValidUTF8(n.Text, "\uFFFD"), Style: yaml.DoubleQuotedStyle}
	}
	out, children := &yaml.Node{Kind: yaml.SequenceNode}, slices.Clone(n.Items)
	if n.Kind == Map {
		out.Kind = yaml.MappingNode
	}
	for _, p := range n.Pairs {
		children = append(children, p.Key, p.Value)
	}
	for _, child := range children {
		out.Content = append(out.Content, child.forEncoder(depth+1))
	}
	if depth > 1 && !slices.ContainsFunc(children, func(child *Node) bool { return child.Kind > Scalar }) {
		out.Style = yaml.FlowStyle
	}
	return out
}
