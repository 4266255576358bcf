package yamledit

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Format says how a kind of document is read. T is a struct whose JSON is the document.
type Format[T any] struct {
	// Decode returns what a tree means, or nil. What it passes over, such as a mistyped key, no patch touches.
	Decode func(root *yaml.Node) *T
	// Origins tells, for the lists under some top-level keys, which item of old each item of want is, or -1 for a new
	// one. The items of other lists are matched by their values.
	Origins func(old, want *T) map[string][]int
	// ListKey is the key that a document which is a bare list is put under.
	ListKey string
}

var errLayout = errors.New("its layout cannot be kept; make this change in a text editor")

// Each pass mends what the last one changed through an alias, so this is how long a chain of them may be.
const maxPasses = 16

// Write returns the text of want. It changes only the parts of previous that mean something else, and copies all other
// bytes. previous is ignored if it cannot be read, or is YAML where JSON is wanted.
//
// A part that others share through an alias is edited like any other. The text is then read again, and the next pass
// gives the others back their values. So what is returned has always been read as want.
func (f Format[T]) Write(want *T, previous []byte, asJSON bool) ([]byte, error) {
	wanted, err := valueOf(want)
	if err != nil {
		return nil, err
	}
	text, root := f.open(previous, asJSON)
	var old *T
	if root != nil {
		old = f.Decode(root)
	}
	if old == nil {
		out := defaultStyle(asJSON).document(wanted)
		if fault := checkSize(out); fault != nil {
			return nil, fault
		}
		return out, nil
	}
	origins, edited := f.Origins(old, want), false
	for range maxPasses {
		base, err := valueOf(old)
		if err != nil {
			return nil, err
		}
		if edited && !base.equal(wanted) {
			if wanted, err = f.asRead(wanted); err != nil {
				return nil, err
			}
		}
		if base.equal(wanted) {
			return EncodeLike(previous, text)
		}
		p := newPatcher(text, root, origins, edited)
		edits := p.patch(place{entry: entry{value: root}, isRoot: true}, base, wanted)
		if detaching := p.detach(root); len(detaching) > 0 {
			edits = detaching // the patch has to wait for the next pass
		} else {
			edited = true
		}
		lacksLastBreak := edited && !p.settling && len(p.source) > len(text)
		if text = p.appendEdited(make([]byte, 0, len(text)), 0, len(p.source), edits); lacksLastBreak {
			text = bytes.TrimSuffix(text, p.newline)
		}
		if root, old, err = f.read(text); err != nil {
			return nil, err
		}
	}
	return nil, errLayout
}

// open returns the text to patch, with its tree. That is nil if the text is of no use.
func (f Format[T]) open(previous []byte, asJSON bool) (source, *yaml.Node) {
	document, _, fault := Read(previous)
	if fault != nil {
		return nil, nil
	}
	text, _ := decodeText(previous)
	s, root := source(text), document.Content[0]
	switch _, startsLine := s.indentation(offset(root)); {
	case root.Kind == yaml.MappingNode && (!asJSON || looksLikeJSON(root)):
		return s, root
	case root.Kind == yaml.SequenceNode && !asJSON && startsLine:
		at, key := s.lineStart(offset(root)), f.ListKey+":"+string(newlineOf(s))
		if inBrackets(root) {
			key = f.ListKey + ": "
		}
		return f.open(slices.Concat(s[:at], []byte(key), s[at:]), asJSON)
	}
	return nil, nil
}

func (f Format[T]) read(text []byte) (*yaml.Node, *T, error) {
	if fault := checkSize(text); fault != nil {
		return nil, nil, fault
	}
	if document, _, fault := Read(text); fault == nil {
		if decoded := f.Decode(document.Content[0]); decoded != nil {
			return document.Content[0], decoded, nil
		}
	}
	return nil, nil, errLayout
}

// asRead returns v as Decode would give it, which may spell a name or a number in another way.
func (f Format[T]) asRead(v value) (value, error) {
	_, decoded, err := f.read(v.raw)
	if err != nil {
		return v, err
	}
	return valueOf(decoded)
}

// A patcher makes one pass over a text.
type patcher struct {
	source // ends with a line break
	style
	newline  []byte
	origins  map[string][]int
	settling bool // a pass has been made, so the items of a list of the right length are in place

	dropped   map[*yaml.Node]bool // what the edits remove, with any anchors in it
	reordered []*yaml.Node        // lists whose items they move
	spread    map[*yaml.Node]bool // maps that must do without "<<"
}

func newPatcher(text source, root *yaml.Node, origins map[string][]int, settling bool) *patcher {
	p := &patcher{
		source: text, style: styleOf(text, root), newline: newlineOf(text), origins: origins, settling: settling,
		dropped: map[*yaml.Node]bool{}, spread: map[*yaml.Node]bool{},
	}
	if !text.is(len(text)-1, "\r\n") {
		p.source = slices.Concat(text, p.newline)
	}
	return p
}

// withNewlines gives new text the file's own line breaks.
func (p *patcher) withNewlines(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("\n"), p.newline)
}

func newlineOf(s source) []byte {
	if end := s.lineEnd(0); end < len(s) {
		return s[end:s.nextLine(0)]
	}
	return []byte("\n")
}

func looksLikeJSON(root *yaml.Node) bool {
	return inBrackets(root) && (len(root.Content) == 0 || quotesOf(root.Content[0]) == yaml.DoubleQuotedStyle)
}

// styleOf learns from a text how its writer would add to it.
func styleOf(s source, root *yaml.Node) style {
	st, entries := defaultStyle(looksLikeJSON(root)), s.entries(root)
	if st.json && len(entries) > 0 {
		if indent, startsLine := s.indentation(entries[0].start); startsLine {
			st.step = indent
		}
		if !s.is(entries[0].head, " \t\r\n") {
			st.space = ""
		}
	}
	for _, e := range slices.Backward(entries) { // so that the first has the last word
		if len(e.value.Content) > 0 && !inBrackets(e.value) {
			indent := s.column(s.content(e.value)) - s.column(e.start)
			if e.value.Kind == yaml.SequenceNode {
				st.listIndent = max(indent, 0)
			}
			if indent > 1 {
				st.step = string(pad(nil, indent))
			}
		}
	}
	return st
}
