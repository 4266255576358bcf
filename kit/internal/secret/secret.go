// Package secret keeps the values of secrets out of text, streams and logs. Start with Set, in secret.go.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Mask is what stands in a secret's place.
const Mask = "***"

// A piece of a secret that is shorter than this, such as the "{" of a key file, would mask more than it hides.
const minPiece = 8

// Set is some secrets, in each of the spellings that programs commonly give them. A nil Set has none.
type Set struct {
	values map[string]string // by name
	texts  []string          // longest first
	names  map[string]string // by text
	hide   *strings.Replacer
	reveal map[string]string // by reference
}

// NewSet takes values by name. It returns nil if there are none.
func NewSet(values map[string]string) *Set {
	s := &Set{values: values, names: map[string]string{}, reveal: map[string]string{}}
	references := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for i, text := range spellings(values[name]) {
			reference := fmt.Sprint(name, " ", i)
			if s.reveal[reference] = text; text != "" && s.names[text] == "" {
				s.texts, s.names[text], references[text] = append(s.texts, text), name, reference
			}
		}
	}
	if len(s.texts) == 0 {
		return nil
	}
	slices.SortStableFunc(s.texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range s.texts {
		pairs = append(pairs, text, "\x00"+references[text]+"\x00")
	}
	s.hide = strings.NewReplacer(pairs...)
	return s
}

// With returns a Set, for masking alone, that has these values too.
func (s *Set) With(values []string) *Set {
	all := map[string]string{}
	if s != nil {
		maps.Copy(all, s.values)
	}
	for i, value := range values {
		all[strconv.Itoa(i)] = value // no variable has such a name
	}
	return NewSet(all)
}

// spellings keeps each in its place, by which Hide refers to it. One that does not apply is empty.
func spellings(value string) []string {
	trimmed := strings.TrimSpace(value)
	inJSON, _ := json.Marshal(trimmed)
	inGo := strconv.Quote(trimmed)
	all := []string{
		trimmed, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], strings.ReplaceAll(trimmed, "'", `'\''`),
		url.QueryEscape(trimmed), url.PathEscape(trimmed), url.User(trimmed).String(),
		inBase64(value, 0), inBase64(value, 1), inBase64(value, 2),
	}
	for line := range strings.Lines(trimmed) {
		if line = strings.TrimSpace(line); len(line) >= minPiece {
			all = append(all, line)
		}
	}
	for _, width := range []int{64, 76} { // where openssl and base64 break their lines
		for line := range slices.Chunk([]byte(inBase64(value, 0)), width) {
			if len(line) >= minPiece {
				all = append(all, string(line))
			}
		}
	}
	return all
}

// inBase64 returns the characters that depend on value alone, when it starts offset bytes into a group of three.
func inBase64(value string, offset int) string {
	if len(value) < minPiece {
		return ""
	}
	encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), value...))
	return encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
}

// In returns the name of a secret that text holds, or nothing.
func (s *Set) In(text string) string {
	if s != nil {
		for _, secret := range s.texts {
			if strings.Contains(text, secret) {
				return s.names[secret]
			}
		}
	}
	return ""
}

// Hide puts a reference in the place of each secret, for text that is to be stored. The text must hold no NUL.
func (s *Set) Hide(text string) string {
	if s == nil {
		return text
	}
	return s.hide.Replace(text)
}

// Reveal undoes Hide, with the values that the secrets have now.
func (s *Set) Reveal(hidden string) string {
	parts := strings.Split(hidden, "\x00")
	for i := 1; i < len(parts); i += 2 {
		if reference := parts[i]; s != nil {
			parts[i] = s.reveal[reference]
		} else {
			parts[i] = ""
		}
	}
	return strings.Join(parts, "")
}

// Mask returns text with each secret masked. Secrets that overlap are masked as one.
func (s *Set) Mask(text string) string {
	if s.In(text) == "" {
		return text
	}
	masked, _ := s.maskUpTo(text, 0, len(text))
	return masked
}

// maskUpTo masks text[from:cut]. It returns where it got to, which is past cut if a secret is.
func (s *Set) maskUpTo(text string, from, cut int) (masked string, end int) {
	var spans [][2]int
	for _, secret := range s.texts {
		for at := 0; at < cut; at++ {
			next := strings.Index(text[at:], secret)
			if at += next; next < 0 || at >= cut {
				break
			}
			spans = append(spans, [2]int{at, at + len(secret)})
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	var out strings.Builder
	for _, span := range spans {
		if span[0] >= from {
			out.WriteString(text[from:span[0]] + Mask)
		}
		from = max(from, span[1])
	}
	out.WriteString(text[from:max(from, cut)])
	return out.String(), max(from, cut)
}

// Writer masks a stream, however it is split into writes. It holds back only what may be the start of a secret, until Close.
func (s *Set) Writer(out io.Writer) io.WriteCloser { return &writer{set: s, out: out} }

type writer struct {
	set     *Set
	out     io.Writer
	pending string
	covered int // how much of pending is part of a secret that has been masked
}

func (w *writer) Write(p []byte) (int, error) {
	w.pending += string(p)
	cut := len(w.pending)
	for _, secret := range w.set.texts {
		for at := max(0, len(w.pending)-len(secret)+1); at < cut; at++ {
			if strings.HasPrefix(secret, w.pending[at:]) {
				cut = at
			}
		}
	}
	return len(p), w.passOn(cut)
}

func (w *writer) Close() error { return w.passOn(len(w.pending)) }

func (w *writer) passOn(cut int) (err error) {
	masked, end := w.set.maskUpTo(w.pending, w.covered, cut)
	if w.pending, w.covered = w.pending[cut:], end-cut; masked != "" {
		_, err = io.WriteString(w.out, masked)
	}
	return err
}
