package proc

import (
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	tailLines = 10
	tailWidth = 300
)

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
