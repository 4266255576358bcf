package yamledit

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A source is the text that a tree was read from. The parser says where each node starts; its methods find where they end.
type source []byte

// An entry is a key with its value, or an item of a list.
type entry struct {
	key, value *yaml.Node
	start      int // of the key or the dash
	head       int // just past the colon or the dash
	end        int
}

func offset(n *yaml.Node) int { return n.Column }

func inBrackets(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlockScalar(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func quotesOf(n *yaml.Node) yaml.Style {
	return n.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)
}

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isLineBreak(r) }

// is reports whether the byte at a position is one of chars.
func (s source) is(at int, chars string) bool {
	return at < len(s) && strings.IndexByte(chars, s[at]) >= 0
}

func (s source) skip(at int, chars string) int {
	for s.is(at, chars) {
		at++
	}
	return at
}

func (s source) skipTo(at int, chars string) int {
	for at < len(s) && !s.is(at, chars) {
		at++
	}
	return at
}

// skipBlank passes white space and comments.
func (s source) skipBlank(at int) int {
	for at = s.skip(at, " \t\r\n"); s.is(at, "#"); {
		at = s.skip(s.lineEnd(at), " \t\r\n")
	}
	return at
}

func (s source) lineStart(at int) int { return bytes.LastIndexAny(s[:at], "\r\n") + 1 }

func (s source) lineEnd(at int) int { return s.skipTo(at, "\r\n") }

func (s source) nextLine(at int) int {
	if at = s.lineEnd(at); bytes.HasPrefix(s[at:], []byte("\r\n")) {
		return at + 2
	}
	return min(at+1, len(s))
}

func (s source) previousLine(lineStart int) int {
	if bytes.HasSuffix(s[:lineStart], []byte("\r\n")) {
		return s.lineStart(lineStart - 2)
	}
	return s.lineStart(lineStart - 1)
}

func (s source) column(at int) int { return at - s.lineStart(at) }

// indentation returns the white space before at, and whether nothing else precedes it on its line.
func (s source) indentation(at int) (indent string, startsLine bool) {
	before := bytes.TrimRight(s[:at], " \t")
	return string(s[len(before):at]), len(before) == 0 || s.is(len(before)-1, "\r\n")
}

func (s source) sameLine(from, to int) bool { return !bytes.ContainsAny(s[from:to], "\r\n") }

// comment returns the comment that is all that follows at on its line, with the space before it.
func (s source) comment(at int) string {
	if !s.is(s.skip(at, " \t"), "#") {
		return ""
	}
	return string(s[at:s.lineEnd(at)])
}

// afterProperties returns where a node's anchor and tag end.
func (s source) afterProperties(n *yaml.Node) int {
	end := offset(n)
	for at := end; s.is(at, "&!") && (len(n.Content) == 0 || at < offset(n.Content[0])); at = s.skipBlank(end) {
		if s.is(at, "!") {
			end = s.skipTo(at, " \t\r\n")
		} else if n.Anchor != "" && bytes.HasPrefix(s[at+1:], []byte(n.Anchor)) {
			end = at + 1 + len(n.Anchor)
		} else {
			break // the next key's, after an empty value
		}
	}
	return end
}

// content returns where a node that is not empty starts, past its anchor and tag.
func (s source) content(n *yaml.Node) int { return s.skipBlank(s.afterProperties(n)) }

// afterChars passes as many characters as text has, not counting white space, which YAML folds and indents.
func (s source) afterChars(at int, text string) int {
	for _, want := range text {
		for r, width := ' ', 0; !isSpace(want) && isSpace(r) && at < len(s); at += width {
			r, width = utf8.DecodeRune(s[at:])
		}
	}
	return at
}

func (s source) end(n *yaml.Node) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return offset(n) + 1 + len(n.Value)
	case n.Kind == yaml.ScalarNode:
		return min(s.scalarEnd(n), len(s))
	case !inBrackets(n) || !s.opensBracket(n):
		return s.end(n.Content[len(n.Content)-1])
	}
	at := s.content(n) + 1
	if len(n.Content) > 0 {
		at = s.end(n.Content[len(n.Content)-1])
	}
	for at = s.skipBlank(at); s.is(at, ",:"); {
		at = s.skipBlank(at + 1)
	}
	return min(at+1, len(s))
}

// opensBracket is false for the map in [a: b].
func (s source) opensBracket(n *yaml.Node) bool {
	at := s.content(n)
	return s.is(at, "[{") && (len(n.Content) == 0 || at < offset(n.Content[0]))
}

func (s source) scalarEnd(n *yaml.Node) int {
	switch {
	case quotesOf(n) == yaml.DoubleQuotedStyle:
		return closingQuote(s, s.content(n)) + 1
	case quotesOf(n) == yaml.SingleQuotedStyle:
		at := s.content(n)
		for s.is(at, "'") {
			at = s.skipTo(at+1, "'") + 1
		}
		return at
	case isBlockScalar(n):
		body := strings.TrimRightFunc(n.Value, isSpace)
		at := s.lineEnd(s.afterChars(s.lineEnd(s.content(n)), body))
		for range strings.Count(strings.TrimSuffix(n.Value[len(body):], "\n"), "\n") {
			at = s.lineEnd(s.nextLine(at))
		}
		return at
	case n.Value == "":
		return s.afterProperties(n)
	}
	return s.afterChars(s.content(n), n.Value)
}

// entries lists the parts of a map or a list. It returns nil for one that is empty, or in a rare form such as "? key".
func (s source) entries(n *yaml.Node) []entry {
	if inBrackets(n) && !s.opensBracket(n) {
		return nil
	}
	var list []entry
	for i, at := 0, s.afterProperties(n); i < len(n.Content); i++ {
		e := entry{value: n.Content[i], start: offset(n.Content[i]), head: offset(n.Content[i])}
		switch {
		case n.Kind == yaml.MappingNode:
			i++
			e.key, e.value = e.value, n.Content[i]
			colon := s.skipBlank(s.end(e.key))
			if !s.is(colon, ":") || !inBrackets(n) && !s.sameLine(e.start, colon) {
				return nil
			}
			e.head = colon + 1
		case !inBrackets(n):
			if e.start = s.skipBlank(at); !s.is(e.start, "-") {
				return nil
			}
			e.head = e.start + 1
		}
		if e.end = s.end(e.value); e.start < at || e.head > e.end {
			return nil
		}
		list, at = append(list, e), e.end
	}
	return list
}

// An edit puts text in place of source[from:to].
type edit struct {
	from, to int
	text     []byte
}

// appendEdited appends source[from:to] with edits, which are in order and within it.
func (s source) appendEdited(out []byte, from, to int, edits []edit) []byte {
	for _, e := range edits {
		out, from = append(append(out, s[from:max(from, e.from)]...), e.text...), e.to
	}
	return append(out, s[from:max(from, to)]...)
}
