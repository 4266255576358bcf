package flow

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/internal/yamledit"
)

// Marshal returns the flow as JSON if file ends in .json, and else as YAML. It does not check the flow.
//
// previous is the text that the flow replaces, or nil. Its comments, blank lines, order of keys, quoting and anchors
// are kept, except for comments on what was removed. A flow that has not changed comes back byte for byte.
func (f *Flow) Marshal(file string, previous []byte) ([]byte, error) {
	filled := *f
	filled.Jobs, filled.Edges = append([]Job{}, f.Jobs...), append([]Edge{}, f.Edges...)
	want, err := yamledit.Tree(filled)
	if err != nil {
		return nil, err
	}
	keepShortValuesOnOneLine(want)
	out, err := yamledit.Write(want, flowShape, previous, strings.EqualFold(filepath.Ext(file), ".json"))
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", file, err)
	}
	return out, nil
}

func keepShortValuesOnOneLine(root *yaml.Node) {
	for _, edge := range yamledit.Lookup(root, "edges").Content {
		edge.Style = yaml.FlowStyle
	}
	if dates := yamledit.Lookup(root, "dates"); dates != nil {
		for _, date := range yamledit.Pairs(dates) {
			date.Value.Style = yaml.FlowStyle
		}
	}
	for _, job := range yamledit.Lookup(root, "jobs").Content {
		for _, key := range []string{"position", "inputs", "outputs"} {
			if value := yamledit.Lookup(job, key); value != nil {
				value.Style = yaml.FlowStyle
			}
		}
	}
}

var (
	countShape = yamledit.Shape{Zero: "0"}
	flagShape  = yamledit.Shape{Canonical: func(text string) string {
		if set, ok := flagWords[foldWord(text)]; ok {
			return strconv.FormatBool(set)
		}
		return text
	}}
	flowShape = yamledit.Shape{Keys: flowKeys, MainList: "jobs", Fields: map[string]yamledit.Shape{
		"version": countShape, "concurrency": countShape,
		"dates": {Item: &yamledit.Shape{Keys: dateKeys}}, "jobs": {Item: &jobShape}, "edges": {Item: &edgeShape},
	}}
	jobShape = yamledit.Shape{
		Keys:   jobKeys,
		Fields: map[string]yamledit.Shape{"retries": countShape, "concurrency": countShape, "reuse": flagShape},
		ID: func(job *yaml.Node) (string, bool) {
			if name := yamledit.Lookup(job, "name"); name != nil {
				return norm.NFC.String(name.Value), true
			}
			return job.Value, job.Kind == yaml.MappingNode
		},
		Related: func(old, want *yaml.Node) bool {
			return slices.ContainsFunc([]string{"sh", "task", "flow", "position"}, func(key string) bool {
				was, is := yamledit.Lookup(old, key), yamledit.Lookup(want, key)
				return was != nil && is != nil && yamledit.Same(was, is)
			})
		},
	}
	edgeShape = yamledit.Shape{
		ID: func(edge *yaml.Node) (string, bool) {
			if !isEdge(edge) {
				return edge.Value, false
			}
			return norm.NFC.String(yamledit.Resolve(edge.Content[0]).Value + "\x00" + yamledit.Resolve(edge.Content[1]).Value), true
		},
		Related: func(old, want *yaml.Node) bool {
			return isEdge(old) && (old.Content[0].Value == want.Content[0].Value || old.Content[1].Value == want.Content[1].Value)
		},
	}
)
