//go:build unix

package flowstate

import (
	"bufio"
	"io"
	"os"
	"strings"

	"github.com/junban/junban"
)

// Orphans returns, by job, the processes that the run with this ID left at work when it was killed. It touches no lock,
// so it must be told of a run that is not in progress.
func (f Flow) Orphans(id string) map[string][]int {
	if last, _ := f.startedLast(); last != id { // the notes are a later run's
		return nil
	}
	orphans := map[string][]int{}
	entries, _ := os.ReadDir(f.Path("commands")) // with no notes there is nothing to tell
	for _, entry := range entries {
		note, err := os.Open(f.Path("commands", entry.Name()))
		if err != nil {
			continue
		}
		if processes, _ := junban.Orphans(note); len(processes) > 0 {
			job := jobOf(note)
			orphans[job] = append(orphans[job], processes...)
		}
		note.Close()
	}
	return orphans
}

func jobOf(note *os.File) string {
	job, _ := bufio.NewReader(io.NewSectionReader(note, jobOffset, 1<<20)).ReadString('\n')
	return strings.TrimSuffix(job, "\n")
}
