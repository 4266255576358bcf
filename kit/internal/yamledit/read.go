// Package yamledit reads a flow file, in YAML or JSON, as a tree that is within limits, and saves a changed
// document by patching that text. No Go library does the latter: each writes a whole tree anew, in its own layout.
package yamledit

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

// The limits on a document.
const (
	MaxBytes      = 64 << 20
	MaxValues     = 5_000_000 // with aliases expanded
	MaxTextBytes  = 256 << 20 // likewise
	maxValueDepth = 64
)

// SyntaxError is a fault that leaves no document to check.
type SyntaxError struct {
	Line    int // 0 if it is not known
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

var (
	errTooLarge = &SyntaxError{Message: fmt.Sprintf("the file is larger than %d MiB; split it into flows that one flow includes", MaxBytes>>20)}
	errTooMany  = &SyntaxError{Message: fmt.Sprintf("the file holds more than %d values or %d MiB of text, counting what its aliases stand for", MaxValues, MaxTextBytes>>20)}
	yamlLine    = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

func tooDeep(line int) *SyntaxError {
	return &SyntaxError{line, fmt.Sprintf("values are nested more than %d deep, or an alias holds itself", maxValueDepth)}
}

// decodeText drops a byte-order mark and obeys it.
func decodeText(data []byte) ([]byte, *SyntaxError) {
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || !utf8.Valid(text) {
		return nil, &SyntaxError{Message: "the file is not UTF-8 text; save it as UTF-8"}
	}
	return text, nil
}

// EncodeLike gives text the byte-order mark and the encoding of a file that held it before.
func EncodeLike(file, text []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	case bytes.HasPrefix(file, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	case bytes.HasPrefix(file, []byte("\ufeff")):
		return append([]byte("\ufeff"), text...), nil
	}
	return text, nil
}

// checkSize is quick. A tree takes a hundred times the room of the densest text, so count before building it.
func checkSize(text []byte) *SyntaxError {
	if len(text) > MaxBytes {
		return errTooLarge
	}
	if roughValues(text) > MaxValues {
		return errTooMany
	}
	return nil
}

// Read parses YAML or JSON into a document node that is within the limits, so that later passes need no checks.
// Each node's Column is its offset in the text, in bytes of UTF-8 after any byte-order mark.
func Read(data []byte) (*yaml.Node, Size, *SyntaxError) {
	text, fault := decodeText(data)
	if fault != nil {
		return nil, Size{}, fault
	}
	if fault = checkSize(text); fault != nil {
		return nil, Size{}, fault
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
		return nil, Size{}, fault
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
func strayMarkup(text []byte) *SyntaxError {
	match := pasted.FindSubmatchIndex(text)
	if match == nil {
		return nil
	}
	line := 1 + bytes.Count(text[:match[0]], []byte("\n"))
	if match[2] >= 0 {
		return &SyntaxError{line, "not valid YAML or JSON: remove the line that starts with " + string(bytes.TrimSpace(text[match[2]:match[3]]))}
	}
	return &SyntaxError{line, "not valid YAML or JSON: the line has a no-break or full-width space; type an ordinary one"}
}

func readYAML(text []byte) (*yaml.Node, *SyntaxError) {
	var document *yaml.Node
	// With CRLF, the library attaches comments wrongly.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	for {
		next := new(yaml.Node)
		err := decoder.Decode(next)
		switch {
		case errors.Is(err, io.EOF) && document == nil:
			return nil, &SyntaxError{Message: "the file is empty; a flow needs a name and jobs"}
		case errors.Is(err, io.EOF):
			locate(document, text)
			return document, nil
		case err != nil:
			return nil, yamlError(err)
		case IsNull(next.Content[0]):
		case document != nil:
			return nil, &SyntaxError{next.Line, "a second document starts here; a file holds one flow"}
		default:
			document = next
		}
	}
}

// locate turns each node's column into its offset. Nodes are visited in the order of the text, so one cursor serves them all.
func locate(document *yaml.Node, text source) {
	at, line, column := 0, 1, 1
	var visit func(n *yaml.Node)
	visit = func(n *yaml.Node) {
		for at < len(text) && (line < n.Line || line == n.Line && column < n.Column) {
			r, width := utf8.DecodeRune(text[at:])
			if r == '\r' && text.is(at+1, "\n") {
				width++
			}
			if at, column = at+width, column+1; isLineBreak(r) {
				line, column = line+1, 1
			}
		}
		n.Column = at
		keepBareTag(n, text)
		for _, child := range n.Content {
			visit(child)
		}
	}
	visit(document)
}

// keepBareTag marks a value that starts with a lone "!" as tagged, so that it is refused. The library drops it
// without a trace, which would turn the command `! grep ERROR log` into its opposite.
func keepBareTag(n *yaml.Node, text source) {
	if n.Kind == yaml.ScalarNode && n.Value != "" && n.Style&yaml.TaggedStyle == 0 && bytes.Contains(text[offset(n):text.afterProperties(n)], []byte("!")) {
		n.Tag, n.Style = "!", n.Style|yaml.TaggedStyle
	}
}

func yamlError(err error) *SyntaxError {
	match := yamlLine.FindStringSubmatch(err.Error())
	if match == nil {
		return &SyntaxError{Message: err.Error()}
	}
	line, _ := strconv.Atoi(match[1])
	advice := map[string]string{
		"mapping values are not allowed in this context":        `; check the indentation, and quote a value that holds ": "`,
		"found character that cannot start any token":           "; indent with spaces, not tabs, and quote a value that starts with @, ` or %",
		"did not find expected ',' or ']'":                      "; inside [ ], quote a value that holds ${NAME}, a comma or a #",
		"did not find expected ',' or '}'":                      "; inside { }, quote a value that holds ${NAME}, a comma or a #",
		"did not find expected alphabetic or numeric character": "; quote a value that starts with * or &",
	}
	return &SyntaxError{line, "not valid YAML or JSON: " + match[2] + advice[match[2]]}
}
