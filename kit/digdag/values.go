package digdag

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
)

// A value is text with placeholders for what only a run knows. They stand between NULs, which a flow's text never holds.
const mark = "\x00"

type partKind byte

const (
	textPart        partKind = 't'
	expressionPart  partKind = 'e' // JavaScript, for Digdag's templates
	environmentPart partKind = 'v' // a variable's name
)

func placeholder(kind partKind, content string) string { return mark + string(kind) + content + mark }

func parts(value string) iter.Seq2[partKind, string] {
	return func(yield func(partKind, string) bool) {
		for i, part := range strings.Split(value, mark) {
			kind := textPart
			if i%2 == 1 {
				kind, part = partKind(part[0]), part[1:]
			}
			if part != "" && !yield(kind, part) {
				return
			}
		}
	}
}

func readsEnvironment(value string) bool {
	for kind := range parts(value) {
		if kind == environmentPart {
			return true
		}
	}
	return false
}

// An expression for every $ would overflow the stack of Digdag's JavaScript in a long text.
var inTemplate = strings.NewReplacer("${", "${'$'}{", "$", "$$")

// template writes a value that does not read the environment. Digdag's templates give its text back unchanged.
func template(value string) string {
	var out strings.Builder
	for kind, part := range parts(value) {
		if kind == expressionPart {
			out.WriteString("${" + part + "}")
		} else {
			out.WriteString(inTemplate.Replace(part))
		}
	}
	if rest, ok := strings.CutPrefix(out.String(), "!include:"); ok { // an include, even in quotes
		return quote("${'!'}include:" + rest)
	}
	return quote(out.String())
}

var (
	bareWord = regexp.MustCompile(`^[\w./+-]+$`)
	// Digdag's search for secrets has no escape, so ${ is split.
	inSingleQuotes = strings.NewReplacer(`'`, `'\''`, "${", "$''{")
)

// shellWord returns a value in which the shell reads the environment, and takes all else as text.
func shellWord(value string) string {
	if bareWord.MatchString(value) {
		return value
	}
	var out strings.Builder
	for kind, part := range parts(value) {
		switch kind {
		case environmentPart:
			out.WriteString(`"$` + part + `"`)
		case expressionPart:
			out.WriteString("'" + placeholder(kind, part) + "'")
		default:
			out.WriteString("'" + inSingleQuotes.Replace(part) + "'")
		}
	}
	if out.Len() == 0 {
		return "''"
	}
	return out.String()
}

var (
	formatPart = regexp.MustCompile(`(?s)%[-:]?.|.`)
	// The directives of strftime that Moment.js, which Digdag holds, has too.
	momentTokens = map[string]string{
		"%Y": "YYYY", "%y": "YY", "%m": "MM", "%-m": "M", "%B": "MMMM", "%b": "MMM", "%h": "MMM", "%d": "DD", "%-d": "D", "%j": "DDDD", "%-j": "DDD",
		"%H": "HH", "%-H": "H", "%I": "hh", "%-I": "h", "%p": "A", "%P": "a", "%M": "mm", "%-M": "m", "%S": "ss", "%-S": "s",
		"%A": "dddd", "%a": "ddd", "%u": "E", "%w": "d", "%G": "GGGG", "%g": "GG", "%V": "WW", "%-V": "W",
		"%F": "YYYY-MM-DD", "%T": "HH:mm:ss", "%R": "HH:mm", "%D": "MM/DD/YY",
	}
	formatText = map[string]string{"%%": "%", "%n": "\n", "%t": "\t"}
)

// dateValue counts on the session's wall clock, as Digdag's Moment.js knows no time zones.
func dateValue(date flow.Date, zone *time.Location) (string, error) {
	format, shift, err := date.Parse()
	if err != nil {
		return "", err
	}
	if _, change := time.Now().In(zone).ZoneBounds(); shift.Clock != 0 && !change.IsZero() {
		return "", fmt.Errorf("Digdag cannot shift by hours or less across the clock changes of %s; shift by days", zone) //nolint:staticcheck // a name
	}
	moment := "moment.utc(session_local_time)"
	for i, amount := range []int64{int64(shift.Months), int64(shift.Days), int64(shift.Clock / time.Second)} {
		if amount != 0 {
			moment += fmt.Sprintf(".add(%d, '%s')", amount, []string{"months", "days", "seconds"}[i])
		}
	}
	var value, tokens string
	flush := func() {
		if tokens != "" {
			value, tokens = value+placeholder(expressionPart, moment+".format('"+tokens+"')"), ""
		}
	}
	for _, part := range formatPart.FindAllString(format, -1) {
		switch token := momentTokens[part]; {
		case token != "":
			if strings.HasSuffix(tokens, token[:1]) { // together they would be another token
				flush()
			}
			tokens += token
		case tokens != "" && strings.Contains("-/:._ ", part):
			tokens += part
		case formatText[part] != "":
			flush()
			value += formatText[part]
		case part[0] == '%':
			return "", fmt.Errorf("Digdag has no way to write %s", part) //nolint:staticcheck // a name
		default:
			flush()
			value += part
		}
	}
	flush()
	return value, nil
}
