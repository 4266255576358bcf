package yamledit

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// needsEscape reports whether YAML cannot hold r as itself within a line. Emoji and rare kanji need none.
func needsEscape(r rune) bool {
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || r == '\ufeff' || r == '\ufffe' || r == '\uffff'
}

// appendDoubleQuoted writes text as both YAML and JSON read it.
func appendDoubleQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch short := strings.IndexRune("\"\\\n\r\t", r); {
		case short >= 0:
			out = append(out, '\\', `"\nrt`[short])
		case needsEscape(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// appendText writes text on one line: in the given quotation marks if they can hold it, and with 0 in none.
func appendText(out []byte, text string, quotes yaml.Style, inBrackets bool) []byte {
	switch {
	case quotes == yaml.DoubleQuotedStyle || strings.ContainsFunc(text, needsEscape):
	case quotes == yaml.SingleQuotedStyle || !canBePlain(text, inBrackets) && !strings.Contains(text, "'"):
		return append(out, "'"+strings.ReplaceAll(text, "'", "''")+"'"...)
	case canBePlain(text, inBrackets) && readsAsText(text):
		return append(out, text...)
	}
	return appendDoubleQuoted(out, text)
}

func canBePlain(text string, inBrackets bool) bool {
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsFunc(text, needsEscape) {
		return false
	}
	indicator := strings.ContainsAny(text[:1], "?:,[]{}#&*!|>'\"%@`") || text == "-" ||
		strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...")
	return !indicator && !strings.HasSuffix(text, ":") && !strings.Contains(text, ": ") && !strings.Contains(text, " #") &&
		(!inBrackets || !strings.ContainsAny(text, ",[]{}?"))
}

// Other programs, which follow YAML 1.1, take these for booleans.
var oldBooleans = []string{"yes", "no", "on", "off"}

func readsAsText(plain string) bool {
	return tagOf(plain) == "!!str" && plain != "<<" && !slices.ContainsFunc(oldBooleans, func(word string) bool { return strings.EqualFold(word, plain) })
}

func tagOf(plain string) string { return (&yaml.Node{Kind: yaml.ScalarNode, Value: plain}).ShortTag() }

// canBeLiteral reports whether text can be written under "|" or "|-", with no indicator of indentation.
func canBeLiteral(text string) bool {
	body := strings.TrimSuffix(text, "\n")
	lastLine := body[strings.LastIndexByte(body, '\n')+1:]
	return strings.TrimSpace(lastLine) != "" && !strings.ContainsAny(text[:1], " \t\n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && needsEscape(r) })
}
