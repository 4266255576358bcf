package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Size is how much a node stands for, with its aliases expanded.
type Size struct{ Values, Bytes, depth int }

// OverLimit reports whether that is more than a document may hold.
func (s Size) OverLimit() bool { return s.Values > MaxValues || s.Bytes > MaxTextBytes }

// sizes remembers each anchor's size, so that measuring takes time in step with the file and not with its expansion.
type sizes map[*yaml.Node]Size

func (known sizes) of(n *yaml.Node, depth int) (Size, *SyntaxError) {
	line := n.Line
	n = Resolve(n)
	total, measured := known[n]
	if depth+total.depth > maxValueDepth {
		return total, tooDeep(line)
	}
	if measured {
		return total, nil
	}
	total = Size{Values: 1, Bytes: len(n.Value)}
	for _, child := range n.Content {
		s, fault := known.of(child, depth+1)
		if fault != nil {
			return total, fault
		}
		total = Size{total.Values + s.Values, total.Bytes + s.Bytes, max(total.depth, s.depth+1)}
		if total.OverLimit() {
			return total, &SyntaxError{child.Line, errTooMany.Message}
		}
	}
	if n.Anchor != "" {
		known[n] = total
	}
	return total, nil
}

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether a value was left out, or is null.
func IsNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func isMergeEntry(key, value *yaml.Node) bool {
	return isMerge(Resolve(key)) && Resolve(value).Kind != yaml.ScalarNode
}

// Pair is one entry of a map.
type Pair struct {
	Key, Value *yaml.Node
	Merged     bool // it came through "<<"
}

// Pairs lists a map's own entries, then those that it merges and does not set itself.
func Pairs(n *yaml.Node) []Pair { return pairsIn(make([]Pair, 0, 8), n) } // inlined, so most lists stay on the stack

func pairsIn(list []Pair, n *yaml.Node) []Pair {
	var sources []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := Resolve(n.Content[i]), Resolve(n.Content[i+1])
		switch {
		case isMerge(key) && value.Kind == yaml.MappingNode:
			sources = append(sources, value)
		case isMerge(key) && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			list = append(list, Pair{Key: key, Value: value})
		}
	}
	if len(sources) == 0 {
		return list
	}
	taken := map[string]bool{}
	for _, p := range list {
		taken[p.Key.Value] = true
	}
	for _, source := range sources {
		if source = Resolve(source); source.Kind != yaml.MappingNode {
			list = append(list, Pair{Key: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "<<"}, Value: source})
			continue
		}
		for _, p := range pairsIn(nil, source) {
			if !taken[p.Key.Value] {
				taken[p.Key.Value] = true
				list = append(list, Pair{p.Key, p.Value, true})
			}
		}
	}
	return list
}

// Lookup returns the value of a map's key in any letter case. It returns nil for a null, or if n is no map.
func Lookup(n *yaml.Node, key string) *yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for _, p := range Pairs(n) {
		if strings.EqualFold(p.Key.Value, key) && !IsNull(p.Value) {
			return p.Value
		}
	}
	return nil
}
