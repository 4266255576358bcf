package history

import (
	"hash/crc32"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban/kit/internal/tasklog"
)

// Each line of a log is stored once, as plain text in a file. What a flow's job prints is in the file of its attempt,
// and any other line is in the run's own file. The database has a row for each chunk, which says where that is.

const (
	maxLineBytes  = 16 << 10 // a longer line becomes several
	maxChunkLines = 1000
	maxChunkBytes = 64 << 10
	chunkOverhead = 160 // about what a chunk takes in memory
	ownFile       = 0
)

// A chunk is consecutive lines that differ only in their text, and lie together in one file.
type chunk struct {
	Line           // the first, without its text
	last     int64 // the last one's N
	file     int
	at, size int64
	crc      uint32 // a file may be edited, or deleted and made again by another run of the same number
}

// A logFile is the file of a job's attempt.
type logFile struct {
	number int
	path   string
}

// A logBatch is the part of a log that one transaction writes.
type logBatch struct {
	chunks  []chunk
	files   []logFile         // those that no earlier batch had
	writers []*tasklog.Writer // those that may still hold its lines, some of them repeated
	text    []byte            // for the run's own file
	at      int64             // where that goes

	lastPath string // the file of the last line that was indexed, and its number
	lastFile int
}

// logBuffer holds what is not yet written of a run's log.
type logBuffer struct {
	logBatch
	count   int64          // of all the run's lines
	numbers map[string]int // of all its files, by path
	scratch []byte
}

func (b *logBuffer) bytes() int { return len(b.text) + len(b.chunks)*chunkOverhead }

func (b *logBuffer) take() logBatch {
	taken := b.logBatch
	b.logBatch = logBatch{at: b.at + int64(len(b.text))}
	return taken
}

// add appends each line of text to the run's own file, with the other fields of like.
func (b *logBuffer) add(like Line, text string) {
	b.addChunks(like, ownFile, b.at+int64(len(b.text)), text)
	b.text = append(append(b.text, text...), '\n')
}

// index is add for text that is already stored.
func (b *logBuffer) index(like Line, place *tasklog.Place) {
	if place.Path != b.lastPath || place.Writer != b.writers[len(b.writers)-1] {
		b.lastPath, b.lastFile = place.Path, b.numberOf(place.Path)
		b.writers = append(b.writers, place.Writer)
	}
	b.addChunks(like, b.lastFile, place.Offset, place.Text)
}

func (b *logBuffer) numberOf(path string) int {
	number, known := b.numbers[path]
	if !known {
		if b.numbers == nil {
			b.numbers = map[string]int{}
		}
		number = len(b.numbers) + 1
		b.numbers[path], b.files = number, append(b.files, logFile{number, path})
	}
	return number
}

func (b *logBuffer) addChunks(like Line, file int, at int64, text string) {
	for line := range splitLines(text + "\n") {
		b.count++
		if len(b.chunks) == 0 || !b.chunks[len(b.chunks)-1].takes(like, file, at) {
			like.N = b.count
			b.chunks = append(b.chunks, chunk{Line: like, file: file, at: at})
		}
		c := &b.chunks[len(b.chunks)-1]
		b.scratch = append(b.scratch[:0], line...)
		c.last, c.size, c.crc = b.count, c.size+int64(len(line)), crc32.Update(c.crc, crcTable, b.scratch)
		at += int64(len(line))
	}
}

var crcTable = crc32.MakeTable(crc32.Castagnoli)

func (c *chunk) takes(like Line, file int, at int64) bool {
	like.N = c.N
	return like == c.Line && file == c.file && at == c.at+c.size && c.last-c.N+1 < maxChunkLines && c.size < maxChunkBytes
}

// splitLines yields lines with their line breaks, and a long one in pieces. Given some of them again, joined, it yields
// the same.
func splitLines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			for len(strings.TrimSuffix(line, "\n")) > maxLineBytes {
				head := prefix(line, maxLineBytes)
				if line = line[len(head):]; !yield(head) {
					return
				}
			}
			if !yield(line) {
				return
			}
		}
	}
}

// prefix returns at most n bytes of s, and does not cut a character in two.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for end := n; end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:n]
}
