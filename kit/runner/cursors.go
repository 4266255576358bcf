package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

const (
	stateDir       = "console" // where the first release kept schedules
	cursorsFile    = "schedules.json"
	cursorsVersion = 1
)

// cursors holds, by file, how far each schedule has been dealt with.
type cursors map[string]cursor

type cursor struct {
	Schedule string    `json:"schedule"`
	Timezone string    `json:"timezone"`
	Through  time.Time `json:"through"`
}

type storedCursors struct {
	Version int     `json:"version"`
	Flows   cursors `json:"flows"`
}

// follow starts a new or changed schedule from now. A flow that is too broken to show its schedule keeps the old one,
// so that its times are recorded as missed instead of passing unnoticed.
func (cs cursors) follow(l Schedule, now time.Time) {
	c, known := cs[l.File]
	switch {
	case l.Unscheduled:
		delete(cs, l.File)
	case l.Cron != nil && (!known || c.Schedule != l.Schedule || c.Timezone != l.Timezone):
		cs[l.File] = cursor{l.Schedule, l.Timezone, now.UTC()}
	}
}

// cron returns the cursor's schedule, or nil. l may be nil.
func (c cursor) cron(l *Schedule) *flow.Schedule {
	if l != nil && l.Cron != nil {
		return l.Cron
	}
	cron, _ := (&flow.Flow{Schedule: c.Schedule, Timezone: c.Timezone}).Cron()
	return cron
}

// loadCursors starts afresh if the file is damaged: that loses only the record of times missed before now.
func (s *Scheduler) loadCursors(state flowstate.Dir) (cursors, error) {
	path := state.Path(stateDir, cursorsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return cursors{}, nil
	}
	if err != nil {
		return nil, err
	}
	var stored storedCursors
	err = json.Unmarshal(data, &stored)
	if stored.Version > cursorsVersion {
		return nil, fmt.Errorf("%s has version %d and this program reads %d; upgrade it", path, stored.Version, cursorsVersion)
	}
	if err != nil || stored.Flows == nil {
		s.runner.log.Warn("the record of schedules is damaged, so they start again from now", "file", path)
		return cursors{}, os.Remove(path)
	}
	return stored.Flows, nil
}

func saveCursors(state flowstate.Dir, c cursors) error {
	return flowstate.WriteJSON(state.Path(stateDir, cursorsFile), storedCursors{cursorsVersion, c})
}
