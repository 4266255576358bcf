package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// A style says how new text is written. Its methods end lines with "\n" alone.
type style struct {
	json       bool
	step       string // one level of indentation
	listIndent int    // of a list's dashes, from its key
	space      string // after a colon or a comma, within brackets
}

func defaultStyle(asJSON bool) style {
	return style{json: asJSON, step: "  ", listIndent: 2, space: " "}
}

func (st style) document(root value) []byte {
	out := make([]byte, 0, len(root.raw))
	if st.json {
		return append(st.indented(out, root, "\n"), '\n')
	}
	return st.lines(out, root, 0)
}

// inline writes v on one line, as it would stand within brackets.
func (st style) inline(out []byte, v value) []byte {
	if v.kind() == yaml.ScalarNode {
		return st.scalar(out, v, 0, true)
	}
	out = append(out, v.raw[0])
	start := len(out)
	for m := range v.each {
		if len(out) > start {
			out = append(append(out, ','), st.space...)
		}
		out = st.inline(st.label(out, v.kind(), m.key), m.value)
	}
	return append(out, v.raw[len(v.raw)-1])
}

// indented writes JSON with a line for each member. newline ends in the indentation of the line on which v starts.
func (st style) indented(out []byte, v value, newline string) []byte {
	if !v.hasMembers() {
		return st.inline(out, v)
	}
	members := v.members()
	if len(members) <= 2 && holdsOneLiners(v) { // such as an edge
		return st.inline(out, v)
	}
	out = append(out, v.raw[0])
	inner := newline + st.step
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = st.indented(st.label(append(out, inner...), v.kind(), m.key), m.value, inner)
	}
	return append(append(out, newline...), v.raw[len(v.raw)-1])
}

func holdsOneLiners(v value) bool {
	for m := range v.each {
		if m.kind() != yaml.ScalarNode || isMultiline(m.value) {
			return false
		}
	}
	return true
}

func isMultiline(v value) bool { return v.isString() && strings.Contains(v.text(), "\n") }

func (st style) scalar(out []byte, v value, quotes yaml.Style, inBrackets bool) []byte {
	if !v.isString() {
		return append(out, v.raw...)
	}
	return st.text(out, v.text(), quotes, inBrackets)
}

func (st style) text(out []byte, text string, quotes yaml.Style, inBrackets bool) []byte {
	if st.json {
		quotes = yaml.DoubleQuotedStyle
	}
	return appendText(out, text, quotes, inBrackets)
}

// YAML wants "? " before a key of more than 1,024 characters, and an escape is up to six for one.
const maxSimpleKey = 1000 / 6

// label writes what comes before a member's value within brackets.
func (st style) label(out []byte, within yaml.Kind, key string) []byte {
	if within != yaml.MappingNode {
		return out
	}
	if !st.json && len(key) > maxSimpleKey {
		out = append(out, "? "...)
	}
	return append(append(st.text(out, key, 0, true), ':'), st.space...)
}

// lines writes the members of v, each on lines of its own.
func (st style) lines(out []byte, v value, indent int) []byte {
	for m := range v.each {
		if v.kind() == yaml.MappingNode {
			out = st.pair(out, m, indent)
		} else {
			out = st.item(out, m.value, indent, "- ")
		}
	}
	return out
}

func (st style) pair(out []byte, m member, indent int) []byte {
	if out = pad(out, indent); len(m.key) > maxSimpleKey {
		out = pad(append(st.text(append(out, "? "...), m.key, 0, false), '\n'), indent)
	} else {
		out = st.text(out, m.key, 0, false)
	}
	return st.below(append(out, ':'), m.value, indent, "")
}

// item writes an item of a list. dash is the dash with the spaces after it.
func (st style) item(out []byte, v value, indent int, dash string) []byte {
	if !v.hasMembers() || v.kind() == yaml.SequenceNode && fitsOnALine(v) {
		return st.below(append(pad(out, indent), '-'), v, indent, "")
	}
	start := len(out)
	out = st.lines(out, v, indent+len(dash))
	out[start+indent] = '-'
	return out
}

// below writes v after the colon or dash of an entry at the given indentation, with comment on its first line.
func (st style) below(out []byte, v value, indent int, comment string) []byte {
	switch {
	case isMultiline(v) && canBeLiteral(v.text()):
		return appendLiteral(append(out, ' '), v.text(), indent+len(st.step), comment)
	case v.kind() == yaml.ScalarNode:
		out = st.scalar(append(out, ' '), v, 0, false)
	case fitsOnALine(v):
		out = st.inline(append(out, ' '), v)
	case v.kind() == yaml.SequenceNode:
		return st.lines(append(out, comment+"\n"...), v, indent+st.listIndent)
	default:
		return st.lines(append(out, comment+"\n"...), v, indent+len(st.step))
	}
	return append(out, comment+"\n"...)
}

// fitsOnALine holds for a list of plain values, such as an edge, and for a small struct, such as a position.
func fitsOnALine(v value) bool {
	return !v.hasMembers() || (v.kind() == yaml.SequenceNode || v.isStruct()) && holdsOneLiners(v)
}

func appendLiteral(out []byte, text string, indent int, comment string) []byte {
	body, endsLine := strings.CutSuffix(text, "\n")
	if out = append(out, '|'); !endsLine {
		out = append(out, '-')
	}
	out = append(out, comment+"\n"...)
	for line := range strings.SplitSeq(body, "\n") {
		if line != "" {
			out = append(pad(out, indent), line...)
		}
		out = append(out, '\n')
	}
	return out
}

func pad(out []byte, spaces int) []byte {
	for range spaces {
		out = append(out, ' ')
	}
	return out
}
