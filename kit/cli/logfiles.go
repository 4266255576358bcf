package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/tasklog"
)

// printFiles prints the log of a run that the history does not have.
func (l *logPrinter) printFiles(ctx context.Context) error {
	if l.times {
		l.note("run %s is not in the history, which is what keeps the times", l.run.ID)
	}
	names, stem := map[string]string{}, ""
	for name := range l.jobs {
		names[tasklog.Stem(name)] = name
	}
	if l.job != "" {
		stem = tasklog.Stem(l.job)
		names[stem] = l.job
	}
	offsets := map[string]int64{}
	return l.poll(ctx, func() (running bool, err error) {
		running = l.follow && l.state.IsRunning(l.run.ID)
		files, err := tasklog.List(l.state.LogDir(l.run.ID), stem)
		for _, file := range inOrderOfEnding(files) {
			line := history.Line{Name: cmp.Or(names[file.Stem()], file.Stem()), Attempt: file.Attempt}
			if offsets[file.File], err = l.printFile(file, offsets[file.File], line, !running); err != nil {
				break
			}
		}
		return running, err
	})
}

func inOrderOfEnding(files []tasklog.File) []tasklog.File {
	ended := map[string]int64{}
	for _, file := range files {
		if info, err := os.Stat(file.File); err == nil {
			ended[file.File] = info.ModTime().UnixNano()
		}
	}
	slices.SortStableFunc(files, func(a, b tasklog.File) int { return cmp.Or(a.Start-b.Start, cmp.Compare(ended[a.File], ended[b.File])) })
	return files
}

// printFile prints the lines from offset on, and returns where they end. Unless the file is whole, a last line with no
// end is left for the next time.
func (l *logPrinter) printFile(log tasklog.File, offset int64, line history.Line, whole bool) (int64, error) {
	file, err := os.Open(log.File)
	if err != nil {
		return offset, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return offset, err
	}
	for in := bufio.NewReader(file); ; {
		text, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) && (text == "" || !whole) {
			return offset, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return offset, err
		}
		offset, line.Text = offset+int64(len(text)), strings.TrimSuffix(text, "\n")
		if err := l.printLine(log.Start, line); err != nil {
			return offset, err
		}
	}
}
