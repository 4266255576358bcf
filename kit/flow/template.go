package flow

import (
	"fmt"
	"iter"
	"strings"
)

// piece is a part of a value as it was written: literal text, or the name in ${NAME}.
type piece struct {
	text   string
	isName bool
}

// isVariableName reports whether name is ASCII letters, digits and _, with no digit first.
func isVariableName(name string) bool {
	return name != "" && name[0] > '9' && !strings.ContainsFunc(name, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_'
	})
}

// pieces splits a value. A ${ that starts no reference ends it with an error.
func pieces(text string) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		for rest := text; rest != ""; {
			var next piece
			switch at := strings.Index(rest, "${"); {
			case at < 0:
				next, rest = piece{text: rest}, ""
			case at > 0 && rest[at-1] == '$':
				next, rest = piece{text: rest[:at] + "{"}, rest[at+len("${"):]
			case at > 0:
				next, rest = piece{text: rest[:at]}, rest[at:]
			default:
				name, after, closed := strings.Cut(rest[len("${"):], "}")
				if !closed || !isVariableName(name) {
					yield(piece{}, fmt.Errorf("%q does not start with a variable; write ${NAME}, or $${ for the text ${", rest))
					return
				}
				next, rest = piece{name, true}, after
			}
			if !yield(next, nil) {
				return
			}
		}
	}
}

// isTemplate reports whether expanding a value may change it.
func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.HasPrefix(text, "~/")
}

func checkTemplate(text string) error {
	for _, err := range pieces(text) {
		if err != nil {
			return err
		}
	}
	return nil
}

// literalText returns a value with _ for each variable.
func literalText(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	var literal strings.Builder
	for p, err := range pieces(text) {
		if err != nil {
			break
		}
		if p.isName {
			p.text = "_"
		}
		literal.WriteString(p.text)
	}
	return literal.String()
}
