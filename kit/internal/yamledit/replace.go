package yamledit

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// replace writes want in place of a whole value, keeping its comment, and a scalar's quotation marks and anchor.
func (p *patcher) replace(at place, base, want value) []edit {
	n := at.value
	if at.isRoot {
		return nil
	}
	if extended := p.extendAlias(n, base, want); extended != nil {
		return []edit{{offset(n), at.end, extended}}
	}
	if rewrapped := p.reword(at, want); rewrapped != nil {
		return rewrapped
	}
	// What stands before the value stays, unless the value needs the lines below its key.
	var out []byte
	from := offset(n)
	staysScalar := n.Kind == yaml.ScalarNode && want.kind() == yaml.ScalarNode && !want.equal(null)
	if !at.bracketed && (len(n.Content) > 0 && !inBrackets(n) || want.hasMembers() && !fitsOnALine(want)) {
		from = at.head
	}
	if from == at.head && from > at.start && (!p.json || from == at.end) {
		out = append(out, ' ')
	}
	if staysScalar && n.Anchor != "" {
		out = append(out, "&"+n.Anchor+" "...)
	} else {
		p.dropped[n] = true
	}

	if at.bracketed {
		if want.kind() == yaml.ScalarNode {
			return []edit{{from, at.end, p.restyled(out, at, want)}}
		}
		return []edit{{from, at.end, p.withNewlines(p.withinBrackets(out, want, at.start))}}
	}
	comment, indent := p.firstLineComment(at.entry), p.column(at.start)
	switch textIndent := p.literalIndent(at, want); {
	case textIndent > 0:
		out = appendLiteral(out, want.text(), textIndent, comment)
	case want.kind() == yaml.ScalarNode:
		out = append(p.restyled(out, at, want), comment+"\n"...)
	case fitsOnALine(want):
		out = append(p.inline(out, want), comment+"\n"...)
	default:
		out = p.below(nil, want, indent, comment)
	}
	to := p.lineEnd(at.end)
	if comment == "" && !isBlockScalar(n) && bytes.Count(out, []byte("\n")) == 1 {
		to = at.end
	}
	return []edit{{from, to, p.withNewlines(out[:len(out)-1])}}
}

// clear leaves a key with no value.
func (p *patcher) clear(at place) []edit {
	if at.bracketed {
		return p.replace(at, value{}, null)
	}
	p.dropped[at.value] = true
	return []edit{{at.head, p.lineEnd(at.end), []byte(p.firstLineComment(at.entry))}}
}

// firstLineComment returns the comment that belongs to an entry of a block as a whole.
func (p *patcher) firstLineComment(e entry) string {
	switch n := e.value; {
	case isBlockScalar(n):
		return p.comment(p.skipTo(p.content(n), " \t\r\n"))
	case len(n.Content) == 0 || inBrackets(n):
		return p.comment(e.end)
	case n.Anchor != "" && p.sameLine(e.head, offset(n)):
		return p.comment(p.afterProperties(n))
	}
	return p.comment(e.head)
}

// restyled writes a scalar on one line, in the manner of the one that it replaces.
func (p *patcher) restyled(out []byte, at place, want value) []byte {
	n, quotes := at.value, quotesOf(at.value)
	if !want.isString() {
		return append(out, want.raw...)
	}
	switch text := want.text(); {
	case quotes != 0 || p.json:
	case want.isText && n.Style == 0 && !IsNull(n) && !readsAsText(n.Value) && canBePlain(text, at.bracketed) && tagOf(text) == n.Tag:
		return append(out, text...) // a port, say, which its writer does not quote
	case strings.ContainsAny(text, `'"`) && strings.ContainsAny(p.comment(at.end), `'"`),
		strings.HasPrefix(strings.TrimSpace(p.comment(at.end)), "#") && !strings.Contains(p.comment(at.end), "# "):
		quotes = yaml.DoubleQuotedStyle // or the comment would look like the rest of the value
	}
	return p.scalar(out, want, quotes, at.bracketed)
}

// literalIndent returns how far want is indented under "|", or 0 if it is not to be written so.
func (p *patcher) literalIndent(at place, want value) int {
	n := at.value
	if !want.isString() || !isMultiline(want) && !isBlockScalar(n) || !canBeLiteral(want.text()) {
		return 0
	}
	indent := p.column(at.start) + len(p.step)
	if isBlockScalar(n) && strings.TrimSpace(n.Value) != "" {
		indent = max(p.column(p.skip(p.nextLine(p.content(n)), " \r\n")), p.column(at.start)+1)
	}
	if next := p.skip(p.nextLine(at.end), " \t\r\n"); p.is(next, "#") && p.column(next) >= indent {
		return 0 // the text would swallow that comment
	}
	return indent
}

// reword changes only the words that differ in a text which is folded over several lines, so that the rest stays
// wrapped as it is. It returns nil where that would not give want.
func (p *patcher) reword(at place, want value) []edit {
	n := at.value
	if n.Kind != yaml.ScalarNode || n.Value == "" || n.Style&(yaml.LiteralStyle|yaml.TaggedStyle) != 0 || at.bracketed ||
		!want.isString() || p.sameLine(p.content(n), at.end) {
		return nil
	}
	olds, wants := splitWords(n.Value), splitWords(want.text())
	head, tail := 0, 0
	for head < min(len(olds), len(wants))-1 && olds[head] == wants[head] {
		head++
	}
	for head+tail < min(len(olds), len(wants))-1 && olds[len(olds)-1-tail] == wants[len(wants)-1-tail] {
		tail++
	}
	start := p.content(n)
	body := start
	if isBlockScalar(n) {
		body = p.lineEnd(start)
	} else if quotesOf(n) != 0 {
		body++
	}
	from := p.skip(p.afterChars(body, strings.Join(olds[:head], "")), " \t\r\n")
	words := strings.TrimRightFunc(strings.Join(wants[head:len(wants)-tail], ""), isSpace)
	edits := []edit{{from, p.afterChars(from, strings.Join(olds[head:len(olds)-tail], "")), []byte(words)}}

	var probe map[string]yaml.Node
	text := p.appendEdited(append(pad(nil, p.column(at.start)), "k: "...), start, at.end, edits)
	if strings.ContainsFunc(words, needsEscape) || yaml.Unmarshal(append(text, '\n'), &probe) != nil || probe["k"].Value != want.text() {
		return nil
	}
	return edits
}

// splitWords cuts text before each word.
func splitWords(text string) (words []string) {
	start, isGap := 0, func(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
	for i := 1; i < len(text); i++ {
		if isGap(text[i-1]) && !isGap(text[i]) {
			words, start = append(words, text[start:i]), i
		}
	}
	return append(words, text[start:])
}

// extendAlias writes an alias of a map as {<<: *alias, ...} with what differs. It returns nil if a key has gone.
func (p *patcher) extendAlias(n *yaml.Node, base, want value) []byte {
	if n.Kind != yaml.AliasNode || n.Alias.Kind != yaml.MappingNode || base.kind() != yaml.MappingNode || want.kind() != yaml.MappingNode {
		return nil
	}
	olds, wants := base.members(), want.members()
	was, is := byKey(olds), byKey(wants)
	if slices.ContainsFunc(olds, func(old member) bool { return is[old.key].raw == nil }) {
		return nil
	}
	out := []byte("{<<: *" + n.Value)
	for _, w := range wants {
		if !w.equal(was[w.key]) {
			out = p.inline(p.label(append(out, ", "...), yaml.MappingNode, w.key), w.value)
		}
	}
	return append(out, '}')
}
