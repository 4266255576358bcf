package console

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
)

// A listing is what the list of flows, and the scheduler, need to know of a file. It is kept until a file that it
// was made from changes, since a large flow is slow to read.
type listing struct {
	File     string        `json:"file"`
	Name     string        `json:"name"`
	Jobs     int           `json:"jobs"`
	Problems flow.Problems `json:"problems"`
	Revision string        `json:"revision"`
	Schedule string        `json:"schedule,omitempty"`
	Timezone string        `json:"timezone,omitempty"`

	isFlow      bool
	target      string         // the file that it is, once links are followed
	cron        *flow.Schedule // nil if it has none, or none that can be read
	unscheduled bool           // it is known to have none
	includes    []string       // identities
	paused      bool
	catchup     string
	sources     []string
	stamp       string    // of sources
	expires     time.Time // zero if stamp can be trusted
}

// files returns the files that are named as flows are, in order.
func (l *flowDir) files() ([]string, error) {
	entries, err := os.ReadDir(l.dir)
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && checkName(entry.Name()) == nil {
			files = append(files, entry.Name())
		}
	}
	return files, err
}

// stamp returns text that changes when any flow's file does.
func (l *flowDir) stamp() (string, error) {
	files, err := l.files()
	for i, file := range files {
		files[i] = l.path(file)
	}
	stamp, _ := stampOf(files)
	return l.realDir() + stamp, err
}

func stampOf(paths []string) (stamp string, newest time.Time) {
	var b strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&b, path, info.Size(), info.ModTime().UnixNano(), info.Mode())
			if info.ModTime().After(newest) {
				newest = info.ModTime()
			}
		}
	}
	return b.String(), newest
}

// list returns the flows in order of file.
func (l *flowDir) list() ([]*listing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if dir := l.realDir(); dir != l.listedIn {
		l.catalog, l.listedIn = nil, dir
	}
	files, err := l.files()
	if err != nil {
		return nil, err
	}
	var flows []*listing
	catalog := make(map[string]*listing, len(files))
	for _, file := range files {
		entry := l.catalog[file]
		if entry == nil || entry.stale() {
			entry = l.describe(file)
		}
		if catalog[file] = entry; entry.isFlow {
			flows = append(flows, entry)
		}
	}
	l.catalog = catalog
	scheduleEachFileOnce(flows)
	return flows, nil
}

// scheduleEachFileOnce takes the schedule from a link to a flow that is listed already, or it would start twice.
func scheduleEachFileOnce(flows []*listing) {
	owners := map[string]*listing{}
	for _, l := range flows {
		if owners[l.target] == nil || l.File == l.target {
			owners[l.target] = l
		}
	}
	for i, l := range flows {
		if owners[l.target] != l {
			alias := *l
			alias.Schedule, alias.cron, alias.unscheduled = "", nil, true
			flows[i] = &alias
		}
	}
}

func (e *listing) stale() bool {
	stamp, _ := stampOf(e.sources)
	return stamp != e.stamp || !e.expires.IsZero() && !time.Now().Before(e.expires)
}

func (l *flowDir) describe(file string) *listing {
	const clockGrain = 2 * time.Second // of the coarsest file system
	e := &listing{File: file, Name: file, sources: []string{l.path(file)}}
	target, _ := l.resolve(file) // open reports a link that leads nowhere
	e.target = cmp.Or(target, file)
	began := time.Now()
	switch d, err := l.open(file); {
	case err == nil:
		if e.fill(d); d.parsed != nil {
			e.includes = l.includesOf(d)
		}
	case errors.As(err, &e.Problems): // it cannot be read
		e.isFlow = true
	}
	var newest time.Time
	// A file this fresh may have changed since it was read, or may change again and keep its time.
	if e.stamp, newest = stampOf(e.sources); newest.After(began.Add(-clockGrain)) && newest.Before(time.Now().Add(clockGrain)) {
		e.expires = began
	}
	return e
}

func (e *listing) fill(d *document) {
	e.isFlow, e.Problems, e.Revision = true, d.Problems, d.Revision
	if d.parsed == nil {
		return
	}
	e.Name, e.Jobs, e.Schedule, e.Timezone = cmp.Or(d.parsed.Name, e.File), len(d.parsed.Jobs), d.parsed.Schedule, d.parsed.Timezone
	e.cron, _ = d.parsed.Cron() // Problems has the fault
	e.paused, e.catchup = d.parsed.IsPaused(), d.parsed.Catchup
	e.unscheduled = d.Flow != nil && d.Flow.Schedule == ""
	if d.graph != nil {
		e.sources = append(e.sources, d.graph.Files[1:]...)
	} else if slices.ContainsFunc(d.parsed.Jobs, func(j flow.Job) bool { return j.Flow != "" }) {
		e.expires = time.Now() // which files it includes is not known
	}
}
