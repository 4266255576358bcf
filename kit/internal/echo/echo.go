// Package echo shortens what a message repeats of a bad value, which may be a whole file.
package echo

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxValueRunes   = 80
	maxWordRunes    = 2 * maxValueRunes // a path, say
	maxMessageRunes = 1000
)

// Clip returns the start of a value's first line.
func Clip(value string) string { return clip(value, maxValueRunes) }

// Quote is Clip in quotation marks.
func Quote(value string) string { return strconv.Quote(Clip(value)) }

// Brief keeps a message to one line, with no more than the start of each value in it, whoever wrote the message.
func Brief(message string) string {
	var out strings.Builder
	for rest := message; rest != "" && out.Len() <= 4*maxMessageRunes; {
		quoted, _ := strconv.QuotedPrefix(rest)
		end := strings.IndexAny(rest[1:], ` "`) + 1
		if end == 0 {
			end = len(rest)
		}
		if strings.HasPrefix(quoted, `"`) {
			if text, _ := strconv.Unquote(quoted); Clip(text) != text {
				out.WriteString(Quote(text))
			} else {
				out.WriteString(quoted)
			}
			end = len(quoted)
		} else {
			out.WriteString(clip(rest[:end], maxWordRunes))
		}
		rest = rest[end:]
	}
	return clip(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, out.String()), maxMessageRunes)
}

// Lines is Brief for those lines of a message that are too long for any real name to explain. It leaves a deep path
// whole, since the reader may have to go there.
func Lines(message string) string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || r == '/' || r == '\\' }
	isLong := func(name string) bool { return utf8.RuneCountInString(name) > maxWordRunes }
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		if utf8.RuneCountInString(line) > maxMessageRunes || slices.ContainsFunc(strings.FieldsFunc(line, isSeparator), isLong) {
			lines[i] = Brief(line)
		}
	}
	return strings.Join(lines, "\n")
}

func clip(text string, runes int) string {
	for at, r := range text {
		if runes--; runes < 0 || r == '\n' && at+1 < len(text) {
			return text[:at] + "…"
		}
	}
	return text
}
