package yamledit

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A mapPlan works out the slots of a map.
type mapPlan struct {
	*patcher
	at        place
	entries   []entry
	isStruct  bool
	own       map[string]int    // the entry that gives each key its value
	inherited map[string]string // how the maps that it merges spell each key

	edits   [][]edit // by entry
	removed []bool
	added   map[int][]member // by the entry that they follow
}

func (p *patcher) planMap(at place, entries []entry, base, want value) []slot {
	m := &mapPlan{
		patcher: p, at: at, entries: entries, isStruct: want.isStruct(), own: map[string]int{}, inherited: map[string]string{},
		edits: make([][]edit, len(entries)), removed: make([]bool, len(entries)), added: map[int][]member{},
	}
	m.index()
	olds, wants := base.members(), want.members()
	was, is := byKey(olds), byKey(wants)
	gone := slices.DeleteFunc(olds, func(old member) bool { return is[old.key].raw != nil })
	if !m.isStruct {
		gone = m.renameKeys(gone, wants, was)
	}
	// A struct's new key goes after the last that it usually follows; any other goes at the end.
	after := len(entries) - 1
	if m.isStruct {
		after = -1
	}
	for _, w := range wants {
		if i, isOwn := m.own[w.key]; isOwn {
			m.edits[i], after = append(m.edits[i], p.patch(m.placeOf(i), was[w.key], w.value)...), max(after, i)
		} else if !w.equal(was[w.key]) {
			m.added[after] = append(m.added[after], w)
		}
	}
	for _, old := range gone {
		m.remove(old)
	}
	return m.slots()
}

func byKey(members []member) map[string]value {
	values := make(map[string]value, len(members))
	for _, m := range members {
		values[m.key] = m.value
	}
	return values
}

func (m *mapPlan) fold(key *yaml.Node) string {
	if m.isStruct {
		return strings.ToLower(Resolve(key).Value)
	}
	return Resolve(key).Value
}

func (m *mapPlan) index() {
	for i, e := range m.entries {
		if isMergeEntry(e.key, e.value) {
			for _, p := range Pairs(&yaml.Node{Content: []*yaml.Node{e.key, e.value}}) {
				if !m.isStruct || !IsNull(p.Value) {
					m.inherited[m.fold(p.Key)] = p.Key.Value
				}
			}
		} else if first, twice := m.own[m.fold(e.key)]; !twice || !m.isStruct || IsNull(Resolve(m.entries[first].value)) {
			m.own[m.fold(e.key)] = i
		}
	}
}

func (m *mapPlan) placeOf(i int) place {
	at := place{entry: m.entries[i], bracketed: inBrackets(m.at.value)}
	if m.at.isRoot {
		at.origins = m.origins[m.fold(at.key)]
	}
	return at
}

// renameKeys takes a new key for one that has gone if it has the same value, or if they are the only two. It returns
// the rest of gone.
func (m *mapPlan) renameKeys(gone, wants []member, was map[string]value) []member {
	fresh := slices.DeleteFunc(slices.Clone(wants), func(w member) bool { return was[w.key].raw != nil })
	if len(gone) > renameReach {
		return gone
	}
	onlyTwo := len(gone) == 1 && len(fresh) == 1
	return slices.DeleteFunc(gone, func(old member) bool {
		i, isOwn := m.own[old.key]
		_, isInherited := m.inherited[old.key]
		to := slices.IndexFunc(fresh, func(w member) bool { return was[w.key].raw == nil && (onlyTwo || w.equal(old.value)) })
		if !isOwn || isInherited || to < 0 || len(fresh[to].key) > maxSimpleKey {
			return false
		}
		m.respell(i, fresh[to].key)
		m.own[fresh[to].key], was[fresh[to].key] = i, old.value
		return true
	})
}

func (m *mapPlan) respell(i int, spelling string) {
	if key := m.entries[i].key; Resolve(key).Value != spelling {
		m.dropped[key] = true
		m.edits[i] = []edit{{offset(key), m.end(key), m.text(nil, spelling, quotesOf(key), inBrackets(m.at.value))}}
	}
}

func (m *mapPlan) remove(old member) {
	i, isOwn := m.own[old.key]
	switch spelling, isInherited := m.inherited[old.key]; {
	case isInherited && !m.isStruct:
		m.spread[m.at.value] = true
	case isInherited && isOwn:
		m.respell(i, spelling)
		m.edits[i] = append(m.edits[i], m.replace(m.placeOf(i), old.value, null)...)
	case isInherited:
		last := len(m.entries) - 1
		m.added[last] = append(m.added[last], member{spelling, null})
	case isOwn && m.isStruct && m.hasComment(i):
		// The key stays, with no value, so that its comments are still in place when it gets one again.
		m.edits[i] = m.clear(m.placeOf(i))
	case isOwn:
		m.removed[i] = true
	}
}

// hasComment reports whether a comment would go with an entry, other than those within its value.
func (m *mapPlan) hasComment(i int) bool {
	e := m.entries[i]
	if inBrackets(m.at.value) {
		cells, _, _ := m.cells(m.content(m.at.value)+1, m.entries)
		return len(cells[i].comment) > 0 || len(bytes.TrimSpace(cells[i].lead)) > 0 || len(bytes.TrimSpace(cells[i].beforeComma)) > 0
	}
	above := m.at.head
	if i > 0 {
		above = m.unitEnd(m.entries[i-1])
	} else if m.at.isRoot {
		above = e.start // that is about the whole file
	}
	return m.firstLineComment(e) != "" || m.commentsAbove(above, e.start) < m.lineStart(e.start) || m.unitEnd(e) > m.nextLine(e.end)
}

func (m *mapPlan) slots() (slots []slot) {
	for i := -1; i < len(m.entries); i++ {
		if i >= 0 && !m.removed[i] {
			slots = append(slots, slot{old: i, edits: m.edits[i]})
		}
		for _, added := range m.added[i] {
			slots = append(slots, slot{old: -1, member: added})
		}
	}
	return slots
}
