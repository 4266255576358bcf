package yamledit

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// A cell is what surrounds an entry within brackets, and moves or goes with it.
type cell struct {
	lead        []byte // white space and comment lines before it
	beforeComma []byte
	comment     []byte // on the rest of its line
}

func hasBreak(text []byte) bool { return bytes.ContainsAny(text, "\r\n") }

// lastBreak returns the last line break in lead, with the indentation after it.
func lastBreak(lead []byte) []byte {
	at := bytes.LastIndexAny(lead, "\r\n")
	if at > 0 && lead[at-1] == '\r' && lead[at] == '\n' {
		at--
	}
	return lead[max(at, 0):]
}

// cells cuts up what lies between the entries, from start. end is past the last one's comma and comment.
func (s source) cells(start int, entries []entry) (cells []cell, end int, lastHasComma bool) {
	cells, end = make([]cell, len(entries)), start
	for i, e := range entries {
		c := cell{lead: s[min(end, e.start):e.start]}
		end = e.end
		comma := s.skipBlank(end)
		if lastHasComma = s.is(comma, ","); lastHasComma {
			c.beforeComma, end = s[end:comma], comma+1
		}
		c.comment = []byte(s.comment(end))
		cells[i], end = c, end+len(c.comment)
	}
	return cells, end, lastHasComma
}

// rebuildBrackets writes what is within [ ] or { } again from its own text, and new entries.
func (p *patcher) rebuildBrackets(n *yaml.Node, entries []entry, slots []slot) []edit {
	start := p.content(n) + 1
	start += len(p.comment(start))
	cells, end, lastHasComma := p.cells(start, entries)
	like, spacing := entries[len(entries)-1], lastBreak(cells[len(cells)-1].lead)
	if len(cells) == 1 && !hasBreak(spacing) {
		spacing = []byte(p.space)
	}
	// What follows a comment needs a line of its own.
	freshLine := func() []byte { return pad(bytes.Clone(p.newline), p.column(entries[0].start)) }

	out, inComment, next := make([]byte, 0, end-start), false, 0
	for i, s := range slots {
		c := cell{lead: spacing}
		if s.old >= 0 {
			c = cells[s.old]
			for ; next < s.old; next++ { // it takes over the line of those before it that have gone
				if !hasBreak(c.lead) && hasBreak(cells[next].lead) {
					c.lead = lastBreak(cells[next].lead)
				}
			}
			next = max(next, s.old+1)
		}
		switch isBare := len(bytes.TrimSpace(c.lead)) == 0; {
		case i == 0 && s.old != 0 && isBare:
			c.lead = lastBreak(cells[0].lead)
		case i > 0 && s.old == 0 && isBare:
			c.lead = spacing
		}
		if inComment && !hasBreak(c.lead) {
			c.lead = freshLine()
		}
		if out = append(out, c.lead...); s.old >= 0 {
			out = p.appendEdited(out, entries[s.old].start, entries[s.old].end, s.edits)
		} else {
			out = append(out, p.withNewlines(p.newCell(n.Kind, like, s.member))...)
		}
		if out = append(out, c.beforeComma...); i < len(slots)-1 || lastHasComma {
			out = append(out, ',')
		}
		out, inComment = append(out, c.comment...), len(c.comment) > 0
	}
	if inComment && !p.is(p.skip(end, " \t"), "\r\n") {
		out = append(out, freshLine()...)
	}
	return []edit{{start, end, out}}
}

// newCell writes m in the manner of another entry within its brackets.
func (p *patcher) newCell(within yaml.Kind, like entry, m member) []byte {
	switch {
	case within == yaml.SequenceNode && m.kind() == yaml.ScalarNode:
		return p.scalar(nil, m.value, quotesOf(like.value), true)
	case within == yaml.SequenceNode && p.sameLine(like.start, like.end):
		return p.inline(nil, m.value)
	}
	return p.withinBrackets(p.label(nil, within, m.key), m.value, like.start)
}

// withinBrackets writes v on one line, unless this is JSON and the entry at start has a line of its own.
func (p *patcher) withinBrackets(out []byte, v value, start int) []byte {
	if indent, startsLine := p.indentation(start); p.json && startsLine {
		return p.indented(out, v, "\n"+indent)
	}
	return p.inline(out, v)
}
