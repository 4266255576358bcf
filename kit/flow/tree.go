package flow

import (
	"encoding/json"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// size is how much a node stands for, with its aliases expanded.
type size struct{ values, bytes, depth int }

func (s size) overLimit() bool { return s.values > maxValues || s.bytes > maxTextBytes }

// sizes remembers each anchor's size, so that measuring takes time in step with the file and not with its expansion.
type sizes map[*yaml.Node]size

func (known sizes) of(n *yaml.Node, depth int) (size, *syntaxError) {
	line := n.Line
	n = resolve(n)
	total, measured := known[n]
	if depth+total.depth > maxValueDepth {
		return total, tooDeep(line)
	}
	if measured {
		return total, nil
	}
	total = size{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		s, fault := known.of(child, depth+1)
		if fault != nil {
			return total, fault
		}
		total = size{total.values + s.values, total.bytes + s.bytes, max(total.depth, s.depth+1)}
		if total.overLimit() {
			return total, &syntaxError{child.Line, errTooMany.message}
		}
	}
	if n.Anchor != "" {
		known[n] = total
	}
	return total, nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// pair is one entry of a map.
type pair struct {
	key, value *yaml.Node
	merged     bool // it came through "<<"
}

// pairs lists a map's own entries, then those that it merges and does not set itself.
func pairs(n *yaml.Node) []pair {
	list := make([]pair, 0, len(n.Content)/2)
	var sources []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch {
		case isMerge(key) && value.Kind == yaml.MappingNode:
			sources = append(sources, value)
		case isMerge(key) && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			list = append(list, pair{key: key, value: value})
		}
	}
	if len(sources) == 0 {
		return list
	}
	taken := map[string]bool{}
	for _, p := range list {
		taken[p.key.Value] = true
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			list = append(list, pair{key: scalarNode("<<"), value: source})
			continue
		}
		for _, p := range pairs(source) {
			if !taken[p.key.Value] {
				taken[p.key.Value] = true
				list = append(list, pair{p.key, p.value, true})
			}
		}
	}
	return list
}

// scalarNode holds nil, a bool, a json.Number or a string.
func scalarNode(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}
	switch value := value.(type) {
	case nil:
		n.Tag, n.Value = "!!null", "null"
	case bool:
		n.Tag, n.Value = "!!bool", strconv.FormatBool(value)
	case json.Number:
		n.Tag, n.Value = "", string(value)
		n.Tag = n.ShortTag() // with any other, the library would write the tag out
	case string:
		n.Value = value
	}
	return n
}
