package echo

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Within returns a function that makes each path in a message relative to whichever of dirs it lies in. The engine and
// the system name files by their absolute paths, which tell a reader elsewhere only how the server is laid out.
func Within(dirs ...string) func(message string) string {
	var prefixes []string
	for _, dir := range dirs {
		if filepath.IsAbs(dir) && filepath.Dir(dir) != dir {
			prefixes = append(prefixes, dir+string(filepath.Separator), filepath.ToSlash(dir)+"/")
		}
	}
	slices.SortFunc(prefixes, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	prefixes = slices.Compact(prefixes)
	return func(message string) string {
		for _, prefix := range prefixes {
			message = cutFromPaths(message, prefix)
		}
		return message
	}
}

// cutFromPaths leaves prefix where it is in the middle of another path or a URL, or is all of the path.
func cutFromPaths(message, prefix string) string {
	if !strings.Contains(message, prefix) {
		return message
	}
	pieces := strings.Split(message, prefix)
	var out strings.Builder
	out.WriteString(pieces[0])
	for i, rest := range pieces[1:] {
		before, _ := utf8.DecodeLastRuneInString(cmp.Or(pieces[i], prefix))
		after, _ := utf8.DecodeRuneInString(rest)
		startsPath := i == 0 && pieces[0] == "" || unicode.IsSpace(before) || strings.ContainsRune("\"'`([=,", before)
		if !startsPath || rest == "" || unicode.IsSpace(after) {
			out.WriteString(prefix)
		}
		out.WriteString(rest)
	}
	return out.String()
}
