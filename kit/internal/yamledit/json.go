package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// readJSON takes text that is valid JSON. It exists because not all JSON is YAML to the library, which refuses
// surrogate pairs and some tabs.
func readJSON(text []byte) (*yaml.Node, *SyntaxError) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{Kind: yaml.DocumentNode}}
	for line := 1; ; {
		from := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, &SyntaxError{line, "not valid JSON: " + err.Error()}
		}
		line += bytes.Count(text[from:decoder.InputOffset()], []byte("\n"))
		parent := open[len(open)-1]
		var node *yaml.Node
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node = &yaml.Node{Kind: yaml.MappingNode}
			open = append(open, node)
		case json.Delim('['):
			node = &yaml.Node{Kind: yaml.SequenceNode}
			open = append(open, node)
		default:
			node = scalarNode(token)
		}
		node.Line, parent.Content = line, append(parent.Content, node)
	}
}

// Tree returns a value as encoding/json would write it, so that its struct tags decide the keys and their order.
func Tree(value any) (*yaml.Node, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	document, fault := readJSON(data)
	if fault != nil {
		return nil, fault
	}
	return document.Content[0], nil
}

// appendJSON indents, but keeps a short list or map of plain values, such as an edge, on one line.
func appendJSON(out []byte, n *yaml.Node, newline string) []byte {
	n = Resolve(n)
	if n.Kind == yaml.ScalarNode {
		return appendJSONScalar(out, n)
	}
	brackets, items := "{}", []Pair(nil)
	if n.Kind == yaml.MappingNode {
		items = Pairs(n)
	} else {
		brackets = "[]"
		for _, item := range n.Content {
			items = append(items, Pair{Value: item})
		}
	}
	inner, comma := newline+"  ", ","
	if len(items) <= 2 && !slices.ContainsFunc(items, func(p Pair) bool { return p.Value.Kind != yaml.ScalarNode }) {
		newline, inner, comma = "", "", ", "
	}
	out = append(out, brackets[0])
	for i, item := range items {
		if i > 0 {
			out = append(out, comma...)
		}
		out = append(out, inner...)
		if item.Key != nil {
			out = append(appendJSONScalar(out, scalarNode(item.Key.Value)), ": "...)
		}
		out = appendJSON(out, item.Value, inner)
	}
	return append(append(out, newline...), brackets[1])
}

func appendJSONScalar(out []byte, n *yaml.Node) []byte {
	switch {
	case IsNull(n):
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
