package yamledit

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v3"
)

// Write returns the text of the map want, changing previous as little as it can. That comes back byte for byte if it
// means the same, and is ignored if it is not a map.
func Write(want *yaml.Node, shape Shape, previous []byte, asJSON bool) (out []byte, err error) {
	document := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{want}}
	format := layout{indent: 2}
	if old, _, fault := Read(previous); fault == nil && old.Content[0].Kind == yaml.MappingNode {
		text, _ := decodeText(previous)
		format = layoutOf(old.Content[0], text, shape.MainList)
		edited := edit(old.Content[0], want, shape)
		if edited == old.Content[0] {
			return previous, nil
		}
		document, old.Content[0] = old, edited
	}
	if asJSON {
		out = append(appendJSON(nil, document.Content[0], "\n"), '\n')
	} else if out, err = format.yaml(document); err != nil {
		return nil, err
	}
	// Writing a file that means something else would be worse than not saving.
	written, _, fault := Read(out)
	if fault != nil {
		return nil, fault
	}
	if edit(written.Content[0], want, shape) != written.Content[0] {
		return nil, errors.New("its layout cannot be kept; make this change in a text editor")
	}
	if format.crlf {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, nil
}
