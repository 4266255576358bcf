// Package fault holds the errors that several parts of the engine give.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// The root package documents these.
var (
	ErrMissingOutput  = errors.New("missing output")
	ErrMissingInput   = errors.New("missing input")
	ErrOutputConflict = errors.New("output conflict")
	ErrInvalidTask    = errors.New("invalid task")
	ErrStale          = errors.New("out of date")
)

// Permanent marks an error as one that a retry would not cure.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// IsPermanent reports whether err, or an error that it wraps, came from Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*permanentError](err)
	return ok
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

// Safe replaces an error whose methods panic, since the engine calls them under its lock.
func Safe(err error) (result error) {
	defer func() {
		if recover() != nil {
			result = fmt.Errorf("it returned a broken error of type %T, perhaps a nil pointer; return a plain nil for success", err)
		}
	}()
	_, _, _ = err.Error(), IsPermanent(err), errors.Is(err, errors.ErrUnsupported)
	return err
}

// A List reaches all of its errors, and prints only the first few.
type List struct {
	Headline string
	Errs     []error
}

func (e *List) Unwrap() []error { return e.Errs }

func (e *List) Error() string {
	const shown = 3
	var b strings.Builder
	b.WriteString(e.Headline)
	for _, err := range e.Errs[:min(shown, len(e.Errs))] {
		b.WriteString("\n  " + Indent(err.Error(), "    "))
	}
	if hidden := len(e.Errs) - shown; hidden > 0 {
		fmt.Fprintf(&b, "\n  and %d more, which the report lists", hidden)
	}
	return b.String()
}

// Indent also cuts the middle out of a very long text.
func Indent(text, margin string) string {
	const longest = 4000
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest/2]+" ... "+text[len(text)-longest/2:], "")
	}
	return strings.ReplaceAll(text, "\n", "\n"+margin)
}

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Sentence joins the clauses that are not empty.
func Sentence(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
