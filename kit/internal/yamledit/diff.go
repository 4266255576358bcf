package yamledit

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// A place is an entry, and what it stands in.
type place struct {
	entry
	isRoot    bool
	bracketed bool
	origins   []int // of the items of its value, if they are known
}

// A slot is an entry of a collection as it is to be: an old one with its edits, or a new member.
type slot struct {
	old   int // the entry's index, or -1
	edits []edit
	member
}

// patch returns the edits that make the value at a place, which was read as base, mean want.
func (p *patcher) patch(at place, base, want value) []edit {
	n := at.value
	if base.equal(want) {
		return nil
	}
	var entries []entry
	if n.Kind == want.kind() && n.Kind == base.kind() && want.hasMembers() {
		entries = p.entries(n)
		if entries == nil && len(n.Content) > 0 && slices.Contains(p.source[offset(n):p.end(n)], '#') {
			return nil // so the save is refused: writing the map anew would lose its comments
		}
	}
	if entries == nil {
		return p.replace(at, base, want)
	}
	plan := p.planList
	if n.Kind == yaml.MappingNode {
		plan = p.planMap
	}
	slots := plan(at, entries, base, want)

	var edits []edit
	kept, inPlace := make([]bool, len(entries)), len(slots) == len(entries)
	for i, s := range slots {
		if edits, inPlace = append(edits, s.edits...), inPlace && s.old == i; s.old >= 0 {
			kept[s.old] = true
		}
	}
	for i, e := range entries {
		if !kept[i] {
			p.dropped[e.key], p.dropped[e.value] = true, true
		}
	}
	switch {
	case len(slots) == 0, inPlace && len(edits) == 0 && len(p.spread) == 0: // the second, if only the order of keys differs
		return p.replace(at, base, want)
	case inPlace:
		return edits
	case inBrackets(n):
		return p.rebuildBrackets(n, entries, slots)
	}
	return p.rebuildBlock(at, entries, slots)
}

func (p *patcher) planList(at place, entries []entry, base, want value) []slot {
	olds, wants := base.members(), want.members()
	origins := at.origins
	if origins == nil || p.settling {
		raw := func(m member) string { return string(m.raw) }
		if p.settling && len(olds) == len(wants) {
			raw = func(member) string { return "" }
		}
		origins = Match(olds, wants, raw, raw, func(_, _ member) bool { return true })
	}
	read, unread := alignItems(entries, olds)
	slots, last := make([]slot, 0, len(wants)+len(unread)), -1
	for i, w := range wants {
		if origins[i] < 0 || origins[i] >= len(read) {
			slots = append(slots, slot{old: -1, member: w})
			continue
		}
		old := read[origins[i]]
		// What could not be read was never shown to whoever edited the document, so they did not remove it.
		for ; len(unread) > 0 && unread[0] < old; unread = unread[1:] {
			slots = append(slots, slot{old: unread[0]})
		}
		if old < last { // an anchor may come to follow its alias
			p.reordered = append(p.reordered, at.value)
		}
		item := place{entry: entries[old], bracketed: inBrackets(at.value)}
		slots, last = append(slots, slot{old: old, edits: p.patch(item, olds[origins[i]].value, w.value)}), old
	}
	for _, old := range unread {
		slots = append(slots, slot{old: old})
	}
	return slots
}

// alignItems returns the entry that each item was read from, and the entries that gave none.
func alignItems(entries []entry, items []member) (read, unread []int) {
	gave := func(n *yaml.Node, item value) bool {
		return n.Kind == item.kind() && (n.Kind != yaml.SequenceNode || len(n.Content) == len(item.members()))
	}
	for i, e := range entries {
		if len(entries) == len(items) || len(read) < len(items) && gave(Resolve(e.value), items[len(read)].value) {
			read = append(read, i)
		} else {
			unread = append(unread, i)
		}
	}
	return read, unread
}
