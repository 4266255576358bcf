package flow

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// readJSON takes text that is valid JSON. It exists because not all JSON is YAML to the library, which refuses
// surrogate pairs and some tabs. It finds the tokens itself, as json.Decoder takes four times as long to.
func readJSON(text []byte) (*yaml.Node, *syntaxError) {
	open := []*yaml.Node{{Kind: yaml.DocumentNode}}
	for at, line := 0, 1; at < len(text); at++ {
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
			node = &yaml.Node{Kind: yaml.MappingNode}
		case '[':
			node = &yaml.Node{Kind: yaml.SequenceNode}
		default:
			value, length := jsonScalar(text[at:])
			node, at = scalarNode(value), at+length-1
		}
		node.Line = line
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
	return open[0], nil
}

// jsonScalar returns the value that valid text starts with, and its length there.
func jsonScalar(text []byte) (value any, length int) {
	switch text[0] {
	case 'n':
		return nil, len("null")
	case 't', 'f':
		return text[0] == 't', len(strconv.FormatBool(text[0] == 't'))
	case '"':
		escaped := false
		for length = 1; text[length] != '"'; length++ {
			if text[length] == '\\' {
				escaped, length = true, length+1
			}
		}
		if !escaped {
			return string(text[1:length]), length + 1
		}
		var unescaped string
		_ = json.Unmarshal(text[:length+1], &unescaped) // it is valid
		return unescaped, length + 1
	}
	length = len(text) - len(bytes.TrimLeft(text, "0123456789+-.eE"))
	return json.Number(text[:length]), length
}

// appendJSON indents, but keeps a short list or map of plain values, such as an edge, on one line.
func appendJSON(out []byte, n *yaml.Node, newline string) []byte {
	n = resolve(n)
	if n.Kind == yaml.ScalarNode {
		return appendJSONScalar(out, n)
	}
	brackets, items := "{}", []pair(nil)
	if n.Kind == yaml.MappingNode {
		items = pairs(n)
	} else {
		brackets = "[]"
		for _, item := range n.Content {
			items = append(items, pair{value: item})
		}
	}
	inner, comma := newline+"  ", ","
	if len(items) <= 2 && !slices.ContainsFunc(items, func(p pair) bool { return p.value.Kind != yaml.ScalarNode }) {
		newline, inner, comma = "", "", ", "
	}
	out = append(out, brackets[0])
	for i, item := range items {
		if i > 0 {
			out = append(out, comma...)
		}
		out = append(out, inner...)
		if item.key != nil {
			out = append(appendJSONScalar(out, scalarNode(item.key.Value)), ": "...)
		}
		out = appendJSON(out, item.value, inner)
	}
	return append(append(out, newline...), brackets[1])
}

func appendJSONScalar(out []byte, n *yaml.Node) []byte {
	switch {
	case isNull(n):
		return append(out, "null"...)
	case slices.Contains([]string{"!!int", "!!float", "!!bool"}, n.Tag) && json.Valid([]byte(n.Value)):
		return append(out, n.Value...)
	}
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false) // commands are full of > and &
	_ = encoder.Encode(n.Value)  // a string cannot fail
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
