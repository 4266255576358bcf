// Package drawflow reads the graph in an export of the Drawflow editor.
//
// An export has often been through a server's JSON library. PHP writes an empty map as [] and one with the keys 0, 1, 2
// as a list; Lua writes an empty list as {}; others write null for either, a number as 2.0 or "2", or all as one string.
package drawflow

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/junban/junban/kit/internal/yamledit"
)

// Export holds the modules, which are the editor's tabs.
type Export struct{ modules map[string]*yaml.Node }

// Node is a box in a module. Its markup and data are left out.
type Node struct {
	Name    string
	X, Y    float64
	Parents []int // the nodes that lead to it, in order
}

// Find returns the export that a document is, or nil.
func Find(root *yaml.Node) *Export {
	modules := unquote(yamledit.Lookup(unquote(root), "drawflow"))
	if modules == nil || modules.Kind != yaml.MappingNode {
		return nil
	}
	e := &Export{map[string]*yaml.Node{}}
	for _, p := range yamledit.Pairs(modules) {
		e.modules[p.Key.Value] = yamledit.Lookup(p.Value, "data")
	}
	return e
}

// unquote reads an object that was stored as a string.
func unquote(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.ScalarNode && strings.HasPrefix(n.Value, "{") {
		if document, _, fault := yamledit.Read([]byte(n.Value)); fault == nil {
			return document.Content[0]
		}
	}
	return n
}

// Modules returns the modules' names, in order.
func (e *Export) Modules() []string { return slices.Sorted(maps.Keys(e.modules)) }

// Nodes returns a module's nodes in the order of their IDs. No name means the only module that has nodes, or else Home.
func (e *Export) Nodes(module string) ([]Node, error) {
	if module == "" {
		module = "Home"
		if used := slices.DeleteFunc(e.Modules(), func(name string) bool { return e.modules[name] == nil || len(e.modules[name].Content) == 0 }); len(used) == 1 {
			module = used[0]
		}
	}
	data, ok := e.modules[module]
	if !ok {
		return nil, fmt.Errorf("the export has no module %q; choose one of %q", module, e.Modules())
	}
	boxes, err := boxesIn(data)
	if err != nil {
		return nil, err
	}
	ids, index := slices.SortedFunc(maps.Keys(boxes), compareIDs), map[string]int{}
	for i, id := range ids {
		index[id] = i
	}
	nodes := make([]Node, len(ids))
	for i, id := range ids {
		node := &nodes[i]
		node.Name, node.X, node.Y = text(boxes[id], "name"), coordinate(text(boxes[id], "pos_x")), coordinate(text(boxes[id], "pos_y"))
		// An export stores each edge at both ends. Either is enough.
		for _, side := range []string{"inputs", "outputs"} {
			others, err := connected(yamledit.Lookup(boxes[id], side))
			if err != nil {
				return nil, fmt.Errorf("node %q (%q): %w", id, node.Name, err)
			}
			for _, other := range others {
				switch at, ok := index[other]; {
				case !ok:
					return nil, fmt.Errorf("node %q (%q) is connected to node %q, which module %q does not have", id, node.Name, other, module)
				case side == "inputs":
					node.Parents = append(node.Parents, at)
				default:
					nodes[at].Parents = append(nodes[at].Parents, i)
				}
			}
		}
	}
	for i := range nodes {
		slices.Sort(nodes[i].Parents)
		nodes[i].Parents = slices.Compact(nodes[i].Parents)
	}
	return nodes, nil
}

// boxesIn returns a module's nodes by ID.
func boxesIn(data *yaml.Node) (map[string]*yaml.Node, error) {
	entries, err := objects(data, "a module's data")
	boxes := map[string]*yaml.Node{}
	for _, e := range entries {
		id := e.key
		if data.Kind == yaml.SequenceNode {
			id = cmp.Or(text(e.value, "id"), id)
		}
		if id = canonicalID(id); boxes[id] != nil {
			return nil, fmt.Errorf("two nodes have the ID %q", id)
		}
		boxes[id] = e.value
	}
	return boxes, err
}

// connected returns the IDs at the other end of the ports' connections.
func connected(side *yaml.Node) (ids []string, err error) {
	ports, err := objects(side, "its inputs and outputs")
	for _, port := range ports {
		connections, err := objects(yamledit.Lookup(port.value, "connections"), "its connections")
		if err != nil {
			return nil, err
		}
		for _, connection := range connections {
			ids = append(ids, canonicalID(text(connection.value, "node")))
		}
	}
	return ids, err
}

type entry struct {
	key   string
	value *yaml.Node
}

// objects lists the objects in a map or a list, which may be absent or have holes.
func objects(n *yaml.Node, what string) (entries []entry, err error) {
	switch {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		for _, p := range yamledit.Pairs(n) {
			entries = append(entries, entry{p.Key.Value, p.Value})
		}
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			entries = append(entries, entry{strconv.Itoa(i), yamledit.Resolve(item)})
		}
	default:
		entries = []entry{{value: n}}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		return yamledit.IsNull(e.value) || e.value.Kind == yaml.SequenceNode && len(e.value.Content) == 0
	})
	if slices.ContainsFunc(entries, func(e entry) bool { return e.value.Kind != yaml.MappingNode }) {
		return nil, fmt.Errorf("the Drawflow export is damaged: %s must hold objects", what)
	}
	return entries, nil
}

func text(object *yaml.Node, key string) string {
	if value := yamledit.Lookup(object, key); value != nil {
		return value.Value
	}
	return ""
}

func canonicalID(id string) string {
	if whole, ok := strings.CutSuffix(id, ".0"); ok && strings.Trim(whole, "0123456789") == "" {
		return whole
	}
	return id
}

// compareIDs puts numbers in order, and anything else in some order.
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// coordinate keeps an absurd one, such as 1e999, a number.
func coordinate(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	if math.IsNaN(value) {
		return 0
	}
	return max(-1e9, min(value, 1e9))
}
