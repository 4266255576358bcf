package yamledit

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// layout is what the YAML library forgets about a file.
type layout struct {
	indent       int
	compactLists bool
	crlf         bool
	blankMark    string // a comment that stands for a blank line while the library writes
}

// layoutOf also marks the blank lines before the top-level keys and before the items under them.
func layoutOf(root *yaml.Node, text []byte, mainList string) layout {
	format := layout{indent: 2, crlf: bytes.Contains(text, []byte("\r\n")), blankMark: "#\u2063blank"}
	if list := Lookup(root, mainList); list != nil && list.Style&yaml.FlowStyle == 0 && list.Column > 0 {
		format.compactLists = list.Column == root.Column
		format.indent = min(max(list.Column-root.Column, 2), 8)
	}
	lines := bytes.Split(text, []byte("\n"))
	mark := func(n *yaml.Node) {
		above := n.Line - 2
		for above >= 0 && above < len(lines) && bytes.HasPrefix(bytes.TrimSpace(lines[above]), []byte("#")) {
			above--
		}
		if above >= 0 && above < len(lines) && len(bytes.TrimSpace(lines[above])) == 0 {
			n.HeadComment = strings.TrimSuffix(format.blankMark+"\n"+n.HeadComment, "\n")
		}
	}
	for i, n := range root.Content {
		switch {
		case root.Style&yaml.FlowStyle != 0:
		case i%2 == 0 && i > 0:
			mark(n)
		case n.Kind == yaml.SequenceNode && n.Style&yaml.FlowStyle == 0:
			for _, item := range n.Content {
				mark(item)
			}
		}
	}
	return format
}

func (format layout) yaml(document *yaml.Node) ([]byte, error) {
	text, err := format.encode(anchors{}.writable(document))
	if err != nil {
		return nil, err
	}
	out := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		if format.blankMark == "" || string(bytes.TrimSpace(line)) != format.blankMark {
			out = append(out, line...)
		} else if !bytes.HasSuffix(out, []byte("\n\n")) {
			out = append(out, '\n')
		}
	}
	return out, nil
}

func (format layout) encode(n *yaml.Node) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := yaml.NewEncoder(&buffer)
	encoder.SetIndent(format.indent)
	if format.compactLists {
		encoder.CompactSeqIndent()
	}
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return buffer.Bytes(), err
}

// anchors holds the node that each anchor's name means at the point being written.
type anchors map[string]*yaml.Node

// writable copies a tree into a form that the library writes faithfully. An alias whose anchor was edited away
// takes over the anchor and its old value.
func (defined anchors) writable(n *yaml.Node) *yaml.Node {
	if n.Tag == "!!str" && n.Kind == yaml.ScalarNode && n.Anchor == "" && safeStyle(n) == n.Style {
		return n // as most of a flow is
	}
	out := *n
	if n.Kind == yaml.AliasNode && defined[n.Value] != n.Alias {
		out = *defined.writable(n.Alias)
		copyComments(&out, n)
		return &out
	}
	if n.Anchor != "" {
		defined[n.Anchor] = n
	}
	if isMerge(n) {
		out.Tag = ""
	}
	if n.Kind == yaml.ScalarNode && n.Tag == "!!str" {
		out.Style = safeStyle(n)
	}
	if IsNull(n) && n.Value == "" {
		out.Value = "null"
	}
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		out.Content[i] = defined.writable(child)
	}
	return &out
}

// safeStyle avoids the styles in which the library would change the text.
func safeStyle(n *yaml.Node) yaml.Style {
	odd := strings.ContainsFunc(n.Value, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) })
	multiline := strings.Contains(n.Value, "\n")
	switch {
	case odd, n.Value == "<<", strings.TrimLeft(n.Value, " \t\n") != n.Value, strings.HasSuffix(n.Value, "\n\n"):
		return yaml.DoubleQuotedStyle
	case n.Style&yaml.FoldedStyle != 0 && multiline:
		return yaml.LiteralStyle
	}
	return n.Style
}
