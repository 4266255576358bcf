package flow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// placeholder is the command of a job that is known only by its name.
const placeholder = "echo this job has no command yet"

// drawflowExport leaves out each node's markup and data, which a flow has no use for.
type drawflowExport struct {
	Modules map[string]struct {
		Nodes map[string]drawflowNode `json:"data"`
	} `json:"drawflow"`
}

type drawflowNode struct {
	Name    string        `json:"name"`
	X       json.Number   `json:"pos_x"`
	Y       json.Number   `json:"pos_y"`
	Inputs  drawflowPorts `json:"inputs"`
	Outputs drawflowPorts `json:"outputs"`
}

type drawflowPorts map[string]struct {
	Connections []struct {
		Node json.RawMessage `json:"node"` // a string or a number
	} `json:"connections"`
}

func (ports drawflowPorts) nodes() []string {
	var ids []string
	for _, port := range ports {
		for _, connection := range port.Connections {
			ids = append(ids, strings.Trim(string(connection.Node), `"`))
		}
	}
	slices.SortFunc(ids, compareIDs)
	return ids
}

// compareIDs puts numbers in order, and anything else in some order.
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

var drawflowKey = regexp.MustCompile(`"drawflow"\s*:`)

// readDrawflow returns nil, and no error, for data of another kind.
func readDrawflow(data []byte) (*drawflowExport, error) {
	text, fault := decodeText(data)
	if fault != nil {
		return nil, fault
	}
	var export drawflowExport
	err := json.Unmarshal(text, &export)
	switch {
	case err != nil && drawflowKey.Match(text):
		return nil, fmt.Errorf("the Drawflow export is damaged: %w", err)
	case export.Modules == nil:
		return nil, nil
	}
	return &export, err
}

// DrawflowModules lists the modules of a Drawflow export. It returns nil for anything else.
func DrawflowModules(data []byte) []string {
	export, _ := readDrawflow(data)
	if export == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(export.Modules))
}

// Import makes a flow from a bare adjacency list or from one module of a Drawflow export; an empty module means
// the only one that has nodes, or else Home. Each job gets a command that only says that it has none yet. file names
// the data in messages, and the flow. As with [Parse], a flow that has a cycle is returned with its [Problems].
func Import(file string, data []byte, module string) (*Flow, error) {
	var found findings
	at := place{file: file}
	export, err := readDrawflow(data)
	var f *Flow
	switch {
	case err != nil:
	case export != nil:
		f, err = export.flow(module)
	case module != "":
		err = errors.New("only a Drawflow export has modules, and this is not one")
	default:
		doc := parse(file, data, &found)
		if doc == nil {
			return nil, found.err()
		}
		if doc.bare {
			doc.Version = formatVersion
			return doc.Flow, found.err()
		}
		found = findings{}
		err = errors.New(`this is neither an adjacency list such as [["START","a"],["a","b"]] nor a Drawflow export`)
	}
	if err != nil {
		found.add(at, "%v", err)
		return nil, found.err()
	}
	f.Name = nameOfFile(file)
	return f, unplaced(f, file).checked()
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
	var found findings
	doc.check(&found)
	return found.err()
}

func (e *drawflowExport) flow(module string) (*Flow, error) {
	names := slices.Sorted(maps.Keys(e.Modules))
	if module == "" {
		module = "Home"
		if used := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(e.Modules[name].Nodes) == 0 }); len(used) == 1 {
			module = used[0]
		}
	}
	chosen, ok := e.Modules[module]
	if !ok {
		return nil, fmt.Errorf("the export has no module %q; choose one of %q", module, names)
	}
	ids := slices.SortedFunc(maps.Keys(chosen.Nodes), compareIDs)
	jobNames := uniqueNames(ids, chosen.Nodes)
	f := &Flow{Version: formatVersion, Jobs: []Job{}, Edges: []Edge{}}
	// An export stores each edge at both ends. Either is enough.
	parents := map[string][]string{}
	for _, id := range ids {
		node := chosen.Nodes[id]
		x, _ := node.X.Float64()
		y, _ := node.Y.Float64()
		f.Jobs = append(f.Jobs, Job{Name: jobNames[id], Sh: placeholder, Position: &Position{bounded(x), bounded(y)}})
		inputs, outputs := node.Inputs.nodes(), node.Outputs.nodes()
		for _, other := range slices.Concat(inputs, outputs) {
			if jobNames[other] == "" {
				return nil, fmt.Errorf("node %q (%q) is connected to node %q, which module %q does not have", id, node.Name, other, module)
			}
		}
		parents[id] = append(parents[id], inputs...)
		for _, child := range outputs {
			parents[child] = append(parents[child], id)
		}
	}
	for _, id := range ids {
		if len(parents[id]) == 0 {
			f.Edges = append(f.Edges, Edge{Start, jobNames[id]})
		}
	}
	for _, id := range ids {
		for _, parent := range slices.Compact(slices.SortedFunc(slices.Values(parents[id]), compareIDs)) {
			f.Edges = append(f.Edges, Edge{jobNames[parent], jobNames[id]})
		}
	}
	return f, nil
}

// bounded keeps an absurd coordinate, such as 1e999, a number.
func bounded(coordinate float64) float64 { return max(-1e9, min(coordinate, 1e9)) }

// uniqueNames lets the first node of each name keep it, and numbers the others.
func uniqueNames(ids []string, nodes map[string]drawflowNode) map[string]string {
	base := func(id string) string {
		return cmp.Or(strings.TrimSpace(norm.NFC.String(strings.ReplaceAll(nodes[id].Name, "\x00", ""))), "job")
	}
	names, taken := map[string]string{}, map[string]bool{Start: true}
	for _, id := range ids {
		if name := base(id); !taken[name] {
			names[id], taken[name] = name, true
		}
	}
	last := map[string]int{}
	for _, id := range ids {
		for stem := base(id); names[id] == ""; {
			last[stem] = max(last[stem], 1) + 1
			if name := fmt.Sprintf("%s_%d", stem, last[stem]); !taken[name] {
				names[id], taken[name] = name, true
			}
		}
	}
	return names
}
