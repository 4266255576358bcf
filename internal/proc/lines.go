package proc

import (
	"bytes"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	maxLine = 16 << 10 // a longer line is passed on in pieces

	// A line with more carriage returns than this is progress. One with fewer may only quote a CRLF file.
	strayReturns = 8

	// A write of whole blocks is a program's buffer that has filled, and not a pause in a line.
	bufferBlock = 4096

	minPreviewDelay  = time.Second
	maxPreviewDelay  = 10 * time.Second
	previewByteDelay = 10 * time.Millisecond // so that a growing row of dots is repeated ever less often
)

// Lines is a writer that passes on whole lines, in bounded memory. A line that is slow to end
// is also passed on as it stands, now and then. Of progress that is redrawn after carriage
// returns, that is the latest frame. Emit is never called twice at once, nor after Flush.
type Lines struct {
	Emit func(line string)

	mu      sync.Mutex
	pending []byte
	returns int  // in this line so far
	redrawn bool // this line is progress

	timer   *time.Timer // set while a preview is due
	since   time.Time   // when this line was first left without an end
	preview string      // the last of this line
}

func (l *Lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for piece := range bytes.Lines(p) {
		l.pending = append(l.pending, piece...)
		l.returns += bytes.Count(piece, []byte{'\r'})
		if l.redrawn = l.redrawn || l.returns > strayReturns; l.redrawn {
			l.dropOldFramesLocked()
		}
		for len(l.pending) > maxLine {
			cut := runeStart(l.pending, maxLine)
			l.Emit(string(l.pending[:cut]))
			l.pending, l.preview = append(l.pending[:0], l.pending[cut:]...), ""
		}
		if piece[len(piece)-1] == '\n' {
			l.endLineLocked()
		}
	}
	if len(l.pending) > 0 && l.timer == nil && (l.redrawn || len(p)%bufferBlock != 0) {
		l.schedulePreviewLocked()
	}
	return len(p), nil
}

// Flush passes on a last line that has no end.
func (l *Lines) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLineLocked()
}

func (l *Lines) endLineLocked() {
	if len(l.pending) > 0 {
		if text := l.textLocked(); l.preview == "" || text != l.preview {
			l.Emit(text)
		}
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.pending, l.returns, l.redrawn = l.pending[:0], 0, false
	l.timer, l.since, l.preview = nil, time.Time{}, ""
}

func (l *Lines) textLocked() string {
	text := bytes.TrimRight(l.pending, "\r\n")
	if l.redrawn {
		text = lastFrame(text)
	}
	return string(text)
}

func (l *Lines) schedulePreviewLocked() {
	if l.since.IsZero() {
		l.since = time.Now()
	}
	delay := max(minPreviewDelay, min(time.Since(l.since)/10, maxPreviewDelay), time.Duration(len(l.preview))*previewByteDelay)
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer != timer { // the line has ended meanwhile
			return
		}
		l.timer, l.redrawn = nil, l.returns > 0
		if text := l.textLocked(); text != l.preview && !blank([]byte(text)) {
			l.preview = text
			l.Emit(text)
		}
	})
	l.timer = timer
}

// dropOldFramesLocked keeps the frame that is being written, and the last before it.
func (l *Lines) dropOldFramesLocked() {
	if at := bytes.LastIndexByte(l.pending, '\r'); at >= 0 {
		l.pending = append(append(l.pending[:0], lastFrame(l.pending[:at])...), l.pending[at:]...)
	}
}

// lastFrame passes over frames that only erase the one before.
func lastFrame(text []byte) []byte {
	for {
		at := bytes.LastIndexByte(text, '\r')
		if at < 0 || !blank(text[at+1:]) {
			return text[at+1:]
		}
		text = text[:at]
	}
}

// blank reports whether text is only spaces and terminal control sequences.
func blank(text []byte) bool {
	for {
		text = bytes.TrimSpace(text)
		sequence, ok := bytes.CutPrefix(text, []byte("\x1b["))
		if !ok {
			return len(text) == 0
		}
		text = bytes.TrimLeft(sequence, "0123456789;?")
		text = text[min(1, len(text)):]
	}
}

func runeStart[T string | []byte](text T, at int) int {
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
