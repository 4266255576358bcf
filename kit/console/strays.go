package console

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/junban/junban/kit/flow"
)

// Jobs may have written millions of files below the directory, so the search for stray schedules is bounded.
const (
	strayPoll      = time.Minute
	strayEntries   = 20_000 // in all, nearest first
	strayPerDir    = 2000
	strayFileBytes = 1 << 20
	strayBytes     = 32 << 20
)

// strays remembers the last search for a while.
type strays struct {
	mu       sync.Mutex
	files    []string
	searched time.Time
}

func (s *strays) find(in *flowDir) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.searched).Abs() >= strayPoll {
		s.files, s.searched = in.straySchedules(), time.Now()
	}
	return s.files
}

var scheduleKey = regexp.MustCompile(`(?i)\bschedule["']?\s*:`)

// straySchedules returns the scheduled flows in subdirectories, and behind links that the console does not follow.
func (l *flowDir) straySchedules() (files []string) {
	seen := map[string]bool{l.realDir(): true} // directories and flows, by where they really are
	entries, bytes := strayEntries, int64(strayBytes)
	for queue := []string{"."}; len(queue) > 0 && entries > 0 && bytes > 0; queue = queue[1:] {
		var candidates []string
		for _, entry := range someEntries(l.path(queue[0])) {
			entries--
			name := filepath.Join(queue[0], entry.Name())
			isNamedAsFlow := checkName(entry.Name()) == nil
			if strings.HasPrefix(entry.Name(), ".") || entry.Type().IsRegular() && !isNamedAsFlow {
				continue
			}
			target, _ := filepath.EvalSymlinks(l.path(name))
			switch info, err := os.Stat(target); {
			case err != nil:
			case info.IsDir() && !seen[target]:
				seen[target], queue = true, append(queue, name)
			case !info.Mode().IsRegular() || !isNamedAsFlow:
			case queue[0] == "." && l.serves(name):
				seen[target] = true
			case info.Size() <= strayFileBytes && bytes > 0:
				candidates, bytes = append(candidates, name), bytes-info.Size()
			}
		}
		for _, name := range candidates {
			if target, _ := filepath.EvalSymlinks(l.path(name)); !seen[target] && hasSchedule(target) {
				seen[target], files = true, append(files, name)
			}
		}
	}
	return files
}

func (l *flowDir) serves(file string) bool {
	_, err := l.stat(file)
	return err == nil
}

func someEntries(dir string) []os.DirEntry {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(strayPerDir)
	return entries
}

func hasSchedule(path string) bool {
	source, err := os.ReadFile(path)
	if err != nil || !isFlow(source) || !scheduleKey.Match(source) {
		return false
	}
	f, _ := flow.Parse(path, source)
	return f != nil && f.Schedule != ""
}
