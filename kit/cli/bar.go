package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	refreshEvery = 100 * time.Millisecond
	shownRunning = 8
	barWidth     = 30
)

// bar keeps the progress of a run at the bottom of a terminal. What is written to it appears above.
type bar struct {
	*mpb.Progress
	line *mpb.Bar
}

func showBar(terminal io.Writer, p *progress, colours palette) *bar {
	start := time.Now()
	var now snapshot // taken by the first filler for both; the library calls them in turn
	gauge := mpb.BarFillerFunc(func(w io.Writer, stat decor.Statistics) error {
		now = p.snapshot(time.Now())
		_, err := io.WriteString(w, now.gauge(stat.AvailableWidth, time.Since(start), colours))
		return err
	})
	rows := mpb.BarFillerFunc(func(w io.Writer, stat decor.Statistics) error {
		_, err := io.WriteString(w, now.rows(stat.AvailableWidth, time.Now(), colours))
		return err
	})
	container := mpb.New(mpb.WithOutput(terminal), mpb.WithRefreshRate(refreshEvery))
	return &bar{container, container.New(0, gaugeBuilder{gauge}, mpb.BarBtmExtender(rows), mpb.BarFillerTrim())}
}

// gaugeBuilder is the form in which the library takes a filler without an error to handle.
type gaugeBuilder struct{ mpb.BarFiller }

func (g gaugeBuilder) Build() mpb.BarFiller { return g.BarFiller }

func (b *bar) close() {
	b.line.Abort(true)
	b.Wait()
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

func (s snapshot) rows(width int, now time.Time, colours palette) string {
	var b strings.Builder
	for _, task := range s.running[:min(len(s.running), shownRunning)] {
		age := fmt.Sprintf("%7v  ", now.Sub(task.since).Round(time.Second))
		b.WriteString(colours.paint(dim, age) + runewidth.Truncate(strings.ReplaceAll(printable(task.name), "\n", " "), max(width-len(age)-1, 3), "...") + "\n")
	}
	if more := len(s.running) - shownRunning; more > 0 {
		fmt.Fprintf(&b, "%9sand %d more\n", "", more)
	}
	return b.String()
}
