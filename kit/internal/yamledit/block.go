package yamledit

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A unit is the lines of an entry of a block, which move or go with it: the blank lines and the comments directly above,
// and the comments below that are indented further. Any other comment lies between units, and stays.
type unit struct{ blanks, start, end int }

// commentsAbove returns the start of the comment lines directly above the line of at, going no higher than top.
func (s source) commentsAbove(top, at int) int { return s.linesAbove(top, s.lineStart(at), "#") }

func (s source) linesAbove(top, line int, startingWith string) int {
	for line > top {
		above := s.previousLine(line)
		if above < top || !s.is(s.skip(above, " \t"), startingWith) {
			break
		}
		line = above
	}
	return line
}

func (s source) unitEnd(e entry) int {
	end, indent := s.nextLine(e.end), s.column(e.start)
	for {
		next := s.skip(end, " \t\r\n")
		if !s.is(next, "#") || s.column(next) <= indent {
			return end
		}
		end = s.nextLine(next)
	}
}

func (s source) units(at place, entries []entry) []unit {
	units := make([]unit, len(entries))
	top := at.head
	if at.isRoot {
		top = entries[0].start // the comments above are about the whole file
	}
	for i, e := range entries {
		u := unit{e.start, e.start, s.unitEnd(e)} // as in "- name: a"
		if _, startsLine := s.indentation(e.start); startsLine {
			u.start = s.commentsAbove(top, e.start)
			if u.blanks = u.start; i > 0 {
				u.blanks = s.linesAbove(top, u.start, "\r\n")
			}
		}
		units[i], top = u, u.end
	}
	return units
}

// rebuildBlock writes a block again from its own lines, and new ones.
func (p *patcher) rebuildBlock(at place, entries []entry, slots []slot) []edit {
	units, indent := p.units(at, entries), p.column(entries[0].start)
	first, last := units[0], units[len(units)-1]
	sharesLine := p.column(first.start) > 0
	var spacing []byte // between items
	if at.value.Kind == yaml.SequenceNode {
		spacing = p.source[last.blanks:last.start]
	}

	out, passed := make([]byte, 0, last.end-first.start), 0
	keepCommentsUpTo := func(i int) {
		for ; passed < i; passed++ {
			between := p.source[units[passed].end:units[passed+1].blanks]
			if len(out) == 0 {
				between = bytes.TrimLeft(between, "\r\n")
			}
			out = append(out, between...)
		}
	}
	for _, s := range slots {
		blanks := spacing
		if s.old > 0 {
			keepCommentsUpTo(s.old)
			blanks = p.source[units[s.old].blanks:units[s.old].start]
		}
		if len(out) > 0 {
			out = append(out, blanks...)
		}
		if s.old < 0 {
			out = append(out, p.withNewlines(p.newEntry(entries[len(entries)-1], s.member, indent))...)
			continue
		}
		if s.old == 0 && sharesLine {
			out = pad(out, indent)
		}
		out = p.appendEdited(out, units[s.old].start, units[s.old].end, s.edits)
	}
	keepCommentsUpTo(len(units) - 1)
	if rest := bytes.TrimLeft(out, " "); sharesLine && rest[0] == '#' {
		out = slices.Concat(p.newline, out)
	} else if sharesLine {
		out = rest
	}
	return []edit{{first.start, last.end, out}}
}

// newEntry writes m in the manner of another entry of its block.
func (p *patcher) newEntry(like entry, m member, indent int) []byte {
	if like.key != nil {
		return p.pair(nil, m, indent)
	}
	dash := string(p.source[like.start:max(like.head, offset(like.value))])
	if len(dash) < 2 || strings.TrimRight(dash, " ") != "-" {
		dash = "- "
	}
	if inBrackets(like.value) && m.hasMembers() {
		return append(p.inline(append(pad(nil, indent), dash...), m.value), '\n')
	}
	if m.isString() && !isMultiline(m.value) {
		return append(p.scalar(append(pad(nil, indent), dash...), m.value, quotesOf(like.value), false), '\n')
	}
	return p.item(nil, m.value, indent, dash)
}
