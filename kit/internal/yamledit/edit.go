package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Shape says how a part of a document is matched with its new value. The zero Shape compares it as it is written.
type Shape struct {
	// Keys are a map's known keys, in their usual order. They match in any letter case, may be left out when they say
	// nothing, and any others are not touched.
	Keys   []string
	Fields map[string]Shape // by key
	// MainList is the key whose list shows how the document is indented.
	MainList string

	// Item is the shape of a list's items, or of the values of a map that has no Keys.
	Item *Shape
	// ID names an item of a list. An item that is not ok could not be read, and is kept.
	ID func(item *yaml.Node) (id string, ok bool)
	// Related reports whether a new item is an old one with another ID.
	Related func(old, want *yaml.Node) bool

	// Zero is a text, besides the empty one, that says nothing.
	Zero string
	// Canonical gives one spelling for all that mean the same.
	Canonical func(text string) string
}

func (s Shape) child(key string) Shape {
	if s.Item != nil {
		return *s.Item
	}
	return s.Fields[key]
}

func (s Shape) id(item *yaml.Node) (string, bool) {
	if s.ID == nil {
		return item.Value, true
	}
	return s.ID(item)
}

func (s Shape) sameText(old, want string) bool {
	return old == want || s.Canonical != nil && s.Canonical(old) == s.Canonical(want)
}

// isZero reports whether a key with this value might as well be left out.
func (s Shape) isZero(n *yaml.Node) bool {
	if n.Kind != yaml.ScalarNode {
		return len(n.Content) == 0
	}
	return IsNull(n) || n.Value == "" || n.Value == s.Zero
}

// Same reports whether two values mean the same.
func Same(a, b *yaml.Node) bool { return edit(a, b, Shape{}) == a }

// edit returns old if it means what want does, and else a copy with the least change. It never changes old, for an
// alias may still need it as it was.
func edit(old, want *yaml.Node, s Shape) *yaml.Node {
	was := Resolve(old)
	var out yaml.Node
	switch {
	case was.Kind != want.Kind || want.Kind != yaml.ScalarNode && len(was.Content) == 0 && len(want.Content) > 0:
		out = *want
	case want.Kind == yaml.ScalarNode:
		if IsNull(was) && (IsNull(want) || want.Value == "") || !IsNull(was) && !IsNull(want) && s.sameText(was.Value, want.Value) {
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
	return a.Kind == b.Kind && a.Value == b.Value && IsNull(a) == IsNull(b) && isMerge(a) == isMerge(b) && slices.EqualFunc(a.Content, b.Content, identical)
}

func copyComments(to, from *yaml.Node) {
	to.HeadComment, to.LineComment, to.FootComment = from.HeadComment, from.LineComment, from.FootComment
}

func editMap(old, want *yaml.Node, s Shape) []*yaml.Node {
	known := s.Keys
	name := func(key *yaml.Node) string {
		if known != nil {
			return strings.ToLower(Resolve(key).Value)
		}
		return Resolve(key).Value
	}
	wanted := map[string]*yaml.Node{}
	for _, p := range Pairs(want) {
		wanted[p.Key.Value] = p.Value
	}
	// An entry that want lacks stays if it says nothing, or is not ours: a misspelt key is for its writer to mend.
	harmless := func(key string, value *yaml.Node) bool {
		return known != nil && (!slices.Contains(known, key) || s.child(key).isZero(Resolve(value)))
	}
	inherited := slices.DeleteFunc(Pairs(old), func(p Pair) bool { return !p.Merged })
	keepMerge := !slices.ContainsFunc(inherited, func(p Pair) bool { return wanted[name(p.Key)] == nil && !harmless(name(p.Key), p.Value) })

	var content []*yaml.Node
	written := map[string]bool{}
	for i := 0; i < len(old.Content); i += 2 {
		key, value := old.Content[i], old.Content[i+1]
		switch k := name(key); {
		case isMerge(key) && Resolve(value).Kind != yaml.ScalarNode:
			if keepMerge {
				content = append(content, key, value)
			}
		case written[k]:
		case wanted[k] != nil && (!s.child(k).isZero(wanted[k]) || !harmless(k, value)):
			content, written[k] = append(content, key, edit(value, wanted[k], s.child(k))), true
		case harmless(k, value):
			content, written[k] = append(content, key, value), true
		case keepMerge && slices.ContainsFunc(old.Content, isMerge):
			// With its own entry gone, the map might inherit one.
			return editMap(withoutMerge(old), want, s)
		}
	}
	for _, p := range inherited {
		if k := name(p.Key); keepMerge && wanted[k] != nil && edit(p.Value, wanted[k], s.child(k)) == p.Value {
			written[k] = true
		}
	}
	for _, p := range Pairs(want) {
		if k := p.Key.Value; !written[k] && !harmless(k, p.Value) {
			// A new key goes after the last that it usually follows.
			at := len(content)
			for known != nil && at > 0 && slices.Index(known, name(content[at-2])) > slices.Index(known, k) {
				at -= 2
			}
			content = slices.Insert(content, at, p.Key, p.Value)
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

// renameReach is how many removed items a new one is compared with.
const renameReach = 16

// editList pairs items by what names them, so that a comment moves with its item.
func editList(old, want *yaml.Node, s Shape) []*yaml.Node {
	unused := map[string][]int{}
	for i, item := range old.Content {
		key, _ := s.child("").id(Resolve(item))
		unused[key] = append(unused[key], i)
	}
	source, used := make([]int, len(want.Content)), make([]bool, len(old.Content))
	for i, item := range want.Content {
		source[i] = -1
		if key, _ := s.child("").id(item); len(unused[key]) > 0 {
			source[i], unused[key] = unused[key][0], unused[key][1:]
			used[source[i]] = true
		}
	}
	content, next := make([]*yaml.Node, len(want.Content)), 0
	for i, item := range want.Content {
		// A new item that stands where a similar one was removed is that one, renamed.
		for at := next; source[i] < 0 && at < min(len(used), next+renameReach) && !used[at]; at++ {
			if was, related := Resolve(old.Content[at]), s.child("").Related; was.Kind == item.Kind && (related == nil || related(was, item)) {
				source[i], used[at] = at, true
			}
		}
		if content[i] = item; source[i] >= 0 {
			content[i], next = edit(old.Content[source[i]], item, s.child("")), source[i]+1
		}
	}
	// What could not be read was never shown to whoever edited the document, so they did not remove it.
	var all []*yaml.Node
	for i, item := range old.Content {
		if _, ok := s.child("").id(Resolve(item)); !used[i] && !ok {
			before := min(i-len(all), len(content))
			all, content = append(append(all, content[:before]...), item), content[before:]
		}
	}
	return append(all, content...)
}
