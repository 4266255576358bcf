package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Marshal returns the flow as JSON if file ends in .json, and else as YAML. It does not check the flow.
//
// previous is the text that the flow replaces, or nil. Its comments, blank lines, order of keys, quoting and anchors
// are kept, except for comments on what was removed. A flow that has not changed comes back byte for byte.
func (f *Flow) Marshal(file string, previous []byte) ([]byte, error) {
	want, err := f.tree()
	if err != nil {
		return nil, err
	}
	document := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{want}}
	format := layout{indent: 2}
	if old, _, fault := readTree(previous); fault == nil && old.Content[0].Kind == yaml.MappingNode {
		text, _ := decodeText(previous)
		format = layoutOf(old.Content[0], text)
		edited := edit(old.Content[0], want, flowShape)
		if edited == old.Content[0] {
			return previous, nil
		}
		document, old.Content[0] = old, edited
	}
	var out []byte
	if strings.EqualFold(filepath.Ext(file), ".json") {
		out = append(appendJSON(nil, document.Content[0], "\n"), '\n')
	} else if out, err = format.yaml(document); err != nil {
		return nil, err
	}
	// Writing a file that means something else would be worse than not saving.
	written, _, fault := readTree(out)
	if fault != nil {
		return nil, fmt.Errorf("cannot write %s: %w", file, fault)
	}
	if edit(written.Content[0], want, flowShape) != written.Content[0] {
		return nil, errors.New("cannot write " + file + " and keep its layout; make this change in a text editor")
	}
	if format.crlf {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, nil
}

// tree goes through JSON, so that the struct tags alone decide the keys and their order.
func (f *Flow) tree() (*yaml.Node, error) {
	filled := *f
	filled.Jobs, filled.Edges = append([]Job{}, f.Jobs...), append([]Edge{}, f.Edges...)
	data, err := json.Marshal(filled)
	if err != nil {
		return nil, err
	}
	document, _ := readJSON(data)
	root := document.Content[0]
	for _, edge := range lookup(root, "edges").Content {
		edge.Style = yaml.FlowStyle
	}
	if dates := lookup(root, "dates"); dates != nil {
		for _, date := range pairs(dates) {
			date.value.Style = yaml.FlowStyle
		}
	}
	for _, job := range lookup(root, "jobs").Content {
		for _, key := range []string{"position", "inputs", "outputs"} {
			if value := lookup(job, key); value != nil {
				value.Style = yaml.FlowStyle
			}
		}
	}
	return root, nil
}
