// Package tasklog keeps what each attempt at a task logs in a file of its own.
// Start with router.go, the slog.Handler that finds the attempt of each line. writer.go writes the files.
package tasklog

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// File is the log of one attempt.
type File struct {
	Start   int // which start of the run
	Attempt int
	File    string
}

const suffix = ".%d.%d.log"

// Path returns the file in dir for an attempt at the task with this stem.
func Path(dir, stem string, start, attempt int) string {
	return filepath.Join(dir, stem+fmt.Sprintf(suffix, start, attempt))
}

// List returns the logs in dir of the task with this stem, or of every task if that is empty, oldest first for each.
func List(dir, stem string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var logs []File
	for _, entry := range entries {
		log := File{File: filepath.Join(dir, entry.Name())}
		if own := log.Stem(); stem == "" || own == stem {
			if _, err := fmt.Sscanf(entry.Name()[len(own):], suffix, &log.Start, &log.Attempt); err == nil {
				logs = append(logs, log)
			}
		}
	}
	slices.SortStableFunc(logs, func(a, b File) int { return cmp.Or(a.Start-b.Start, a.Attempt-b.Attempt) })
	return logs, err
}

// Stem returns the stem of the file's task.
func (f File) Stem() string {
	stem, _, _ := strings.Cut(filepath.Base(f.File), ".")
	return stem
}

// Stem starts the names of a task's logs. It is readable, safe on every file system, and differs for names that differ only in case.
func Stem(name string) string {
	readable := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, name))
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", string(readable[:min(len(readable), 40)]), sum[:6])
}
