package flow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/internal/drawflow"
	"github.com/junban/junban/kit/internal/yamledit"
)

// placeholder is the command of a job that is known only by its name.
const placeholder = "echo this job has no command yet; exit 1"

// DrawflowModules lists the modules of a Drawflow export. It returns nil for anything else.
func DrawflowModules(data []byte) []string {
	if utf8.Valid(data) && !bytes.Contains(bytes.ToLower(data), []byte("drawflow")) {
		return nil // without parsing what may be a long list of edges
	}
	if tree, _, fault := yamledit.Read(data); fault == nil {
		if export := drawflow.Find(tree.Content[0]); export != nil {
			return export.Modules()
		}
	}
	return nil
}

var drawflowKey = regexp.MustCompile(`"drawflow"\s*:`)

// Import makes a flow from a list of [from, to] edges, from a map of each job to those that follow it, or from one
// module of a Drawflow export; an empty module means the only one that has nodes, or else Home. Each job gets a command
// that says that it has none yet, and fails. file names the data in messages, and the flow. A flow that has a cycle
// is returned with its [Problems]; if some of the data cannot be read, no flow is.
func Import(file string, data []byte, module string) (*Flow, error) {
	var found problemList
	d := decoder{problemList: &found, place: place{file: file}}
	tree, _, fault := yamledit.Read(data)
	if fault != nil {
		if drawflowKey.Match(data) {
			d.add(d.onLine(fault.Line), "the Drawflow export is damaged: %s", fault.Message)
		} else {
			d.add(d.onLine(fault.Line), "%s", fault.Message)
		}
		return nil, found.err()
	}
	doc, err := d.imported(tree.Content[0], module)
	if err != nil {
		d.add(d.place, "%v", err)
	}
	if doc == nil || len(found.list) > 0 {
		return nil, found.err()
	}
	doc.Version, doc.Name = formatVersion, nameOfFile(file)
	doc.check(&found)
	return doc.Flow, found.err()
}

func (d *decoder) imported(root *yaml.Node, module string) (*document, error) {
	switch export := drawflow.Find(root); {
	case export != nil:
		nodes, err := export.Nodes(module)
		if err != nil {
			return nil, err
		}
		return unplaced(flowOfNodes(nodes), d.file), nil
	case module != "":
		return nil, errors.New("only a Drawflow export has modules, and this is not one")
	case root.Kind == yaml.SequenceNode:
		return d.document(root), nil
	case isAdjacencyMap(root):
		return d.document(edgesOfMap(root)), nil
	}
	return nil, errors.New(`this is neither an adjacency list, such as [["a","b"],["a","c"]] or {"a": ["b","c"]}, nor a Drawflow export`)
}

func isAdjacencyMap(n *yaml.Node) bool {
	return n.Kind == yaml.MappingNode && len(n.Content) > 0 && !slices.ContainsFunc(yamledit.Pairs(n), func(p yamledit.Pair) bool {
		if p.Value.Kind != yaml.SequenceNode {
			return !yamledit.IsNull(p.Value) && (p.Value.Kind != yaml.MappingNode || len(p.Value.Content) > 0)
		}
		return slices.ContainsFunc(p.Value.Content, func(item *yaml.Node) bool { return yamledit.Resolve(item).Kind != yaml.ScalarNode })
	})
}

// edgesOfMap writes {a: [b, c]} as a list of edges, with one from START to each job that follows no other.
func edgesOfMap(n *yaml.Node) *yaml.Node {
	edge := func(from, to *yaml.Node) *yaml.Node {
		return &yaml.Node{Kind: yaml.SequenceNode, Line: to.Line, Content: []*yaml.Node{from, to}}
	}
	var firsts, edges []*yaml.Node
	follows := map[string]bool{Start: true}
	for _, p := range yamledit.Pairs(n) {
		for _, to := range p.Value.Content {
			edges, follows[norm.NFC.String(yamledit.Resolve(to).Value)] = append(edges, edge(p.Key, to)), true
		}
	}
	for _, p := range yamledit.Pairs(n) {
		if !follows[norm.NFC.String(p.Key.Value)] {
			firsts = append(firsts, edge(&yaml.Node{Kind: yaml.ScalarNode, Value: Start}, p.Key))
		}
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: append(firsts, edges...)}
}

func flowOfNodes(nodes []drawflow.Node) *Flow {
	f, names := &Flow{Jobs: []Job{}, Edges: []Edge{}}, uniqueNames(nodes)
	for i, node := range nodes {
		f.Jobs = append(f.Jobs, Job{Name: names[i], Sh: placeholder, Position: &Position{node.X, node.Y}})
		if len(node.Parents) == 0 {
			f.Edges = append(f.Edges, Edge{Start, names[i]})
		}
	}
	for i, node := range nodes {
		for _, parent := range node.Parents {
			f.Edges = append(f.Edges, Edge{names[parent], names[i]})
		}
	}
	return f
}

// uniqueNames lets the first node of each name keep it, and numbers the others.
func uniqueNames(nodes []drawflow.Node) []string {
	base := func(i int) string {
		return cmp.Or(strings.TrimSpace(norm.NFC.String(strings.ReplaceAll(nodes[i].Name, "\x00", ""))), "job")
	}
	names, taken := make([]string, len(nodes)), map[string]bool{Start: true}
	for i := range nodes {
		if name := base(i); !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	last := map[string]int{}
	for i := range nodes {
		for stem := base(i); names[i] == ""; {
			last[stem] = max(last[stem], 1) + 1
			if name := fmt.Sprintf("%s_%d", stem, last[stem]); !taken[name] {
				names[i], taken[name] = name, true
			}
		}
	}
	return names
}

// unplaced makes a document of a flow that was not read from text.
func unplaced(f *Flow, file string) *document {
	doc := &document{Flow: f, lines: keyLines{place: place{file: file}, keys: flowKeys}, edgeLines: make([]int, len(f.Edges))}
	for _, job := range f.Jobs {
		doc.jobLines = append(doc.jobLines, keyLines{place: place{file: file, job: job.Name}, keys: jobKeys})
	}
	return doc
}

func (doc *document) checked() error {
	var found problemList
	doc.check(&found)
	return found.err()
}
