package yamledit

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// detach returns edits that write out each alias whose anchor the patch would take away. They change no meaning.
func (p *patcher) detach(root *yaml.Node) []edit {
	lost := map[*yaml.Node]bool{}
	var collect func(n *yaml.Node)
	collect = func(n *yaml.Node) {
		if n.Anchor != "" {
			lost[n] = true
		}
		for _, child := range n.Content {
			collect(child)
		}
	}
	for n := range p.dropped {
		if n != nil {
			collect(n)
		}
	}
	for _, list := range p.reordered {
		collect(list)
	}
	if len(lost) == 0 && len(p.spread) == 0 {
		return nil
	}
	return p.writeOut(nil, root, lost)
}

func (p *patcher) writeOut(edits []edit, n *yaml.Node, lost map[*yaml.Node]bool) []edit {
	if p.dropped[n] {
		return edits
	}
	if n.Kind == yaml.AliasNode && lost[n.Alias] {
		return append(edits, edit{offset(n), p.end(n), p.inline(nil, valueOfNode(n))})
	}
	for i := 0; i < len(n.Content); i++ {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if key, merged := n.Content[i], n.Content[i+1]; isMergeEntry(key, merged) && (p.spread[n] || merged.Kind == yaml.AliasNode && lost[merged.Alias]) {
				edits = append(edits, edit{offset(key), p.end(merged), p.inheritedText(n, key)})
				i++
				continue
			}
		}
		edits = p.writeOut(edits, n.Content[i], lost)
	}
	return edits
}

// inheritedText writes the entries that a map has from others, to stand in place of its "<<".
func (p *patcher) inheritedText(n, mergeKey *yaml.Node) []byte {
	separator := []byte(", ")
	if !inBrackets(n) {
		separator = pad(slices.Clone(p.newline), p.column(offset(mergeKey)))
	}
	var out []byte
	for _, pair := range Pairs(n) {
		if !pair.Merged {
			continue
		}
		if out != nil {
			out = append(out, separator...)
		}
		out = p.label(out, yaml.MappingNode, pair.Key.Value)
		if v := valueOfNode(pair.Value); v.kind() == yaml.ScalarNode {
			out = p.scalar(out, v, quotesOf(pair.Value), inBrackets(n))
		} else {
			out = p.inline(out, v)
		}
	}
	if out == nil {
		return []byte("<<: {}") // a map may have no other entry
	}
	return out
}
