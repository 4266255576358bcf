package flow

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

// piece is a part of a value as it was written: literal text, or the name in ${NAME}.
type piece struct {
	text   string
	isName bool
}

var reference = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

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
				match := reference.FindStringSubmatch(rest)
				if match == nil {
					yield(piece{}, fmt.Errorf("%q does not start with a variable; write ${NAME}, or $${ for the text ${", rest))
					return
				}
				next, rest = piece{match[1], true}, rest[len(match[0]):]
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
