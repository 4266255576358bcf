package console

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/tick"
	"github.com/junban/junban/kit/runner"
)

func (c *Console) scheduler() *runner.Scheduler { return c.runner.Scheduler(scheduledFlows{c}) }

// scheduledFlows is the console's directory as runner.Flows.
type scheduledFlows struct{ *Console }

func (s scheduledFlows) Load(file string) (*flow.Graph, error) { return s.flows.load(file) }
func (s scheduledFlows) Explain(err error) string              { return s.explain(err).Message }

func (s scheduledFlows) Schedules() ([]runner.Schedule, error) {
	listings, err := s.flows.list()
	schedules := make([]runner.Schedule, len(listings))
	for i, l := range listings {
		schedules[i] = runner.Schedule{File: l.File, Name: l.Name, Schedule: l.Schedule, Timezone: l.Timezone, Cron: l.cron, Unscheduled: l.unscheduled}
	}
	return schedules, err
}

// Jobs may have written millions of files below the directory, so the search for stray schedules is bounded.
const (
	strayPoll      = time.Minute
	strayEntries   = 20_000 // in all, nearest first
	strayPerDir    = 2000
	strayFileBytes = 1 << 20
	strayBytes     = 32 << 20
)

// warnOfStraySchedules names, once each, the flows that have a schedule but lie where the console does not run them.
func (c *Console) warnOfStraySchedules() {
	warned := map[string]bool{}
	look := func() {
		for _, file := range c.flows.straySchedules() {
			if !warned[file] {
				warned[file] = true
				target, _ := filepath.EvalSymlinks(c.flows.path(file))
				c.log.Warn("this flow has a schedule, but will not run: only files that are in the directory itself do; move it there, or serve its own directory",
					"file", filepath.ToSlash(file), "directory", filepath.Dir(target))
			}
		}
	}
	look()
	tick.Every(c.ctx, strayPoll, look)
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
