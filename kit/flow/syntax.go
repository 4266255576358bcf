package flow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// syntaxError is a fault that leaves no document to check.
type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return e.message }

var (
	errTooLarge = &syntaxError{message: fmt.Sprintf("the file is larger than %d MiB; split it into flows that one flow includes", MaxBytes>>20)}
	errTooMany  = &syntaxError{message: fmt.Sprintf("the file holds more than %d values or %d MiB of text, counting what its aliases stand for", maxValues, maxTextBytes>>20)}
	yamlLine    = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

func tooDeep(line int) *syntaxError {
	return &syntaxError{line, fmt.Sprintf("values are nested more than %d deep, or an alias holds itself", maxValueDepth)}
}

// decodeText drops a byte-order mark and obeys it.
func decodeText(data []byte) ([]byte, *syntaxError) {
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || !utf8.Valid(text) {
		return nil, &syntaxError{message: "the file is not UTF-8 text; save it as UTF-8"}
	}
	return text, nil
}

// readTree parses YAML or JSON into a document node that is within the limits, so that later passes need no checks.
func readTree(data []byte) (*yaml.Node, size, *syntaxError) {
	text, fault := decodeText(data)
	if fault != nil {
		return nil, size{}, fault
	}
	// A tree takes a hundred times the room of the densest text, so count before building it.
	if roughValues(text) > maxValues {
		return nil, size{}, errTooMany
	}
	read := readYAML
	if json.Valid(text) {
		read = readJSON
	}
	document, fault := read(text)
	if fault != nil || document.Content[0].Kind == yaml.ScalarNode {
		fault = cmp.Or(strayMarkup(text), fault)
	}
	if fault != nil {
		return nil, size{}, fault
	}
	total, fault := sizes{}.of(document, 0)
	return document, total, fault
}

// roughValues counts the marks that start a value, and the lines that the YAML library keeps as comments.
func roughValues(text []byte) (values int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{', '?':
			values++
		case '-', ':':
			// Past ASCII are line breaks that only YAML knows.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] == 0xc2 || text[i+1] == 0xe2 {
				values++
			}
		case '#':
			if i > 0 && text[i-1] <= ' ' {
				values++
			}
		}
	}
	return values
}

var pasted = regexp.MustCompile("(?m)^(```|[ \t]*//)|(?:^|[:-])[ ]*([\u00a0\u3000])")

// strayMarkup finds what comes along when a flow is pasted from a page, for which the parser's own message is obscure.
func strayMarkup(text []byte) *syntaxError {
	match := pasted.FindSubmatchIndex(text)
	if match == nil {
		return nil
	}
	line := 1 + bytes.Count(text[:match[0]], []byte("\n"))
	if match[2] >= 0 {
		return &syntaxError{line, "not valid YAML or JSON: remove the line that starts with " + string(bytes.TrimSpace(text[match[2]:match[3]]))}
	}
	return &syntaxError{line, "not valid YAML or JSON: the line has a no-break or full-width space; type an ordinary one"}
}

func readYAML(text []byte) (*yaml.Node, *syntaxError) {
	var document *yaml.Node
	// The library attaches comments wrongly where lines end in CRLF.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	for {
		next := new(yaml.Node)
		err := decoder.Decode(next)
		switch {
		case errors.Is(err, io.EOF) && document == nil:
			return nil, &syntaxError{message: "the file is empty; a flow needs a name and jobs"}
		case errors.Is(err, io.EOF):
			return document, nil
		case err != nil:
			return nil, yamlError(err)
		case isNull(next.Content[0]):
		case document != nil:
			return nil, &syntaxError{next.Line, "a second document starts here; a file holds one flow"}
		default:
			document = next
		}
	}
}

func yamlError(err error) *syntaxError {
	match := yamlLine.FindStringSubmatch(err.Error())
	if match == nil {
		return &syntaxError{message: err.Error()}
	}
	line, _ := strconv.Atoi(match[1])
	advice := map[string]string{
		"mapping values are not allowed in this context":        `; check the indentation, and quote a value that holds ": "`,
		"found character that cannot start any token":           "; indent with spaces, not tabs, and quote a value that starts with @, ` or %",
		"did not find expected alphabetic or numeric character": "; quote a value that starts with * or &",
	}
	return &syntaxError{line, "not valid YAML or JSON: " + match[2] + advice[match[2]]}
}

// size is how much a node stands for, with its aliases expanded.
type size struct{ values, bytes, depth int }

func (s size) overLimit() bool { return s.values > maxValues || s.bytes > maxTextBytes }

// sizes remembers each anchor's size, so that measuring takes time in step with the file and not with its expansion.
type sizes map[*yaml.Node]size

func (known sizes) of(n *yaml.Node, depth int) (size, *syntaxError) {
	line := n.Line
	n = resolve(n)
	total, measured := known[n]
	if depth+total.depth > maxValueDepth {
		return total, tooDeep(line)
	}
	if measured {
		return total, nil
	}
	total = size{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		s, fault := known.of(child, depth+1)
		if fault != nil {
			return total, fault
		}
		total = size{total.values + s.values, total.bytes + s.bytes, max(total.depth, s.depth+1)}
		if total.overLimit() {
			return total, &syntaxError{child.Line, errTooMany.message}
		}
	}
	if n.Anchor != "" {
		known[n] = total
	}
	return total, nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// pair is one entry of a map.
type pair struct {
	key, value *yaml.Node
	merged     bool // it came through "<<"
}

// pairs lists a map's own entries, then those that it merges and does not set itself.
func pairs(n *yaml.Node) []pair {
	list := make([]pair, 0, len(n.Content)/2)
	var sources []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch {
		case isMerge(key) && value.Kind == yaml.MappingNode:
			sources = append(sources, value)
		case isMerge(key) && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			list = append(list, pair{key: key, value: value})
		}
	}
	if len(sources) == 0 {
		return list
	}
	taken := map[string]bool{}
	for _, p := range list {
		taken[p.key.Value] = true
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			list = append(list, pair{key: scalarNode("<<"), value: source})
			continue
		}
		for _, p := range pairs(source) {
			if !taken[p.key.Value] {
				taken[p.key.Value] = true
				list = append(list, pair{p.key, p.value, true})
			}
		}
	}
	return list
}

// scalarNode holds nil, a bool, a json.Number or a string.
func scalarNode(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}
	switch value := value.(type) {
	case nil:
		n.Tag, n.Value = "!!null", "null"
	case bool:
		n.Tag, n.Value = "!!bool", strconv.FormatBool(value)
	case json.Number:
		n.Tag, n.Value = "", string(value)
		n.Tag = n.ShortTag() // with any other, the library would write the tag out
	case string:
		n.Value = value
	}
	return n
}
