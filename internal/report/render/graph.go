package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/faultproxy/faultproxy/internal/report"
)

// graph is who calls whom, from left to right.
type graph struct {
	Width, Height int
	Nodes         []graphNode
	Edges         []graphEdge
}

type graphNode struct {
	Name string
	X, Y int
}

type graphEdge struct {
	Worst    numbered
	Path     string
	Fallback bool
	X, Y     int // of its label
}

const nodeWidth, nodeHeight, columnStep, rowStep = 150, 30, 320, 56

// graphOf returns nil unless a sweep has captured the calls of services.
func graphOf(r *report.Report) *graph {
	cases := sweptCases(r)
	if !slices.ContainsFunc(cases, func(c numbered) bool { return c.Swept.From != "" }) {
		return nil
	}
	caller := func(c numbered) string { return cmp.Or(c.Swept.From, "the probe, or a service") }
	edges := groupBy(cases, func(c numbered) string { return caller(c) + "\n" + c.Swept.Link })
	var names []string
	column := map[string]int{}
	for _, edge := range edges {
		for _, name := range []string{caller(edge[0]), edge[0].Swept.Link} {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	// Each goes to the right of all its callers. Where calls go round in a circle, the number of rounds ends that.
	for range names {
		for _, edge := range edges {
			if from, to := caller(edge[0]), edge[0].Swept.Link; from != to {
				column[to] = min(max(column[to], column[from]+1), len(names)-1)
			}
		}
	}
	g, placed, rows := new(graph), map[string]graphNode{}, map[int]int{}
	for _, name := range names {
		node := graphNode{name, 10 + column[name]*columnStep, 10 + rows[column[name]]*rowStep}
		rows[column[name]]++
		placed[name], g.Nodes = node, append(g.Nodes, node)
		g.Width, g.Height = max(g.Width, node.X+nodeWidth+10), max(g.Height, node.Y+nodeHeight+10)
	}
	for _, edge := range edges {
		from, to := placed[caller(edge[0])], placed[edge[0].Swept.Link]
		x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X, to.Y+nodeHeight/2
		labelAt := 45
		if slices.ContainsFunc(edges, func(other []numbered) bool { return other[0].Swept.Link == to.Name && caller(other[0]) != from.Name }) {
			labelAt = (x2 - x1) / 2 // where several arrive, their ends would overlap
		}
		g.Edges = append(g.Edges, graphEdge{
			Worst: worstOf(edge), Path: fmt.Sprintf("M%d %dL%d %d", x1, y1, x2, y2), X: x2 - labelAt, Y: y2 - (y2-y1)*labelAt/max(x2-x1, 1) + 4,
			Fallback: !slices.ContainsFunc(edge, func(c numbered) bool { return c.Swept.While == "" }),
		})
	}
	return g
}

// Label fits the node's box.
func (n graphNode) Label() string { return report.Abridge(n.Name, 23) }
