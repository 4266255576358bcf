package registry

import (
	"strconv"
	"strings"
)

const (
	maxEchoRunes    = 60
	maxMessageRunes = 240
)

// echo quotes the start of a bad value, which may be a whole file.
func echo(text string) string { return strconv.Quote(clip(text, maxEchoRunes)) }

func clip(text string, runes int) string {
	for at, r := range text {
		if runes--; runes < 0 || r == '\n' && at+1 < len(text) {
			return text[:at] + "…"
		}
	}
	return text
}

// A textError is a type's own refusal of some text, with no more of that text than echo shows.
type textError struct {
	err  error
	text string
}

func (e textError) Unwrap() error { return e.err }

func (e textError) Error() string {
	shorten := strings.NewReplacer(strconv.Quote(e.text), echo(e.text), e.text, clip(e.text, maxEchoRunes))
	return clip(shorten.Replace(e.err.Error()), maxMessageRunes)
}
