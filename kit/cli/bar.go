package cli

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/cupwriter"
)

const (
	shownRunning = 8
	barWidth     = 30
)

// bar keeps the progress of a run at the bottom of a terminal. Each Write, even of nothing, goes above it and redraws it.
type bar struct {
	terminal *cupwriter.Writer
	fd       int
	progress *progress
	palette  palette
	start    time.Time

	suspensions *atomic.Int64 // as in process
	seen        int64

	last  snapshot
	taken time.Time
}

func newBar(terminal io.Writer, p *progress, colours palette, suspensions *atomic.Int64) *bar {
	b := &bar{
		terminal: cupwriter.New(terminal, false), fd: int(fileOf(terminal).Fd()),
		progress: p, palette: colours, start: time.Now(), suspensions: suspensions,
	}
	b.terminal.SetTermFd(b.fd)
	return b
}

// ownsScreen is false while a shell has the terminal. Once it has had it, the last lines there are not the bar's to erase.
func (b *bar) ownsScreen() bool {
	suspensions := b.suspensions.Load()
	owns := suspensions%2 == 0 && inForeground(b.fd)
	if !owns || suspensions != b.seen {
		b.terminal.Reset()
	}
	b.seen = suspensions
	return owns
}

func (b *bar) Write(lines []byte) (int, error) {
	if !b.ownsScreen() {
		b.terminal.Write(lines)
		return len(lines), b.terminal.Flush(0)
	}
	width, height, err := b.terminal.GetTermSize()
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	// A snapshot reads every task, so a huge run gets fewer.
	now := time.Now()
	if now.Sub(b.taken) >= time.Duration(b.last.total)*time.Microsecond {
		b.last, b.taken = b.progress.snapshot(now), now
	}
	frame := b.last.gauge(width, now.Sub(b.start), b.palette) + "\n" + b.last.rows(width, height-3, now, b.palette)
	fmt.Fprintf(b.terminal, "\r%s%s", lines, frame)
	return len(lines), b.terminal.Flush(strings.Count(frame, "\n"))
}

// close takes the bar away.
func (b *bar) close() {
	if b.ownsScreen() {
		fmt.Fprint(b.terminal, "\r")
		_ = b.terminal.Flush(0) // nothing is lost with it
	}
}

func (s snapshot) gauge(width int, elapsed time.Duration, colours palette) string {
	text := fmt.Sprintf("%d/%d", s.done, s.total)
	if s.failed > 0 {
		text += fmt.Sprintf(", %d failed", s.failed)
	}
	text += "  " + elapsed.Round(time.Second).String()
	if left := s.left.Round(time.Second); left > 0 {
		text += fmt.Sprintf(", about %v left", left)
	}
	// ASCII, since East Asian terminals draw block characters two cells wide.
	cells := min(barWidth, width-len(text)-4)
	if cells < 5 {
		return runewidth.Truncate(text, max(width-1, 0), "")
	}
	filled, tone := cells*s.done/max(s.total, 1), green
	if s.failed > 0 {
		tone = red
	}
	return "[" + colours.paint(tone, strings.Repeat("=", filled)) + strings.Repeat(" ", cells-filled) + "] " + text
}

func (s snapshot) rows(width, height int, now time.Time, colours palette) string {
	var b strings.Builder
	shown := max(min(len(s.running), shownRunning, height), 0)
	for _, task := range s.running[:shown] {
		age := fmt.Sprintf("%7v  ", now.Sub(task.since).Round(time.Second))
		b.WriteString(colours.paint(dim, age) + runewidth.Truncate(strings.ReplaceAll(printable(task.name), "\n", " "), max(width-len(age)-1, 3), "...") + "\n")
	}
	if more := len(s.running) - shown; more > 0 {
		fmt.Fprintf(&b, "%9sand %d more\n", "", more)
	}
	return b.String()
}
