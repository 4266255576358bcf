package flow

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"
)

// shape says how a part of the document is matched with its new value.
type shape int

const (
	plainShape shape = iota
	flowShape
	jobsShape
	jobShape
	edgesShape
)

func (s shape) keys() []string {
	switch s {
	case flowShape:
		return flowKeys
	case jobShape:
		return jobKeys
	}
	return nil
}

func (s shape) child(key string) shape {
	switch {
	case s == flowShape && key == "jobs":
		return jobsShape
	case s == flowShape && key == "edges":
		return edgesShape
	case s == jobsShape:
		return jobShape
	}
	return plainShape
}

// edit returns old if it means what want does, and else a copy with the least change. It never changes old, for an
// alias may still need it as it was.
func edit(old, want *yaml.Node, s shape) *yaml.Node {
	was := resolve(old)
	var out yaml.Node
	switch {
	case was.Kind != want.Kind || want.Kind != yaml.ScalarNode && len(was.Content) == 0 && len(want.Content) > 0:
		out = *want
	case want.Kind == yaml.ScalarNode:
		if isNull(was) && (isNull(want) || want.Value == "") || !isNull(was) && !isNull(want) && was.Value == want.Value {
			return old
		}
		if out = *want; want.Tag == "!!str" && was.Tag == "!!str" {
			out.Style = was.Style &^ yaml.TaggedStyle
		}
	case identical(was, want):
		return old
	default:
		if out = *was; want.Kind == yaml.MappingNode {
			out.Content = editMap(was, want, s)
		} else {
			out.Content = editList(was, want, s)
		}
		if slices.Equal(out.Content, was.Content) {
			return old
		}
	}
	changed := out // only this copy is allocated
	changed.Anchor = ""
	copyComments(&changed, old)
	return &changed
}

// identical is the quick way to tell that a part needs no edit, as most parts of a large flow do not.
func identical(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && isNull(a) == isNull(b) && isMerge(a) == isMerge(b) && slices.EqualFunc(a.Content, b.Content, identical)
}

func copyComments(to, from *yaml.Node) {
	to.HeadComment, to.LineComment, to.FootComment = from.HeadComment, from.LineComment, from.FootComment
}

func editMap(old, want *yaml.Node, s shape) []*yaml.Node {
	known := s.keys()
	name := func(key *yaml.Node) string {
		if known != nil {
			return strings.ToLower(resolve(key).Value)
		}
		return resolve(key).Value
	}
	wanted := map[string]*yaml.Node{}
	for _, p := range pairs(want) {
		wanted[p.key.Value] = p.value
	}
	// An entry that want lacks stays if it says nothing, or is not ours: a misspelt key is for its writer to mend.
	harmless := func(key string, value *yaml.Node) bool {
		return known != nil && (!slices.Contains(known, key) || isZero(key, resolve(value)))
	}
	inherited := slices.DeleteFunc(pairs(old), func(p pair) bool { return !p.merged })
	keepMerge := !slices.ContainsFunc(inherited, func(p pair) bool { return wanted[name(p.key)] == nil && !harmless(name(p.key), p.value) })

	var content []*yaml.Node
	written := map[string]bool{}
	for i := 0; i < len(old.Content); i += 2 {
		key, value := old.Content[i], old.Content[i+1]
		switch k := name(key); {
		case isMerge(key) && resolve(value).Kind != yaml.ScalarNode:
			if keepMerge {
				content = append(content, key, value)
			}
		case written[k]:
		case wanted[k] != nil && (!isZero(k, wanted[k]) || !harmless(k, value)):
			content, written[k] = append(content, key, edit(value, wanted[k], s.child(k))), true
		case harmless(k, value):
			content, written[k] = append(content, key, value), true
		case keepMerge && slices.ContainsFunc(old.Content, isMerge):
			// With its own entry gone, the map might inherit one.
			return editMap(withoutMerge(old), want, s)
		}
	}
	for _, p := range inherited {
		if k := name(p.key); keepMerge && wanted[k] != nil && edit(p.value, wanted[k], s.child(k)) == p.value {
			written[k] = true
		}
	}
	for _, p := range pairs(want) {
		if k := p.key.Value; !written[k] && (s != flowShape || !harmless(k, p.value)) {
			// A new key goes after the last that it usually follows.
			at := len(content)
			for known != nil && at > 0 && slices.Index(known, name(content[at-2])) > slices.Index(known, k) {
				at -= 2
			}
			content = slices.Insert(content, at, p.key, p.value)
		}
	}
	return content
}

func withoutMerge(n *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind}
	for i := 0; i < len(n.Content); i += 2 {
		if !isMerge(n.Content[i]) {
			out.Content = append(out.Content, n.Content[i], n.Content[i+1])
		}
	}
	return out
}

// isZero reports whether a key of a flow or a job, with this value, might as well be left out.
func isZero(key string, n *yaml.Node) bool {
	if n.Kind != yaml.ScalarNode {
		return len(n.Content) == 0
	}
	return isNull(n) || n.Value == "" || n.Value == "0" && slices.Contains([]string{"version", "concurrency", "retries"}, key)
}

// renameReach is how many removed items a new one is compared with.
const renameReach = 16

// editList pairs items by what names them, so that a comment moves with its job or edge.
func editList(old, want *yaml.Node, s shape) []*yaml.Node {
	unused := map[string][]int{}
	for i, item := range old.Content {
		key := itemKey(resolve(item), s)
		unused[key] = append(unused[key], i)
	}
	source, used := make([]int, len(want.Content)), make([]bool, len(old.Content))
	for i, item := range want.Content {
		source[i] = -1
		if key := itemKey(item, s); len(unused[key]) > 0 {
			source[i], unused[key] = unused[key][0], unused[key][1:]
			used[source[i]] = true
		}
	}
	content, next := make([]*yaml.Node, len(want.Content)), 0
	for i, item := range want.Content {
		// A new item that stands where a similar one was removed is that one, renamed.
		for at := next; source[i] < 0 && at < min(len(used), next+renameReach) && !used[at]; at++ {
			if related(resolve(old.Content[at]), item, s) {
				source[i], used[at] = at, true
			}
		}
		if content[i] = item; source[i] >= 0 {
			content[i], next = edit(old.Content[source[i]], item, s.child("")), source[i]+1
		}
	}
	// What could not be read as a job or an edge was never shown to whoever edited the flow, so they did not remove it.
	var all []*yaml.Node
	for i, item := range old.Content {
		if n := resolve(item); !used[i] && (s == jobsShape && n.Kind != yaml.MappingNode || s == edgesShape && !isEdge(n)) {
			before := min(i-len(all), len(content))
			all, content = append(append(all, content[:before]...), item), content[before:]
		}
	}
	return append(all, content...)
}

func itemKey(n *yaml.Node, s shape) string {
	if s == jobsShape && n.Kind == yaml.MappingNode {
		if name := lookup(n, "name"); name != nil {
			return norm.NFC.String(name.Value)
		}
	}
	if s == edgesShape && isEdge(n) {
		return norm.NFC.String(resolve(n.Content[0]).Value + "\x00" + resolve(n.Content[1]).Value)
	}
	return n.Value
}

func related(old, want *yaml.Node, s shape) bool {
	switch {
	case old.Kind != want.Kind:
		return false
	case s == jobsShape:
		return slices.ContainsFunc([]string{"sh", "task", "flow", "position"}, func(key string) bool {
			was, is := lookup(old, key), lookup(want, key)
			return was != nil && is != nil && edit(was, is, plainShape) == was
		})
	case s == edgesShape:
		return isEdge(old) && (old.Content[0].Value == want.Content[0].Value || old.Content[1].Value == want.Content[1].Value)
	}
	return true
}
