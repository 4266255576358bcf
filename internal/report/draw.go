package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/junban/junban/internal/graph"
)

// WriteDOT writes the graph for Graphviz. Arrows lead from a requirement to
// the task that requires it.
func WriteDOT(w io.Writer, g *graph.Nodes, order []int32) error {
	return draw(w, g, order, notation{
		open: "digraph junban {\n  rankdir=LR;\n  node [shape=box];\n", close: "}\n",
		node: "  n%d [label=\"%s\"];\n", edge: "  n%d -> n%d;\n",
		escape: dotEscaper.Replace,
	})
}

// WriteMermaid writes the graph as a Mermaid flowchart.
func WriteMermaid(w io.Writer, g *graph.Nodes, order []int32) error {
	return draw(w, g, order, notation{
		open: "flowchart LR\n",
		node: "  n%d[\"%s\"]\n", edge: "  n%d --> n%d\n",
		escape: escapeMermaid,
	})
}

type notation struct {
	open, close, node, edge string
	escape                  func(string) string
}

func draw(w io.Writer, g *graph.Nodes, order []int32, n notation) error {
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	fmt.Fprint(out, n.open)
	for _, i := range order {
		fmt.Fprintf(out, n.node, i, n.escape(strings.ToValidUTF8(g.ID(i), "\ufffd")))
	}
	drawnTo := make([]int32, len(order)) // a requirement may be listed twice
	for _, i := range order {
		for _, requirement := range g.Edges.Of(i) {
			if drawnTo[requirement] != i+1 {
				drawnTo[requirement] = i + 1
				fmt.Fprintf(out, n.edge, requirement, i)
			}
		}
	}
	fmt.Fprint(out, n.close)
	return out.Flush()
}

// Graphviz expands HTML entities and backslash codes even in a quoted label.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\x00", "\ufffd", "&", "&amp;")

// escapeMermaid writes as an entity all that Mermaid might read as syntax,
// Markdown or HTML.
func escapeMermaid(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,=()/-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
