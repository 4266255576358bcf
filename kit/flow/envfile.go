package flow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
)

var (
	braced        = regexp.MustCompile(`\$\{(\w*)\}?`)
	errNotEnvFile = errors.New("it must be lines of NAME=value; look for a line with no =, or a quotation mark that is not closed")
)

// The library ends a value at a lone CR, but not a comment.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readEnvFile's errors never repeat the file's text, as the library's would.
func readEnvFile(path string) (map[string]string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxEnvFileBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", maxEnvFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, errors.New("it is not UTF-8 text; save it as that")
	}
	text := escapeEnv(lineEnds.Replace(strings.TrimPrefix(string(data), "\ufeff")))
	written, err := parseEscapedEnv(text)
	if err != nil {
		return nil, errNotEnvFile
	}
	variables, _ := parseEscapedEnv(strings.ReplaceAll(text, dollar+"{", "${"))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		meant := braced.ReplaceAllStringFunc(written[name], func(reference string) string {
			if value, set := variables[braced.FindStringSubmatch(reference)[1]]; set {
				return value
			}
			return reference
		})
		if name == "" || strings.ContainsAny(name, " \t") {
			return nil, errNotEnvFile
		} else if variables[name] != written[name] && variables[name] != meant {
			return nil, fmt.Errorf("the value of %s has a ${ that names no upper-case variable set above it; put the value in single quotes to take it as it is", name)
		}
	}
	maps.DeleteFunc(variables, func(name, _ string) bool { return strings.HasPrefix(name, "JUNBAN_") }) // the run sets those
	return variables, nil
}

// The library changes some passwords without a word: it drops $WORD, a backslash before a letter and a last \", and keeps
// some comments as part of the value. So it is shown stand-ins for those characters, which start with a NUL, as no file does.
const (
	dollar, hash, nothing          = "\x00\x01", "\x00\x02", "\x00\x03"
	backslash                      = "\x00\x04"
	escapedBackslash, escapedQuote = "\x00\x05", "\x00\x06" // the library takes away the \ before these, in double quotes
)

var (
	commented = regexp.MustCompile(`(?m)^([ \t]*(?:export[ \t]+)?[\w.]+[ \t]*=)((?:[ \t]*[^'"\s].*?)??)([ \t]+#)(.*)$`)
	standIns  = strings.NewReplacer(`\\`, `\`+escapedBackslash, `\"`, `\`+escapedQuote, `\n`, `\n`, `\r`, `\r`, `\$`, `\`+dollar, `\`, backslash, "$", dollar)
	originals = strings.NewReplacer(dollar, "$", hash, "#", nothing, "", backslash, `\`, escapedBackslash, `\`, escapedQuote, `"`)
)

func escapeEnv(text string) string {
	return standIns.Replace(commented.ReplaceAllStringFunc(text, func(line string) string {
		parts := commented.FindStringSubmatch(line)
		return parts[1] + cmp.Or(parts[2], nothing) + parts[3] + strings.ReplaceAll(parts[4], "#", hash)
	}))
}

func parseEscapedEnv(text string) (map[string]string, error) {
	variables, err := godotenv.Unmarshal(text)
	for name, value := range variables {
		variables[name] = originals.Replace(value)
	}
	return variables, err
}
