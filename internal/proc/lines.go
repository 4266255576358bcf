package proc

import (
	"bytes"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	maxLine   = 16 << 10 // a longer line is passed on in pieces
	tailLines = 10
	tailWidth = 300
)

// Lines is a writer that passes on whole lines, in bounded memory.
type Lines struct {
	Emit    func(line string)
	pending []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.pending = append(l.pending, piece...)
		for len(l.pending) > maxLine {
			cut := runeStart(l.pending, maxLine)
			l.Emit(string(l.pending[:cut]))
			l.pending = append(l.pending[:0], l.pending[cut:]...)
		}
		if piece[len(piece)-1] == '\n' {
			l.Flush()
		}
	}
	return len(p), nil
}

// Flush passes on a last line that has no end.
func (l *Lines) Flush() {
	if len(l.pending) > 0 {
		l.Emit(string(bytes.TrimRight(l.pending, "\r\n")))
		l.pending = l.pending[:0]
	}
}

func runeStart[T string | []byte](text T, at int) int {
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}

// A Tail keeps the last few lines.
type Tail struct {
	mu    sync.Mutex
	lines [tailLines]string
	count int
}

// Add keeps a line unless it is blank.
func (t *Tail) Add(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	if len(line) > tailWidth {
		line = "..." + line[runeStart(line, len(line)-tailWidth+utf8.UTFMax):]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines[t.count%tailLines] = line
	t.count++
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for i := max(0, t.count-tailLines); i < t.count; i++ {
		lines = append(lines, t.lines[i%tailLines])
	}
	return strings.Join(lines, "\n")
}
