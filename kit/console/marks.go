package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/junban/junban/kit/flow"
)

const marksVersion = 1

var marksFile = filepath.Join(".junban", "console", "schedules.json")

// marks holds, by file, how far each schedule has been dealt with.
type marks map[string]mark

type mark struct {
	Schedule string    `json:"schedule"`
	Timezone string    `json:"timezone"`
	Through  time.Time `json:"through"`
}

type storedMarks struct {
	Version int   `json:"version"`
	Flows   marks `json:"flows"`
}

// follow starts a new or changed schedule from now. A flow that is too broken to show its schedule keeps the old one,
// so that its times are recorded as missed instead of passing unnoticed.
func (ms marks) follow(l *listing, now time.Time) {
	m, known := ms[l.File]
	switch {
	case l.unscheduled:
		delete(ms, l.File)
	case l.cron != nil && (!known || m.Schedule != l.Schedule || m.Timezone != l.Timezone):
		ms[l.File] = mark{l.Schedule, l.Timezone, now.UTC()}
	}
}

// cron returns the mark's schedule, or nil. l may be nil.
func (m mark) cron(l *listing) *flow.Schedule {
	if l != nil && l.cron != nil {
		return l.cron
	}
	cron, _ := (&flow.Flow{Schedule: m.Schedule, Timezone: m.Timezone}).Cron()
	return cron
}

// loadMarks starts afresh if the file is damaged: that loses only the record of times missed before now.
func (s *scheduler) loadMarks() (marks, error) {
	path := s.library.path(marksFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return marks{}, nil
	}
	if err != nil {
		return nil, err
	}
	var stored storedMarks
	err = json.Unmarshal(data, &stored)
	if stored.Version > marksVersion {
		return nil, fmt.Errorf("%s has version %d and this program reads %d; upgrade it", path, stored.Version, marksVersion)
	}
	if err != nil || stored.Flows == nil {
		s.log.Warn("the record of schedules is damaged, so they start again from now", "file", path)
		return marks{}, os.Remove(path)
	}
	return stored.Flows, nil
}

func (s *scheduler) saveMarks(m marks) error {
	data, err := json.Marshal(storedMarks{marksVersion, m})
	if err != nil {
		return err
	}
	// A root of its own, since .junban may be a link to another disk.
	state, err := os.OpenRoot(filepath.Dir(s.library.path(marksFile)))
	if err != nil {
		return err
	}
	defer state.Close()
	return replaceFile(state, filepath.Base(marksFile), data, func() error { return nil })
}
