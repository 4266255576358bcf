package yamledit

import (
	"bytes"
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// readJSON takes text that is valid JSON. It exists because not all JSON is YAML to the library, which refuses
// surrogate pairs and some tabs.
func readJSON(text []byte) (*yaml.Node, *SyntaxError) {
	open := []*yaml.Node{{Kind: yaml.DocumentNode}}
	for at, line := 0, 1; at < len(text); at++ {
		parent, start := open[len(open)-1], at
		var node *yaml.Node
		switch text[at] {
		case '\n':
			line++
			continue
		case ' ', '\t', '\r', ',', ':':
			continue
		case '}', ']':
			open = open[:len(open)-1]
			continue
		case '{':
			node = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
			open = append(open, node)
		case '[':
			node = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			open = append(open, node)
		default:
			at = jsonEnd(text, at) - 1
			node = jsonScalar(text[start : at+1])
		}
		node.Line, node.Column, parent.Content = line, start, append(parent.Content, node)
	}
	return open[0], nil
}

func jsonScalar(raw []byte) *yaml.Node {
	if raw[0] == '"' {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: unquoteJSON(raw)}
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: string(raw)}
	n.Tag = n.ShortTag()
	return n
}

func unquoteJSON(raw []byte) string {
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	var text string
	_ = json.Unmarshal(raw, &text) // it is valid
	return text
}

// jsonEnd returns where the value that starts at text[at] ends. text is valid JSON.
func jsonEnd(text []byte, at int) int {
	if c := text[at]; c != '"' && c != '{' && c != '[' {
		if n := bytes.IndexAny(text[at:], ",]} \t\r\n"); n >= 0 {
			return at + n
		}
		return len(text)
	}
	for depth := 0; ; {
		switch text[at] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			at = closingQuote(text, at)
		}
		if at++; depth == 0 {
			return at
		}
	}
}

// closingQuote returns the position of the double quotation mark that closes the one at text[at].
func closingQuote(text []byte, at int) int {
	for at++; at < len(text)-1 && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}
