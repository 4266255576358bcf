// Package suggest finds the name that a misspelt one probably meant.
package suggest

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Edit distance is quadratic, and nobody types a longer name by hand.
const maxLength = 256

// Hint returns `; did you mean "x"?` for the nearest of names, or "" when none is near.
func Hint(typed string, names iter.Seq[string]) string {
	if len(typed) > maxLength {
		return ""
	}
	want := fold(typed)
	length := utf8.RuneCountInString(want)
	best, limit := "", max(min(2, length-1), length/3)+1
	for name := range names {
		if len(name) > maxLength {
			continue
		}
		have := fold(name)
		if gap := utf8.RuneCountInString(have) - length; gap >= limit || -gap >= limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(want, have); distance < limit {
			best, limit = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// fold hides what is hard to see: letter case, full-width forms and outer spaces.
func fold(name string) string {
	return strings.ToLower(strings.TrimSpace(norm.NFKC.String(name)))
}
